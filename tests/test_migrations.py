"""What 0.1.0 stored still opens.

The archive holds a `params.yaml`, a simulated own log and the models of it and of simulated hotel searches, all written
by that release, with the lists that it recommended for two files.
"""

import shutil

import pytest
from helpers import KIT, commit, digests, read, run, set_params, shortlist, stages_run
from shops import CASES, write_shop

from stages.commands.recommend import recommend_frame
from stages.core.settings import read_yaml

STORED = KIT / "tests" / "stored-by-0.1.0.tar.xz"


@pytest.mark.parametrize("name", ["log", "hotels"])
def test_stored_models_recommend_what_they_did_and_stay_as_they_are(bench, name):
    shutil.unpack_archive(STORED, bench)
    before = digests(bench / "models")
    assert recommend_frame(bench / f"new-{name}.csv", name).astype(str).equals(read(f"lists-{name}.csv"))
    assert digests(bench / "models") == before


@pytest.mark.parametrize("preset", ["default", "fast", "thesis", "layer6"])
def test_every_preset_can_be_written_into_a_stored_params_file(bench, preset):
    shutil.unpack_archive(STORED, bench)
    shortlist("preset", preset)
    assert read_yaml(bench / "params.yaml")["next_item"]["networks"]["summary"]["kind"] == "summary"


def test_a_stored_params_file_runs_as_it_is_and_use_brings_it_up_to_date(workspace, tmp_path):
    shutil.unpack_archive(STORED, workspace)
    set_params(workspace, {"next_item.use.trees": ["one"], "next_item.use.networks": []})
    set_params(
        workspace, {"next_item.use.retrievers": ["transitions"], "next_item.candidates.propose": {"transitions": 20}}
    )
    set_params(workspace, {"next_item.prepare.history_days": 45})
    assert len(stages_run(run(workspace, "dvc", "repro", "submit"))) == 8
    assert len(read(workspace / "submissions/log/final.csv")) == 140
    commit(workspace)

    assert "gets the parts and `auto` values" in run(
        workspace, "shortlist", "use", write_shop(tmp_path / "shop", CASES["period"])
    )
    params = read_yaml(workspace / "params.yaml")
    own = params["next_item"]
    assert (params["format"], own["prepare"]["windows"], own["prepare"]["history_days"]) == (2, "auto", 45)
    assert own["use"]["retrievers"][:2] == ["transitions", "repurchase"] and own["trees"]["one"]["rounds"] == 5
    assert "# How many each retriever proposes." in (workspace / "params.yaml").read_text()

    set_params(workspace, {"datasets.next_item": ["log"]})
    assert "run 'shortlist use log'" in run(workspace, "dvc", "repro", fails=True)

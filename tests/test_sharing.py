"""Teammates: remotes, guests' scores, data versions and trained models."""

import json
import pickle
import pickletools
import shutil
import sys
import zipfile

import boto3
import numpy as np
import pandas as pd
import pytest
from helpers import commit, digests, read, rewrite, run, set_params, shortlist, stages_run
from moto.server import ThreadedMotoServer
from shops import CASES, describe, write_shop

from stages.core.errors import InputError

SECRET = "not-for-git"


@pytest.fixture
def remote():
    """The lines of `dvc remote` that set up one on S3, and the credentials it needs."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = "http://{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "team", "aws_secret_access_key": SECRET}
    boto3.client("s3", endpoint_url=url, region_name="us-east-1", **keys).create_bucket(Bucket="team")
    variables = {name.upper(): value for name, value in keys.items()} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    yield [["add", "--default", "team", "s3://team/kit"], ["modify", "team", "endpointurl", url]], variables
    server.stop()


def test_a_teammate_pulls_and_has_nothing_to_rerun(workspace, remote, tmp_path):
    lines, variables = remote
    for line in lines:
        run(workspace, "dvc", "remote", *line)
    commit(workspace)
    run(workspace, "dvc", "push", **variables)
    run(tmp_path, "git", "clone", workspace, clone := tmp_path / "clone")

    run(clone, "dvc", "pull", "submit", **variables)
    assert (
        digests(clone / "submissions/demo") == digests(workspace / "submissions/demo") and not (clone / "work").exists()
    )
    run(clone, "shortlist", "recommend", workspace / "data/demo/test_final_sessions.csv", "--output", "lists.csv")
    assert (clone / "lists.csv").read_bytes() == (workspace / "submissions/demo/final.csv").read_bytes()

    run(clone, "dvc", "pull", **variables)
    assert "up to date" in run(clone, "dvc", "repro")
    assert digests(clone / "data/demo") == digests(workspace / "data/demo")
    assert not any(SECRET.encode() in path.read_bytes() for path in clone.rglob("*") if path.is_file())


def test_a_teammates_scores_join_the_ensemble(workspace):
    guest = shutil.copytree(workspace / "work/demo/scores/two", workspace / "guests/demo/theirs")
    before = digests(workspace / "submissions")
    for path in guest.iterdir():
        pd.read_parquet(path).sample(frac=1, random_state=0).to_parquet(path)
    run(workspace, "dvc", "add", guest)
    set_params(workspace, {"next_item.use.trees": ["one"], "next_item.ensemble.guests": ["theirs"]})
    assert not any(stage.startswith("trees") for stage in stages_run(run(workspace, "dvc", "repro", "submit")))
    assert digests(workspace / "submissions") == before
    # The ranker that was taken out leaves nothing behind.
    assert {path.name for path in workspace.glob("*/demo/rankers/trees/*")} == {"one"}
    assert "guest 'theirs'" in run(workspace, "shortlist", "recommend", "data/demo/test_final_sessions.csv", fails=True)
    pd.read_parquet(guest / "test.parquet").assign(item_id=lambda rows: "0" + rows.item_id).to_parquet(
        guest / "test.parquet"
    )
    assert "scores none of the slates' items" in run(workspace, "dvc", "repro", fails=True)
    pd.read_parquet(guest / "test.parquet").head(5).to_parquet(guest / "test.parquet")
    assert "has no scores for query" in run(workspace, "dvc", "repro", fails=True)


def test_the_python_call_ranks_as_the_submission_did_whatever_params_now_say(workspace, tmp_path):
    set_params(workspace, {"next_item.candidates.keep": 5, "next_item.use.trees": ["two"]})
    script = f"""import pandas, shortlist
views = pandas.read_csv({str(workspace / "data/demo/test_final_sessions.csv")!r})
lists = shortlist.recommend(views[views.session_id == views.session_id[0]], workspace={str(workspace)!r})
lists.to_csv("lists.csv", index=False)"""
    run(tmp_path, sys.executable, "-c", script)
    found, submitted = read(tmp_path / "lists.csv"), read(workspace / "submissions/demo/final.csv")
    assert len(found) == 100 and found.equals(submitted.head(100))


def holds_a_pickle(path):
    if path.suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            return any(b"'|O'" in archive.read(name)[:200] or not name.endswith(".npy") for name in archive.namelist())
    try:
        return bool(list(pickletools.genops(path.read_bytes())))
    except ValueError:
        return False


def test_stored_models_are_no_pickles_and_carry_a_format(workspace, tmp_path):
    np.savez(tmp_path / "objects.npz", np.array([{}]))
    (tmp_path / "object.txt").write_bytes(pickle.dumps({}))
    assert holds_a_pickle(tmp_path / "objects.npz") and holds_a_pickle(tmp_path / "object.txt")
    for path in (workspace / "models").rglob("*.*"):
        assert path.suffix in (".json", ".npz", ".parquet", ".txt") and not holds_a_pickle(path)
    description = workspace / "models/demo/model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"format": 3}))
    assert "has format 3" in run(workspace, "shortlist", "recommend", "data/demo/test_final_sessions.csv", fails=True)


def test_use_keeps_every_version_of_a_data_set(workspace, fashion, tmp_path):
    source = shutil.copytree(fashion, tmp_path / "shop")
    with (workspace / "params.yaml").open("a") as file:
        file.write("# My note.\n")
    for _ in range(2):
        run(workspace, "shortlist", "use", source)
    assert digests(source) == digests(fashion) == digests(workspace / "data/shop")
    assert "next_item:\n  - shop\n" in (text := (workspace / "params.yaml").read_text()) and "# My note." in text

    rewrite(source / "item_features.csv", lambda rows: rows.head(1000))
    assert "not safely versioned" in run(workspace, "shortlist", "use", source, fails=True)
    commit(workspace)
    (note := workspace / "data/shop/notes.txt").write_text("mine")
    assert "not safely versioned" in run(workspace, "shortlist", "use", source, fails=True)
    note.unlink()
    run(workspace, "shortlist", "use", source)
    commit(workspace)
    assert digests(workspace / "data/shop") == digests(source)

    (source / "train_purchases.csv").write_text("session_id,item_id\n")
    assert run(workspace, "shortlist", "use", source, fails=True).count("\n") == 1
    assert (
        run(workspace, "git", "status", "--porcelain") == ""
        and len(read(workspace / "data/shop/train_purchases.csv")) == 2000
    )
    run(workspace, "shortlist", "use", "demo")
    assert "up to date" in run(workspace, "dvc", "status")
    run(workspace, "git", "checkout", "--quiet", "--force", "HEAD~1")
    run(workspace, "dvc", "checkout", "data/shop.dvc")
    assert digests(workspace / "data/shop") == digests(fashion)


def test_a_description_can_be_corrected_but_an_edit_to_its_copy_is_kept(workspace, monkeypatch, tmp_path):
    monkeypatch.chdir(workspace)
    source = write_shop(tmp_path / "shop", CASES["basket"])
    for metric in ("map@5", "map@7"):
        describe(source, {"metrics": [metric]})
        shortlist("use", source / "competition.yaml")
    assert digests("data/shop")["competition.yaml"] == digests(source)["competition.yaml"]
    describe("data/shop", {"title": "Mine"})
    with pytest.raises(InputError, match="not safely versioned"):
        shortlist("use", source)


@pytest.mark.parametrize("name", ["../up", "a b", "$(x)", "-rf", "demo"])
def test_use_refuses_an_unsafe_name(finished, fashion, name):
    assert run(finished, "shortlist", "use", fashion, f"--name={name}", fails=True).count("\n") == 1
    assert run(finished, "git", "status", "--porcelain") == ""


def test_init_and_simulate_overwrite_nothing(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert "is not empty" in run(tmp_path, "shortlist", "init", ".", fails=True)
    assert "is not empty" in run(tmp_path, "shortlist", "simulate", "dressipi", "--output", ".", fails=True)
    assert list(digests(tmp_path)) == ["mine.txt"]

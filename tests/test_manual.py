"""The manual's commands, as they stand there, on data that was added with `shortlist use`."""

import json
import re
import shutil

import pandas as pd
import pytest
from helpers import KIT, commit, digests, read, run, set_params
from test_own_log import shop_log

BLOCKS = [
    block
    for page in (KIT / "README.md", *sorted((KIT / "docs").glob("*.md")))
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
]
# The first words of the blocks that test_install.py and test_cluster.py follow, and of the benchmark.
ELSEWHERE = ("cat > ", "./run ", "pip install", "dask scheduler", "python -m benchmarks")
ONE_EACH = {
    "next_item.use.retrievers": ["transitions"],
    "next_item.candidates.propose": {"transitions": 100},
    "next_item.use.trees": ["one"],
}


def results(folder, name):
    return {
        **{kind: digests(folder / kind / name) for kind in ("data", "models", "submissions", "reports", "work")},
        "metrics": (folder / "metrics" / f"{name}.json").read_text(),
    }


class Reader:
    """Someone who types the manual's blocks."""

    def __init__(self, home):
        self.home, self.unread = home, [block for block in BLOCKS if not block.startswith(ELSEWHERE)]

    def types(self, folder, start):
        [block] = [block for block in BLOCKS if block.startswith(start)]
        self.unread = [other for other in self.unread if other != block]
        script = block.replace("source .venv/bin/activate", "").replace("/mnt/team", str(self.home))
        editor = "sed -i s/rounds:.30/rounds:\\x2020/"
        return run(folder, "bash", "-ec", script, typed="y\n", HOME=str(self.home), EDITOR=editor, BROWSER="true")


def test_every_command_of_the_manual_and_nothing_is_lost(workspace, fashion, tmp_path):
    reader = Reader(tmp_path)
    shutil.make_archive(tmp_path / "Downloads/dressipi", "zip", fashion)
    run(tmp_path, "git", "clone", "--bare", workspace, "origin.git")
    run(workspace, "git", "config", "push.default", "current")
    run(workspace, "git", "remote", "add", "origin", tmp_path / "origin.git")
    run(workspace, "dvc", "checkout")
    demo = results(workspace, "demo")
    set_params(workspace, ONE_EACH)

    assert "next_item.trees.one.rounds: 30 -> 20" in reader.types(workspace, "source .venv")
    commit(workspace)
    assert digests(workspace / "data/real") == digests(fashion)
    assert "No parameter differs" in reader.types(workspace, "shortlist compare ")
    shutil.copy(workspace / "submissions/real/final.csv", workspace / "theirs.csv")
    assert "real final: MRR" in reader.types(workspace, "shortlist check")
    shutil.copy(fashion / "test_final_sessions.csv", workspace / "new_sessions.csv")
    reader.types(workspace, "shortlist recommend")
    assert read(workspace / "lists.csv").equals(read(workspace / "theirs.csv"))

    assert "next_item.candidates.keep: 56 -> 100" in reader.types(workspace, "dvc exp run --name wide")
    assert "next_item.ensemble.method: stack -> rank" in reader.types(workspace, "dvc exp run --queue")
    reader.types(workspace, "dvc exp run -S")
    assert "next_item.retrievers.vstan.views" in run(workspace, "dvc", "params", "diff")
    shutil.copytree(workspace / "work/real/scores/one", tmp_path / "theirs/work/real/scores/their_model")
    reader.types(workspace, "mkdir -p guests")
    assert "their_model" in json.loads((workspace / "work/real/ensemble/ensemble.json").read_text())["weights"]
    real, guests = results(workspace, "real"), digests(workspace / "guests")

    reader.types(workspace, "dvc gc")
    assert results(workspace, "real") == real and digests(workspace / "guests") == guests
    assert "validation" in run(workspace, "shortlist", "compare", "HEAD~1", "ranks")

    reader.types(workspace, "dvc remote add")
    run(tmp_path, "git", "clone", "origin.git", clone := tmp_path / "clone")
    reader.types(clone, "dvc pull submit")
    assert results(clone, "real") == real and digests(clone / "guests") == guests
    assert "up to date" in run(clone, "dvc", "repro")

    # Not advised, but the harshest test of what DVC knows to keep.
    run(workspace, "sh", "-ec", "dvc gc --workspace --force; rm -r data/real guests/real/their_model; dvc checkout")
    assert results(workspace, "real") == real and digests(workspace / "guests") == guests
    assert results(workspace, "demo") == demo

    log = shop_log(repeats=True, sessions=400).replace("buy", "purchase")
    log.rename(columns={"Visit": "visit"}).to_csv(workspace / "events.csv", index=False)
    pd.DataFrame({"sku": log.sku.unique(), "kind": "any"}).to_csv(workspace / "products.csv", index=False)
    run(workspace, "git", "checkout", "HEAD~1", "--", "params.yaml")
    reader.types(workspace, "shortlist use events.csv")
    run(workspace, "dvc", "checkout")
    assert results(workspace, "real") == real
    assert json.loads((workspace / "metrics/events.json").read_text())["validation"]["mrr"] > 0.5

    # A switch by hand does lose the results, and here the cache has lost them too.
    set_params(clone, {"datasets.next_item": []})
    run(clone, "sh", "-ec", "dvc checkout; dvc gc --workspace --force; rm -r data/real")
    assert "'shortlist use real'" in run(clone, "shortlist", "recommend", "new.csv", "--name", "real", fails=True)
    reader.types(clone, "shortlist use real")
    assert results(clone, "real") == real and "up to date" in run(clone, "dvc", "status")
    assert reader.unread == []


@pytest.mark.parametrize("path", ["data/raw.csv", "data/shop/log.csv", "guests/shop/theirs/test.parquet"])
def test_git_never_takes_the_data_itself(finished, path):
    run(finished, "git", "check-ignore", "--quiet", path)

"""The pipeline through DVC: reruns, declared dependencies, faults and comparisons."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest
from helpers import KIT, commit, digests, environment, run, set_params, shortlist, stages_run
from ruamel.yaml import YAML

from stages.core.errors import InputError
from stages.core.settings import read_yaml

AFTER_RANKING = [f"{step}@next_item-demo" for step in ("ensemble", "submit", "score", "report")]


def test_a_second_run_does_nothing_even_after_a_comment(workspace):
    assert "up to date" in run(workspace, "dvc", "repro")
    with (workspace / "params.yaml").open("a") as file:
        file.write("# A note.\n")
    assert stages_run(run(workspace, "dvc", "repro")) == []


@pytest.mark.slow
def test_one_rankers_change_reruns_only_what_follows_and_can_be_compared(workspace):
    (mine := workspace / "submissions/demo/mine.csv").write_text("mine")
    set_params(workspace, {"next_item.trees.one.rounds": 2})
    assert "run 'dvc repro' first" in run(workspace, "shortlist", "compare", fails=True)
    assert stages_run(run(workspace, "dvc", "repro")) == ["fingerprint", "trees@next_item-demo-one", *AFTER_RANKING]
    assert mine.read_text() == "mine"
    changed = json.loads(run(workspace, "dvc", "metrics", "diff", "--json"))["metrics/demo.json"]
    assert "models.one.validation.mrr" in changed and "models.two.validation.mrr" not in changed
    assert "next_item.trees.one.rounds" in run(workspace, "dvc", "params", "diff")
    plots = json.loads(run(workspace, "dvc", "plots", "diff", "--json"))["data"]["metrics/demo.csv"][0]["content"]
    assert {(point["rev"], point["model"]) for point in plots["data"]["values"]} >= {
        ("HEAD", "one"),
        ("workspace", "content"),
    }

    lines, mrr = run(workspace, "shortlist", "compare").splitlines(), changed["validation.mrr"]
    assert lines[1].split()[:4] == ["validation", f"{mrr['old']:.5f}", "->", f"{mrr['new']:.5f}"]
    assert lines[-1].strip() == "next_item.trees.one.rounds: 30 -> 2"
    assert "no revision with results" in run(workspace, "shortlist", "compare", "nowhere", fails=True)


def test_compare_refuses_a_commit_in_which_only_the_fingerprints_are_new(workspace, monkeypatch):
    with (workspace / "stages/rank/trees/lightgbm.py").open("a") as file:
        file.write("EDITED = True\n")
    run(workspace, "dvc", "repro", "fingerprint")
    commit(workspace)
    monkeypatch.chdir(workspace)
    shortlist("compare", "HEAD~1", "HEAD~1")
    with pytest.raises(InputError, match=r"in 'HEAD', work/.fingerprints/rank-next_item-\w+ changed after"):
        shortlist("compare", "HEAD~1", "HEAD")


@pytest.mark.slow
def test_compare_refuses_other_validation_queries(workspace):
    changed = "next_item.prepare.validation_share=0.5"
    ran = stages_run(run(workspace, "dvc", "exp", "run", "--name", "earlier", "-S", changed, "score"))
    assert ran[:4] == ["fingerprint", "prepare@demo", "candidates@demo", "features@demo"]
    [documented] = [line for line in (KIT / "docs/sharing.md").read_text().splitlines() if "dvc exp show" in line]
    header = next(line for line in run(workspace, "sh", "-c", documented).splitlines() if "Experiment" in line)
    assert {"validation.mrr", "next_item.prepare.validation_share"} <= set(header.split()) and len(header.split()) <= 8
    refusal = run(workspace, "shortlist", "compare", "HEAD", "earlier", fails=True)
    assert "validation queries of HEAD and earlier differ" in refusal


@pytest.mark.parametrize(
    ("edited", "named"),
    [
        ("notebooks/rank.ipynb", "notebooks"),
        ("stages/core/groups.py", "stages"),
        ("data/demo/train_sessions.csv", "data/demo"),
        ("guests/README.md", "guests"),
    ],
)
def test_compare_refuses_results_older_than_what_they_came_from(workspace, monkeypatch, edited, named):
    monkeypatch.chdir(workspace)
    with (workspace / edited).open("a") as file:
        file.write("\n")
    with pytest.raises(InputError, match=f"in 'workspace', {named} changed after"):
        shortlist("compare")
    if named == "data/demo":
        run(workspace, "dvc", "commit", "--force", "simulate")
    commit(workspace)
    with pytest.raises(InputError, match=f"in 'HEAD', {named} changed after"):
        shortlist("compare", "HEAD~1", "HEAD")


def test_bad_params_stop_the_first_stage_in_one_line(workspace):
    set_params(workspace, {"next_item.prepare.windows": 2, "next_item.trees.two.num_leafs": 4})
    output = run(workspace, "dvc", "repro", fails=True)
    assert stages_run(output) == ["fingerprint"] and "Traceback" not in output
    assert "error: params.yaml: next_item.trees.two: unknown key 'num_leafs'; did you mean 'num_leaves'?\n" in output


def test_a_failing_notebook_gives_one_line_and_its_executed_copy(workspace):
    with (workspace / "stages/retrieve/content.py").open("a") as file:
        file.write("fit = lambda history, settings: 1 / 0\n")
    output = run(workspace, "dvc", "repro", fails=True)
    copy = "reports/demo/notebooks/retrieve-content.ipynb"
    assert f"error: ZeroDivisionError: division by zero (see {copy})\n" in output and "Traceback" not in output
    assert "content.py" in (workspace / copy).read_text()


@pytest.mark.parametrize(
    ("stage", "scratch", "fault"),
    [
        ("features", "work/demo/.slates.partial", signal.SIGINT),
        ("trees", "work/demo/rankers/trees/.one.partial", signal.SIGKILL),
    ],
)
def test_an_interrupted_stage_leaves_no_output_and_the_next_run_finishes(workspace, stage, scratch, fault):
    before = digests(workspace / "work")
    # DVC forgets that the stage ever finished, so the next run has real work to do.
    lock = read_yaml(workspace / "dvc.lock")
    lock["stages"] = {name: own for name, own in lock["stages"].items() if not name.startswith(stage)}
    YAML().dump(lock, workspace / "dvc.lock")
    shutil.rmtree(workspace / ".dvc/cache/runs")
    # Hold the stage while its output is half written.
    files = workspace / "stages/core/files.py"
    hold = f"scratch.mkdir(); __import__('time').sleep(60 * scratch.match({scratch!r}))"
    files.write_text(files.read_text().replace("scratch.mkdir()", hold))
    command = ["dvc", "repro", "--single-item", stage]
    with subprocess.Popen(
        command, cwd=workspace, env=environment(), start_new_session=True, stderr=subprocess.PIPE, text=True
    ) as process:
        while not (workspace / scratch).exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, fault)
        assert "Traceback" not in process.stderr.read()
    assert not (workspace / scratch.replace("/.", "/").removesuffix(".partial")).exists()
    run(workspace, "git", "checkout", "stages")
    assert stages_run(run(workspace, "dvc", "repro", stage))[0].startswith(stage)
    assert digests(workspace / "work") == before


def test_a_full_disk_leaves_no_half_written_submission(workspace):
    before = digests(workspace / "submissions")
    shutil.rmtree(workspace / "submissions")
    # A limit on file size makes writes fail part-way, as a full disk does.
    limited = "ulimit -f 200; python -m stages.runner submit task=next_item dataset=demo"
    assert run(workspace, "sh", "-c", limited, fails=True).count("\n") == 1
    assert list((workspace / "submissions/demo").iterdir()) == []
    run(workspace, "dvc", "repro")
    assert digests(workspace / "submissions") == before


def test_a_new_retriever_feature_and_ranker_from_the_guide(workspace):
    guide = (KIT / "docs/extending.md").read_text()
    for block in guide.split("```python\n# ")[1:]:
        name, _, code = block.partition("\n```")[0].partition("\n")
        (workspace / name).write_text(code + "\n")
    set_params(
        workspace,
        {
            "next_item.retrievers.follows": {},
            "next_item.use.retrievers": ["content", "follows"],
            "next_item.candidates.propose": {"content": 50, "follows": 50},
            "next_item.use.features": ["retrievers", "novelty"],
            "next_item.trees.line": {"kind": "linear", "ridge": 10},
            "next_item.use.trees": ["one", "line"],
        },
    )
    (source := workspace.parent / "books").mkdir()
    for path in (workspace / "data/demo").glob("*_*s.csv"):
        shutil.copy(
            path,
            source / {"item_features.csv": "genres.csv", "candidate_items.csv": "unused.csv"}.get(path.name, path.name),
        )
    assert "Checked the Bookshop data set" in run(workspace, "shortlist", "use", source)
    run(workspace, "dvc", "repro")
    models = json.loads((workspace / "metrics/books.json").read_text())["models"]
    assert models["line"]["final"]["ndcg@20"] > models["follows"]["final"]["ndcg@20"] > 0
    assert "new_attribute_share" in (workspace / "reports/books/study/gain_shares.csv").read_text()
    run(workspace, "shortlist", "check")

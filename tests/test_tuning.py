import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from helpers import KIT, environment, make_slates, place, rank, run, set_params

from stages.core.errors import InputError
from stages.core.folders import Folders
from stages.core.tuning import tuned
from stages.rank.trees.lightgbm import Settings

PATHS = f"{KIT}:{KIT / 'tests'}:{os.environ['PYTHONPATH']}"
SPACE = {"num_leaves": {"low": 2, "high": 60}, "learning_rate": {"low": 0.01, "high": 1, "log": True}}


def searching(trials):
    return Settings(kind="lightgbm", tune={"trials": trials, "space": SPACE})


def test_a_search_prunes_resumes_and_starts_anew_on_other_data(bench):
    calls, data = [], Path("data.txt")

    def evaluate(settings, share):
        calls.append((settings.num_leaves, share))
        if len(calls) == 10:
            raise KeyboardInterrupt
        return -abs(settings.num_leaves - 20)

    data.write_text("one")
    with pytest.raises(KeyboardInterrupt):
        tuned("model", searching(20), evaluate, [data])
    best, trials = tuned("model", searching(20), evaluate, [data])
    started, finished = ([leaves for leaves, share in calls if share == own] for own in (0.25, 1))
    assert len(started) == 21 and len(finished) < 21
    assert abs(best.num_leaves - 20) == min(abs(leaves - 20) for leaves in finished)
    assert [row["state"] for row in trials].count("complete") == len(finished) - 1 and len(trials) == 21

    data.write_text("two")
    count = len(calls)
    tuned("model", searching(2), evaluate, [data])
    assert len(calls) == count + 5


@pytest.mark.slow
def test_an_interrupted_or_killed_search_ends_as_an_unbroken_one(bench):
    script = """import os, sys, test_tuning as own
def evaluate(settings, share, calls=[]):
    calls.append(share)
    if len(calls) == int(sys.argv[2]):
        os._exit(1) if len(calls) % 2 else sys.exit(1)
    return -abs(settings.num_leaves - 40) - settings.learning_rate
print(own.tuned(sys.argv[1], own.searching(14), evaluate, [])[0])"""

    def search(name, calls):
        return run(bench, sys.executable, "-c", script, name, calls, fails=calls > 0, PYTHONPATH=PATHS).splitlines()[-1]

    for calls in (6, 5):
        search("broken", calls)
    assert search("broken", 0) == search("whole", 0)


def test_the_configured_values_stay_unless_beaten_and_a_failing_trial_is_skipped(bench, capsys):
    def evaluate(settings, share):
        if 30 < settings.num_leaves < 100:
            raise ValueError("too many leaves")
        return settings.num_leaves

    assert 2 < tuned("model", searching(8).model_copy(update={"num_leaves": 2}), evaluate, [])[0].num_leaves <= 30
    assert "failed with ValueError: too many leaves" in capsys.readouterr().out
    assert tuned("model", searching(8).model_copy(update={"num_leaves": 100}), evaluate, [])[0].num_leaves == 100


@pytest.mark.slow
def test_an_edit_to_shared_code_starts_a_new_study(workspace):
    set_params(workspace, {"next_item.trees.one.tune": {"trials": 1, "space": SPACE}, "next_item.trees.one.rounds": 2})
    shutil.copy(KIT / "notebooks/rank.ipynb", workspace / "notebooks")
    for edited in ("README.md", "stages/rank/shared/training.py"):
        with (workspace / edited).open("a") as file:
            file.write("# Edited.\n")
        ranking = "rank task=next_item dataset=demo group=trees model=one"
        assert "trial 1 of 1" in run(workspace, sys.executable, "-m", "stages.runner", *ranking.split())
    assert (workspace / "reports/demo/notebooks/rank-one.ipynb").read_text().count("image/png") == 2


def test_a_missing_driver_is_named(bench, monkeypatch):
    monkeypatch.setenv("SHORTLIST_OPTUNA_URL", "postgresql+pg8000://me:secret@127.0.0.1/studies")
    with pytest.raises(InputError, match="needs the driver 'pg8000'"):
        tuned("model", searching(1), lambda *_: 0, [])


def test_the_best_values_are_used_and_saved(bench, fashion):
    set_params(
        bench,
        {
            "next_item.retrievers.content.tune": {
                "trials": 6,
                "space": {"neighbours": {"choices": [1, 500]}},
            },
            "next_item.retrievers.content.neighbours": 1,
            "next_item.trees.one.tune": {"trials": 3, "queries": 150, "space": {"num_leaves": {"low": 3, "high": 6}}},
            "next_item.trees.one.num_leaves": 2,
        },
    )
    make_slates(place(fashion, "shop").name)
    assert json.loads((Folders.of("shop").retrievers / "content/test/content.json").read_text())["neighbours"] == 500
    leaves = rank("next_item", "shop", "trees", "one")["settings"]["num_leaves"]
    assert (
        leaves <= 6
        and f"[num_leaves: {leaves}]"
        in (Folders.of("shop").ranker("trees", "one") / "test/fold0/model.txt").read_text()
    )


def test_processes_share_one_search_through_a_database(bench):
    url = f"sqlite:///{bench}/shared.db"
    optuna.storages.RDBStorage(url)
    script = """import os, time, test_tuning as own
own.tuned("model", own.searching(40), lambda *_: time.sleep(0.1) or os.getpid(), [])"""
    extra = {"SHORTLIST_OPTUNA_URL": url, "PYTHONPATH": PATHS}
    workers = [subprocess.Popen([sys.executable, "-c", script], env=environment(**extra)) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    [name] = optuna.get_all_study_names(url)
    assert {trial.intermediate_values[0] for trial in optuna.load_study(study_name=name, storage=url).trials} == {
        worker.pid for worker in workers
    }


def test_a_database_password_stays_out_of_messages(bench, monkeypatch):
    monkeypatch.setenv("SHORTLIST_OPTUNA_URL", "not a url with secret")
    with pytest.raises(InputError) as refusal:
        tuned("model", searching(1), lambda *_: 0, [])
    assert "secret" not in str(refusal.value) and refusal.value.__suppress_context__

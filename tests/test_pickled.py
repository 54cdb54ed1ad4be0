"""Benchmarks in the papers' pickles."""

import json
import os
import pickle
import re
import shutil

import numpy as np
import pytest
from helpers import KIT, read, run, set_params

from stages.core.errors import InputError
from stages.intake.sources import take_in

SESSIONS = [
    [int(first + step) % 40 + 1 for step in range(4)] for first in np.random.default_rng(0).integers(40, size=400)
]
TEST = [own[:size] for own in SESSIONS[:20] for size in (1, 2, 3)], [item for own in SESSIONS[:20] for item in own[1:]]


class Command:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def write(folder, sessions=SESSIONS, test=TEST, protocol=2):
    folder.mkdir(parents=True)
    for name, value in (("all_train_seq.txt", sessions), ("test.txt", test), ("train.txt", Command())):
        if value is not None:
            (folder / name).write_bytes(value if isinstance(value, bytes) else pickle.dumps(value, protocol))
    return folder


def test_the_papers_files_run_to_a_score(workspace, tmp_path):
    set_params(
        workspace, {"next_item.use.retrievers": ["diffusion"], "next_item.candidates.propose": {"diffusion": 20}}
    )
    set_params(workspace, {"next_item.use.trees": ["one"]})
    assert "400 training sessions and 60 test prefixes" in run(workspace, "shortlist", "use", write(tmp_path / "rings"))
    run(workspace, "dvc", "repro", "score")
    metrics = json.loads((workspace / "metrics/rings.json").read_text())
    assert metrics["final"]["queries"] == 60 and metrics["final"]["mrr@20"] > 0.9


@pytest.mark.slow
def test_one_command_goes_from_the_papers_files_to_the_figures(tmp_path):
    printed = run(KIT, "./run", "python", "-m", "benchmarks.records", write(tmp_path / "rings"), "--preset", "fast")
    assert re.search(r"rings: mrr@20 (0\.9|1\.0)\d+ ± 0\.\d+, hit_rate@20 1\.0000 ± 0\.0000; \d+", printed)


@pytest.mark.parametrize("protocol", [0, 5])
def test_any_protocol_and_an_archive_give_the_same_tables(tmp_path, protocol):
    archive = shutil.make_archive(tmp_path / "all", "zip", write(tmp_path / "all/rings", protocol=protocol).parent)
    (target := tmp_path / "data").mkdir()
    take_in(tmp_path / archive, target, None)
    assert list(read(target / "train.csv").item_id.astype(int)) == [item for own in SESSIONS for item in own]
    prefixes = read(target / "test.csv").astype(int).groupby("session_id").item_id.agg(list)
    answers = read(target / "solution.csv").astype({"session_id": int, "prediction": int}).set_index("session_id")
    assert (list(prefixes), list(answers.prediction[prefixes.index])) == TEST


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"sessions": [[1, Command()]]}, r"all_train_seq.txt: .*asks for \w+.mkdir"),
        ({"sessions": np.ones((2, 2), int)}, "asks for numpy"),
        ({"sessions": pickle.dumps(SESSIONS)[:99]}, "cannot be read as a pickle"),
        ({"sessions": b"1,2,3\n"}, "cannot be read as a pickle"),
        ({"sessions": [[1, 2], []]}, "each a list of at least one item"),
        ({"sessions": [[1, "a"]]}, "whole numbers"),
        ({"sessions": [[1] * 3000] * 3000}, "unpacks to more than"),
        ({"test": None}, "test.txt is missing"),
        ({"test": (TEST[0], TEST[1][1:])}, "an equally long list"),
    ],
)
def test_anything_else_is_refused_and_nothing_runs(tmp_path, monkeypatch, files, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        take_in(write(tmp_path / "bad", **files), tmp_path, None)
    assert not (tmp_path / "ran").exists()

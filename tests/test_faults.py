"""Damaged models, a full disk, little memory, commands at once, and libraries that must not meet."""

import subprocess
from pathlib import Path

import pytest
import torch
from helpers import digests, environment, place, run, run_steps, set_params
from torch.overrides import TorchFunctionMode

from stages.commands.recommend import recommend_frame
from stages.core import machine
from stages.core.errors import InputError
from stages.core.tensors import fast_type
from stages.read.database import connect
from stages.read.tables import load

TINY_NETWORK = {"kind": "lstm", "rounds": 1, "state": 4, "width": 8}


@pytest.mark.parametrize("data", ["fashion", "hotels"])
def test_any_stored_file_that_is_cut_short_is_named(bench, request, data):
    kinds = ("lightgbm", "xgboost", "catboost") if data == "fashion" else ("lightgbm",)
    task, folder = "next_item" if data == "fashion" else "shown_list", place(request.getfixturevalue(data), "cut")
    set_params(
        bench, {f"{task}.trees": {kind: {"kind": kind, "rounds": 3} for kind in kinds}, f"{task}.use.trees": kinds}
    )
    run_steps("cut")
    sessions = folder / ("test_final_sessions.csv" if data == "fashion" else "test.csv")
    files = Path("models/cut").rglob("*.*")
    for path in {(path.name, path.parts[2]): path for path in files}.values():
        whole = path.read_bytes()
        for share in (0, 0.5, 0.97):
            path.write_bytes(whole[: int(len(whole) * share)])
            with pytest.raises(InputError, match=r"models/cut.*is damaged or cut short"):
                recommend_frame(sessions, "cut")
        path.write_bytes(whole)


@pytest.mark.parametrize("own", [False, True], ids=["competition", "own log"])
def test_a_full_disk_during_use_gives_one_line_and_changes_nothing(workspace, fashion, own):
    source = f"{fashion}/train_sessions.csv --session session_id --item item_id --time date" if own else fashion
    output = run(workspace, "sh", "-c", f"ulimit -f 200; shortlist use {source} --name shop", fails=True)
    assert output.splitlines()[-1].startswith("error: ") and "too large" in output and "Traceback" not in output
    assert [path.name for path in (workspace / "data").iterdir()] == ["demo"]
    assert run(workspace, "git", "status", "--porcelain") == ""


@pytest.mark.slow
def test_two_uses_at_once_both_finish(workspace, fashion):
    command = ["shortlist", "use", fashion, "--name"]
    both = [subprocess.Popen([*command, name], cwd=workspace, env=environment()) for name in ("shop", "shop", "other")]
    assert [process.wait() for process in both] == [0, 0, 0]
    assert digests(workspace / "data/shop") == digests(workspace / "data/other") == digests(fashion)
    assert "up to date" in run(workspace, "dvc", "status", "data/shop.dvc", "data/other.dvc")


def test_memory_follows_the_threads_and_running_out_is_called_that(bench, fashion, monkeypatch):
    half = machine.psutil.virtual_memory().total // 2
    monkeypatch.setenv("SHORTLIST_THREADS", "4")
    assert machine.reading_memory() == min(8 * 10**9, half)
    monkeypatch.setenv("SHORTLIST_MEMORY_GB", "0.001")
    with pytest.raises(InputError, match=r"out of memory.*SHORTLIST_MEMORY_GB"), connect() as database:
        load(database, "views", fashion / "train_sessions.csv", {"item_id": "id"})


@pytest.mark.parametrize(("capability", "chosen"), [((7, 5), torch.float32), ((8, 0), torch.bfloat16)])
def test_bfloat16_only_where_a_gpu_has_it(monkeypatch, capability, chosen):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert fast_type(torch.device("cuda")) == chosen


def test_training_sends_no_float64_to_the_device(bench, fashion):
    class Watching(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **options or {})
            if function is torch.Tensor.to and any(isinstance(own, torch.device) for own in arguments):
                sent.add(result.dtype)
            return result

    sent, networks = set(), ["session_network", "gru", "two_tower"]
    set_params(bench, {f"next_item.retrievers.{name}": {"max_examples": 50, "width": 8} for name in networks})
    set_params(
        bench, {"next_item.use.retrievers": ["content", "transitions", *networks], "next_item.use.trees": ["one"]}
    )
    set_params(bench, {"next_item.networks.lstm": TINY_NETWORK, "next_item.use.networks": ["lstm"]})
    with Watching():
        run_steps(place(fashion, "shop").name)
    assert torch.float32 in sent and torch.float64 not in sent

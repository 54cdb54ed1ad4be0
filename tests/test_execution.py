"""Under `dvc repro`, a cell gives what it gives in Jupyter."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
from helpers import KIT, TREE, digests, environment, run, set_params
from nbclient import NotebookClient
from nbconvert.preprocessors import CoalesceStreamsPreprocessor

CELLS = [
    "import matplotlib.pyplot as plt\nplt.plot([1, 2]);",
    "%matplotlib inline\nimport pandas as pd\npd.Series([1, 2]).plot.bar()\nprint('a print')",
    "from IPython.display import Image, Markdown\nplt.imsave('dot.png', [[0, 1]])\n"
    "display(Image('dot.png'), Markdown('*a*'))",
    "pd.DataFrame({'a': [1]})",
    "import sys\nprint('a complaint', file=sys.stderr)",
    "!echo a shell escape",
    "listed = !echo captured\n%env MINE=1\nlisted",
    "%%bash\necho $MINE",
    "import asyncio\nawait asyncio.sleep(0.3)",
    "shown = display('first', display_id=True)\nshown.update('second')",
    "import atexit, pathlib\natexit.register(pathlib.Path('hook.txt').write_text, 'ran')\n"
    "open_file = open('open.txt', 'w')\nopen_file.write('kept');",
]


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    """Makes a workspace whose two stages each run these cells."""
    monkeypatch.delenv("SHELL", raising=False)  # As in a container, where DVC falls back on /bin/sh.

    def make(*cells):
        shutil.copytree(KIT / "stages", tmp_path / "stages")
        shutil.copy(KIT / "params.yaml", tmp_path)
        (tmp_path / "notebooks").mkdir()
        notebook = nbformat.read(KIT / "notebooks/simulate.ipynb", 4)
        notebook.cells = [notebook.cells[1], *map(nbformat.v4.new_code_cell, cells)]
        nbformat.write(notebook, tmp_path / "notebooks/mine.ipynb")
        (runner,) = set(re.findall(r"cmd: (.*stages\.runner)", (KIT / "dvc.yaml").read_text()))
        stage = {"foreach": ["first", "second"], "do": {"cmd": runner + " mine dataset=${item}"}}
        (tmp_path / "dvc.yaml").write_text(json.dumps({"stages": {"mine": stage}}))
        run(tmp_path, "dvc", "init", "--no-scm")
        shutil.copy(KIT / ".dvc/config", tmp_path / ".dvc/config.local")
        return notebook

    return make


def outputs(notebook):
    cells = CoalesceStreamsPreprocessor().preprocess(notebook, {})[0].cells[-len(CELLS) :]
    return [[{key: own[key] for key in own if key != "execution_count"} for own in cell.outputs] for cell in cells]


@pytest.mark.parametrize("platform", ["linux", pytest.param("darwin", marks=pytest.mark.slow)])
def test_a_stage_gives_the_outputs_of_an_ordinary_kernel(pipeline, tmp_path, platform):
    notebook = pipeline(*CELLS)
    for path in (tmp_path / "stages/runner").glob("*.py"):
        path.write_text(path.read_text().replace("sys.platform", repr(platform)))
    printed = run(tmp_path, "dvc", "repro")
    assert [printed.count(line) for line in ("a print", "a complaint", "a shell escape")] == [2, 2, 2]
    assert [(tmp_path / name).read_text() for name in ("hook.txt", "open.txt")] == ["ran", "kept"]

    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute(env=environment())
    assert "image/png" in outputs(notebook)[0][0]["data"]
    for dataset in ("first", "second"):
        executed = nbformat.read(tmp_path / f"reports/{dataset}/notebooks/mine.ipynb", 4)
        assert outputs(executed) == outputs(notebook)
        assert executed.cells[-3].metadata.papermill.duration >= 0.3


def test_a_kernel_ends_whichever_thread_is_told_to(pipeline, tmp_path):
    pipeline("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())")
    run(tmp_path, "timeout", "60", sys.executable, "-m", "stages.runner", "mine", "dataset=first")
    assert nbformat.read(tmp_path / "reports/first/notebooks/mine.ipynb", 4).metadata.papermill.duration


def test_the_stages_of_one_run_are_forks_of_one_process(pipeline, tmp_path):
    pipeline("print('salt', hash('of this interpreter'))")
    first, second = re.findall(r"salt (\S+)", run(tmp_path, "dvc", "repro", PYTHONHASHSEED="random"))
    assert first == second


def working_in(folder):
    return [own for own in psutil.process_iter(["cwd"]) if own.info["cwd"] == str(folder)]


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@pytest.mark.parametrize(
    ("fault", "said"),
    [("kernel", "error: the kernel died"), ("command", "exited with -9"), ("Ctrl-C", "error: interrupted")],
)
def test_a_stage_that_is_stopped_says_so_and_leaves_no_process(pipeline, tmp_path, fault, said):
    pipeline("import os, time\nif dataset == 'second':\n    os.mkdir(f'kernel-{os.getpid()}')\n    time.sleep(100)")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(["dvc", "repro"], cwd=tmp_path, env=environment(), **options) as dvc:
        wait_until(lambda: any(tmp_path.glob("kernel-*")))
        if fault == "Ctrl-C":
            os.killpg(dvc.pid, signal.SIGINT)
        else:
            kernel = int(next(tmp_path.glob("kernel-*")).name.partition("-")[2])
            os.kill(kernel if fault == "kernel" else psutil.Process(dvc.pid).children()[0].pid, signal.SIGKILL)
        printed = dvc.communicate(timeout=60)[0]
    assert dvc.returncode and said in printed and "Traceback" not in printed
    wait_until(lambda: not working_in(tmp_path))


@pytest.mark.slow
def test_every_step_runs_by_hand_in_jupyter_and_deletes_nothing_of_anothers(workspace):
    steps = "simulate prepare explore_next_item retrieve candidates features rank ensemble submit score report"
    set_params(workspace, {"next_item.trees.lightgbm_listwise": TREE, "next_item.use.trees": ["lightgbm_listwise"]})
    set_params(
        workspace, {"next_item.use.retrievers": ["transitions"], "next_item.candidates.propose": {"transitions": 50}}
    )
    others = [workspace / "work/demo" / name for name in ("retrievers/content", "rankers/trees/one", "scores/two")]
    before, together = list(map(digests, others)), nbformat.v4.new_notebook()
    for name in steps.split():
        together.cells += [
            *nbformat.read(KIT / f"notebooks/{name}.ipynb", 4).cells,
            nbformat.v4.new_code_cell("%reset -f"),
        ]
    NotebookClient(together, resources={"metadata": {"path": workspace / "notebooks"}}).execute(env=environment())
    assert (
        list(map(digests, others)) == before
        and "lightgbm_listwise" in (workspace / "reports/demo/index.html").read_text()
    )


@pytest.mark.parametrize("path", sorted((KIT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_committed_without_outputs(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)

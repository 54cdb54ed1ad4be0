"""Every kind of stage runs with all its plots, and uses nothing but what it declares."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from dvc.repo import Repo
from helpers import KIT, add_cell, digests, run, set_params
from ruamel.yaml import YAML
from test_ideas import FOLLOWS, POPULAR

from stages.core.settings import TASKS, read_yaml
from stages.runner.warm import LIBRARIES

# Loads the libraries once, and none of the kit's code until it is in the stage's folder.
EACH_IN_ITS_FOLDER = f"""
import json, os, sys, {", ".join(LIBRARIES.split())}, numba
numba.njit(lambda: 0)()
for folder, (notebook, *pairs) in json.loads(sys.argv[1]).items():
    if not os.fork():
        os.chdir(folder)
        from stages.runner import execute
        assert execute.__file__.startswith(os.getcwd())
        execute.execute(notebook, dict(pair.split("=") for pair in pairs))
        os._exit(0)
    assert not os.wait()[1], folder
"""


def lay_out(workspace, stage, folder):
    """Copy what a stage declares, and the files that its fingerprint names."""
    declared = [Path(dep.def_path) for dep in stage.deps if dep not in stage.params]
    [fingerprint] = [path for path in declared if path.parent.name == ".fingerprints"]
    code = [
        Path(line.split()[0])
        for line in (workspace / fingerprint).read_text().splitlines()
        if "==" not in line and line[0] != "#"
    ]
    for path in [*declared, *code, Path("dvc.yaml")]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / path).exists():
            (shutil.copytree if (workspace / path).is_dir() else shutil.copy2)(workspace / path, folder / path)
    params = {}
    # Which ideas are in use reaches a stage through their outputs.
    given = {
        f"{task}.ideas": own["ideas"] for task, own in read_yaml(workspace / "params.yaml").items() if task in TASKS
    }
    for key, value in (
        given | {key: value for dep in stage.params for key, value in dep.read_params().items()}
    ).items():
        *parents, last = key.split(".")
        node = params
        for parent in parents:
            node = node.setdefault(parent, {})
        node[last] = value
    YAML().dump(params, folder / "params.yaml")


@pytest.mark.slow
def test_deps_and_params_cover_what_each_stage_uses(workspace, tmp_path):
    network = {"kind": "lstm", "rounds": 1, "width": 8, "state": 4, "leaves": "one", "leaf_size": 4}
    more = {
        "datasets.shown_list": ["demo-hotels"],
        "datasets.simulated": ["demo", "demo-hotels"],
        "next_item.reorder.diversity": 0.1,
    }
    set_params(workspace, more | {"shown_list.networks.lstm": network, "shown_list.use.stacked": ["lstm"]})
    set_params(workspace, {"next_item.networks.lstm": network | {"leaves": None}, "next_item.use.networks": ["lstm"]})
    set_params(workspace, {"next_item.use.trees": ["one"], "next_item.use.features": ["retrievers", "item"]})
    (workspace / "ideas/popular.py").write_text(POPULAR)
    ideas = {f"{task}.ideas.features": {"popular": {}} for task in TASKS}
    (workspace / "ideas/follows.py").write_text(FOLLOWS)
    set_params(workspace, ideas | {"next_item.ideas.retrievers": {"follows": {}}})
    loaded = 'import sys; print("loaded:", *sorted({"lightgbm", "torch"} & set(sys.modules)))'
    add_cell(workspace / "notebooks/rank.ipynb", loaded)
    output = run(workspace, "dvc", "repro")
    # On macOS, the two can crash in one process. Only the stacked network needs both.
    assert sorted(re.findall("loaded: (.*)", output)) == ["lightgbm", "lightgbm", "lightgbm torch", "torch"]
    script = f"import shortlist; shortlist.recommend('data/demo/test_final_sessions.csv', 'demo'); {loaded}"
    assert "lightgbm" not in run(workspace, sys.executable, "-c", script).partition("loaded:")[2]

    shutil.copytree(KIT / "notebooks", workspace / "notebooks", dirs_exist_ok=True)
    with Repo(str(workspace)) as repo:
        stages = {stage.name.partition("@")[0]: stage for stage in repo.index.stages}
        assert stages.pop("fingerprint") and len(stages) == 24
        for name, stage in stages.items():
            lay_out(workspace, stage, tmp_path / name)
        commands = {name: stage.cmd.partition("stages.runner")[2].split() for name, stage in stages.items()}
        inline = {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
        run(tmp_path, sys.executable, "-c", EACH_IN_ITS_FOLDER, json.dumps(commands), **inline)
        for name, stage in stages.items():
            made = digests(tmp_path / name)
            [copy] = [(tmp_path / name / out.def_path).read_text() for out in stage.outs if ".ipynb" in out.def_path]
            assert re.search("image/(png|svg)", copy) and '"stderr"' not in copy, name
            for out in (Path(out.def_path) for out in stage.outs if not out.def_path.endswith((".ipynb", ".html"))):
                expected = digests((workspace / out).parent)
                own = {
                    str(out.parent / path): digest
                    for path, digest in expected.items()
                    if Path(path).parts[0] == out.name
                }
                assert own and own.items() <= made.items(), out

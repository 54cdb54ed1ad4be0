"""Running a step's notebook in this process, so that its cost is its own work and not a kernel's or a plot's."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from stages.core.folders import Folders
from stages.frames.dataset import Dataset
from stages.runner.execute import executed_copy
from stages.runner.skip import skipped

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run_cells(notebook: str, *, look: bool = False, **parameters: str) -> dict[str, Any]:
    """The notebook's variables. The current folder stands for a workspace. Cells tagged `look` run only if asked."""
    (copy := executed_copy(notebook, parameters)).parent.mkdir(parents=True, exist_ok=True)
    variables: dict[str, Any] = {
        "display": print,
        "shortlist": SimpleNamespace(open=lambda name: Dataset(Folders.of(name))),
    }
    cells = (
        []
        if skipped(notebook, parameters, copy)
        else json.loads((NOTEBOOKS / f"{notebook}.ipynb").read_bytes())["cells"]
    )
    for cell in cells:
        code, tags = "".join(cell["source"]), cell["metadata"].get("tags", ())
        if cell["cell_type"] == "code" and "enter_workspace" not in code and (look or "look" not in tags):
            exec(compile(code, f"{notebook}.ipynb, {cell['id']}", "exec"), variables)
            variables |= parameters if "parameters" in tags else {}
    return variables

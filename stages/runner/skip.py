"""A retriever that the data cannot feed gets its empty outputs here, before any library is loaded."""

import json
from pathlib import Path

from stages.core.folders import Folders
from stages.core.needs import lacking


def skipped(notebook: str, parameters: dict[str, str], copy: Path) -> bool:
    if notebook != "retrieve":
        return False
    folders, kind = Folders.of(parameters["dataset"]), parameters["model"]
    if not (reason := lacking("stages.retrieve", kind, json.loads(folders.facts.read_bytes())["has"])):
        return False
    print(note := f"{kind} is off, since it needs {reason}.")
    (folders.retrievers / kind).mkdir(parents=True, exist_ok=True)
    (folders.retrievers / kind / "off.txt").write_text(note + "\n")
    cell = {"cell_type": "markdown", "id": "off", "metadata": {}, "source": note}
    copy.write_text(json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}))
    return True

"""Deleting the outputs of models that are no longer in use: DVC would hash them, but never push them.

Only stages do this. A notebook that is run by hand deletes nothing of another step's.
"""

from collections.abc import Collection
from pathlib import Path
from shutil import rmtree

from stages.core.folders import Folders
from stages.core.settings import GROUPS, TASKS, ideas_of, rankers_in_use, read_params


def _prune(folder: Path, keep: Collection[str]) -> None:
    for path in list(folder.glob("*/")):
        if path.name not in keep:
            rmtree(path)


def tidy() -> None:
    params = read_params()
    for task in TASKS:
        for folders in map(Folders.of, params["datasets"][task]):
            own, rankers = params[task], rankers_in_use(task)
            _prune(folders.retrievers, [*own["use"].get("retrievers", ()), *ideas_of(own, "retrievers")])
            _prune(folders.idea_features, ideas_of(own, "features"))
            _prune(folders.scores, rankers)
            for group in GROUPS:
                _prune(folders.rankers(group), [name for name in rankers if rankers[name] == group])

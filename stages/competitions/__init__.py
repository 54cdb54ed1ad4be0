"""One file a competition: its files, its reader, its labels and its submission format."""

from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from stages.core import plugins
from stages.core.errors import InputError

SIMULATED = "simulated.json"


def named(name: str) -> ModuleType:
    return plugins.load(__name__, name)


def known() -> list[ModuleType]:
    return [named(name) for name in plugins.names(__name__)]


def recognise(files: Collection[str], source: Path) -> ModuleType:
    """The competition whose `FILES` these are."""
    present = set(files)
    best = max(known(), key=lambda one: (present.issuperset(one.FILES), len(present.intersection(one.FILES))))
    if not present.intersection(best.FILES):
        raise InputError(
            f"{source}: holds no competition's files; for a log of your own, name the file and its columns"
        )
    if missing := [name for name in best.FILES if name not in present]:
        raise InputError(f"{source}: {missing[0]} is missing; a {best.TITLE} data set needs it")
    return best


def data_folder(dataset: str) -> Path:
    return Path("data", dataset)


def of_folder(folder: Path) -> ModuleType:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such data set; add one with 'shortlist use', or run 'dvc pull'")
    return recognise([path.name for path in folder.iterdir()], folder)


def describe(folder: Path, training_sessions: int) -> dict[str, Any]:
    """What later steps need to know about a data set, so that they need not open it."""
    competition = of_folder(folder)
    own = competition.describe(folder) if hasattr(competition, "describe") else {}
    return own | {
        "competition": competition.__name__.rpartition(".")[2],
        "training_sessions": training_sessions,
        "simulated": (folder / SIMULATED).exists(),
    }

"""One file a competition: its files, its reader, its labels and its submission format."""

from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa

from stages.core import plugins
from stages.core.errors import InputError
from stages.read.database import connect, refuse

SIMULATED = "simulated.json"


def named(name: str) -> ModuleType:
    return plugins.load(__name__, name)


def known() -> list[ModuleType]:
    return [named(name) for name in plugins.names(__name__)]


def recognise(files: Collection[str], source: Path, *, whole: bool = True) -> ModuleType:
    """The competition whose `FILES` these are. Judging a submission does not need the `whole` set."""
    present = set(files)

    def fit(one: ModuleType) -> tuple[bool, int]:
        return present.issuperset(one.FILES), len(present.intersection([*one.FILES, *one.LABEL_FILES]))

    if not fit(best := max(known(), key=fit))[1]:
        raise InputError(
            f"{source}: holds no competition's files; "
            "for a log of your own, name its columns with --session, --item and --time"
        )
    if whole and (missing := [name for name in best.FILES if name not in present]):
        raise InputError(f"{source}: {missing[0]} is missing; a {best.TITLE} data set needs it")
    return best


def data_folder(dataset: str) -> Path:
    return Path("data", dataset)


def of_folder(folder: Path, *, whole: bool = True) -> ModuleType:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such data set; add one with 'shortlist use', or run 'dvc pull'")
    return recognise([path.name for path in folder.iterdir()], folder, whole=whole)


def labels(competition: ModuleType, folder: Path) -> dict[str, pa.Table]:
    """The competition's `(query_id, item_id)` for each split whose labels are present."""
    with connect() as database:
        found = competition.answers(database, folder)
        for split, table in found.items():
            database.register("split_labels", table)
            twice = "SELECT query_id FROM split_labels GROUP BY 1 HAVING count(*) > 1"
            refuse(database, twice, f"the {split} labels give session {{}} more than one answer; keep one a session")
    return found


def describe(folder: Path) -> dict[str, Any]:
    """What later steps need to know about a data set, so that they need not open it."""
    competition = of_folder(folder)
    own = competition.describe(folder) if hasattr(competition, "describe") else {}
    return own | {
        "competition": competition.__name__.rpartition(".")[2],
        "simulated": (folder / SIMULATED).exists(),
    }

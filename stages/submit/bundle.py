"""`models/NAME`: the fitted models that `recommend` needs, laid out as under `work/NAME`."""

import shutil
from pathlib import Path
from typing import Any

from stages.core.errors import InputError
from stages.core.files import read_json, replacing_folder, write_json
from stages.core.folders import Folders

FORMAT = 1
MODELS = Path("models")
_DESCRIPTION = "model.json"
_KEPT = (
    "prepared/catalogue",
    "retrievers/*/test",
    "statistics/test",
    "statistics/recipe.json",
    "ensemble/ensemble.json",
)


def write_bundle(folders: Folders, rankers: dict[str, str], description: dict[str, Any]) -> None:
    """`rankers` gives each ranker's group."""
    patterns = [*_KEPT, *(f"rankers/{group}/{name}/test" for name, group in rankers.items())]
    with replacing_folder(MODELS / folders.root.name) as bundle:
        for source in (path for pattern in patterns for path in folders.root.glob(pattern)):
            target = bundle / source.relative_to(folders.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
        write_json(bundle / _DESCRIPTION, {"format": FORMAT, "rankers": rankers, **description})


def read_bundle(folder: Path) -> tuple[Folders, dict[str, Any]]:
    if not (folder / _DESCRIPTION).exists():
        raise InputError(
            f"{folder}: holds no trained models; 'shortlist use {folder.name}' brings back any that it had, "
            "and 'dvc repro' trains them"
        )
    description = read_json(folder / _DESCRIPTION)
    if description["format"] > FORMAT:
        raise InputError(
            f"{folder}: has format {description['format']}, and this Shortlist reads up to {FORMAT}; upgrade it"
        )
    return Folders(folder.absolute()), description

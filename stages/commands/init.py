"""`shortlist init`: a fresh workspace from the installed kit."""

import shutil
from argparse import Namespace
from pathlib import Path

from stages.core.errors import InputError
from stages.core.tools import start_repository

KIT = (
    "dvc.yaml",
    "params.yaml",
    "README.md",
    "CHANGELOG.md",
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
    ".dvc/config",
    ".dvc/.gitignore",
    "guests/README.md",
    "ideas/README.md",
    "constraints.txt",
    "stages",
    "notebooks",
    "presets",
    "docs",
)


def main(arguments: Namespace) -> None:
    folder: Path = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is not empty; name a new or empty folder")
    for name in KIT:
        source, target = arguments.kit / name, folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.pyc", ".ipynb_checkpoints"))
        else:
            shutil.copyfile(source, target)
    start_repository(folder)
    print(f"Laid a workspace in {folder}. There, 'dvc repro' runs the demo and 'shortlist use' takes your data.")

"""Telling DVC, through `files.yaml`, which submission files the data in use has."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from stages import competitions
from stages.competitions.shared.rules import Rules
from stages.core.errors import InputError
from stages.core.files import write_text
from stages.core.settings import TASKS, read_yaml

FILES = Path("stages", "submit", "files.yaml")


def _is_declared(rules: Rules) -> bool:
    return read_yaml(FILES)["submission_files"][rules.task.section] == list(rules.submission.files)


def declare(rules: Rules) -> None:
    if not _is_declared(rules):
        line = f"{rules.task.section}: " + json.dumps(list(rules.submission.files)).replace('"', "")
        write_text(FILES, re.sub(f"{rules.task.section}:.*", line, FILES.read_text(encoding="utf-8")))


def check_declared(datasets: Mapping[str, list[str]]) -> None:
    """After `datasets` in params.yaml was edited by hand."""
    for task in TASKS:
        for folder in filter(Path.is_dir, map(competitions.data_folder, datasets[task])):
            rules = competitions.of_folder(folder).rules
            if rules.task.section != task or not _is_declared(rules):
                raise InputError(
                    f"params.yaml: datasets.{task} cannot run {folder} as it is; run 'shortlist use {folder.name}'"
                )

"""Naming data sets on the command line."""

import re

from stages.core.errors import InputError
from stages.core.settings import NAME_PATTERN, PARAMS, TASKS, param


def checked_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"{name!r} cannot name a data set; use up to 64 letters, digits, '-' and '_', "
            f"starting with a letter or digit"
        )
    return name


def in_use() -> list[str]:
    if not PARAMS.exists():
        raise InputError("this is not a Shortlist workspace; give the data set's folder with --data")
    return [checked_name(name) for task in TASKS for name in param(f"datasets.{task}")]


def only_one(name: str | None, option: str) -> str:
    """The given name, or else that of the one data set in use."""
    names = [checked_name(name)] if name else in_use()
    if len(names) != 1:
        raise InputError(f"say which data set with {option}; in use: {', '.join(names) or 'none'}")
    return names[0]

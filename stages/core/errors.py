"""The one exception that reaches users as a single line."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """A file, setting or argument is wrong; the message names it and the fix."""


def nearest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the valid one closest to it."""
    matches = get_close_matches(word, list(valid), n=1, cutoff=0)
    return f"did you mean '{matches[0]}'?" if matches else "none is defined"

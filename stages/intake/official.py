"""Taking in a competition that has a file in `stages/competitions`, from its folder or archive as downloaded."""

import re
from pathlib import Path

from stages import competitions
from stages.core.errors import InputError
from stages.read.sources import copy_members, unpacked_name


def stored_name(member: str) -> str:
    return re.sub(r"\.(tsv|txt)$", ".csv", unpacked_name(member).name.lower())


def unpack(source: Path, target: Path, encoding: str | None = None) -> None:
    """Copy the files that any competition knows, from any depth."""
    wanted, origins = {competitions.SIMULATED}, dict[str, str]()
    for competition in competitions.known():
        wanted.update(competition.FILES, competition.LABEL_FILES, competition.OPTIONAL_FILES)

    def place(member: str) -> Path | None:
        name = stored_name(member)
        if name in wanted and origins.setdefault(name, member) != member:
            raise InputError(f"{source.name}: holds both {origins[name]} and {member}; keep one, or name their folder")
        return target / name if name in wanted else None

    copy_members(source, place, encoding, archive=True)

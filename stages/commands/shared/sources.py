"""Copying a competition's files out of a folder or an archive."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from stages import competitions
from stages.core.errors import InputError

MAX_UNPACKED_BYTES = 20 * 10**9
# Real logs pack about tenfold. A bomb packs a thousandfold, and is refused before it fills a disk.
MAX_PACKING_RATIO = 200
Member = tuple[str, Callable[[], Any]]


def _members(source: Path) -> Iterator[Member]:
    """Each regular file's path inside the source, and how to open it."""
    if source.is_dir():
        yield from (
            (path.relative_to(source).as_posix(), partial(path.open, "rb"))
            for path in sorted(source.rglob("*"))
            if path.is_file()
        )
    elif source.suffix.lower() == ".zip":
        with zipfile.ZipFile(source) as archive:
            yield from (
                (entry.filename.replace("\\", "/"), partial(archive.open, entry))
                for entry in archive.infolist()
                if not entry.is_dir()
            )
    else:
        with tarfile.open(source) as tar:
            for entry in tar:
                if entry.size > MAX_UNPACKED_BYTES:
                    raise _too_large(source, MAX_UNPACKED_BYTES)
                if entry.isfile():
                    yield entry.name, partial(tar.extractfile, entry)


def _too_large(source: Path, limit: int) -> InputError:
    return InputError(f"{source.name}: unpacks to more than the limit of {limit:,} bytes for a source of its size")


def _stored_name(member: str) -> str:
    """Only the last part of a member's path is used, so nothing can be written outside the target."""
    name = PurePosixPath(PurePosixPath(member).name.lower().removesuffix(".gz") or "_")
    return name.with_suffix(".csv").name if name.suffix in (".tsv", ".txt") else name.name


def _copy(content: Any, target: Path, room: int) -> int:
    """Returns the room left, which is negative if the content did not fit."""
    with target.open("wb") as file:
        while room >= 0 and (block := content.read(1 << 20)):
            room -= file.write(block)
    return room


def unpack(source: Path, target: Path) -> None:
    """Copy the files that any competition knows, from any depth, with gzip undone."""
    wanted = {competitions.SIMULATED}
    for competition in competitions.known():
        wanted.update(competition.FILES, competition.LABEL_FILES, getattr(competition, "OPTIONAL_FILES", ()))
    packed = sum(path.stat().st_size for path in (source.rglob("*") if source.is_dir() else [source]) if path.is_file())
    room = limit = min(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed + 10**7)
    origins: dict[str, str] = {}
    member = source.name
    try:
        for member, opener in _members(source):
            if (name := _stored_name(member)) in wanted:
                if origins.setdefault(name, member) != member:
                    raise InputError(
                        f"{source.name}: holds both {origins[name]} and {member}; keep one, or name their folder"
                    )
                undo = gzip.open if member.lower().endswith(".gz") else nullcontext
                with opener() as stored, undo(stored) as content:
                    room = _copy(content, target / name, room)
                if room < 0:
                    raise _too_large(source, limit)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"{member}: is not a whole zip, tar or gzip file without a password; download it again. "
            "For a log of your own, name its columns with --session, --item and --time"
        ) from None
    competitions.recognise(origins, source)

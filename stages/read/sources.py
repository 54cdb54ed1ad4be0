"""Copying files out of a folder or an archive, as plain UTF-8."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from stages.core.errors import InputError

MAX_UNPACKED_BYTES = 20 * 10**9
# Real logs pack about tenfold. A bomb packs a thousandfold, and is refused before it fills a disk.
MAX_PACKING_RATIO = 200
_UNDO: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_TAR = r"\.(tgz|tar(\.\w+)?)$"
_NOT_A_PART = r"(^|/)([._]|readme|licen[cs]e)|\.(md|pdf|html|crc)$"
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError)
Member = tuple[str, Callable[[], Any]]


def checked_encoding(name: str) -> str:
    try:
        b"0000".decode(name, "ignore")
    except LookupError:
        raise ValueError(f"'{name}' is no text encoding; try cp1252, latin-1 or utf-16") from None
    return name


def is_archive(source: Path) -> bool:
    return source.is_file() and bool(re.search(rf"\.zip$|{_TAR}", source.name.lower()))


def _members(source: Path, *, archive: bool) -> Iterator[Member]:
    """Each regular file's path inside the source, and how to open it."""
    if source.is_dir():
        yield from (
            (path.relative_to(source).as_posix(), partial(path.open, "rb"))
            for path in sorted(source.rglob("*"))
            if path.is_file()
        )
    elif not archive:
        yield source.name, partial(source.open, "rb")
    elif source.suffix.lower() == ".zip":
        with zipfile.ZipFile(source) as zipped:
            yield from (
                (entry.filename.replace("\\", "/"), partial(zipped.open, entry))
                for entry in zipped.infolist()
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


def inside(member: str) -> PurePosixPath:
    """A path that cannot lead out of a folder."""
    return PurePosixPath(*(part for part in member.split("/") if part != ".."))


def unpacked_name(member: str) -> PurePosixPath:
    path = inside(member)
    return path.with_suffix("") if path.suffix.lower() in _UNDO else path


def _copy(member: Member, target: Path, encoding: str | None, remaining: int) -> int:
    """Returns the bytes that remain of the limit, which is negative if the content did not fit."""
    name, opener = member
    encoding = None if target.suffix.lower() in (".parquet", ".pq") else encoding
    target.parent.mkdir(parents=True, exist_ok=True)
    undo = nullcontext if target.suffix.lower() in _UNDO else _UNDO.get(PurePosixPath(name).suffix.lower(), nullcontext)
    with opener() as stored, undo(stored) as unpacked, target.open("wb") as file:
        content: Any = io.TextIOWrapper(unpacked, encoding, newline="") if encoding else unpacked
        try:
            while remaining >= 0 and (block := content.read(1 << 20)):
                remaining -= file.write(block.encode() if encoding else block)
        except UnicodeError:
            raise InputError(f"{name}: is not {encoding} text; check --encoding") from None
    return remaining


def copy_members(source: Path, place: Callable[[str], Path | None], encoding: str | None, *, archive: bool) -> None:
    """Copy each member to where `place` says, if anywhere. It is unpacked unless its new name says otherwise."""
    packed = sum(path.stat().st_size for path in (source.rglob("*") if source.is_dir() else [source]) if path.is_file())
    remaining = limit = min(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed + 10**7)
    member = source.name
    try:
        for member, opener in _members(source, archive=archive):
            if (target := place(member)) and (remaining := _copy((member, opener), target, encoding, remaining)) < 0:
                raise _too_large(source, limit)
    except _DAMAGE:
        raise InputError(
            f"{member}: cannot be read as a whole zip, tar or gzip file without a password; download it again"
        ) from None


def member_names(source: Path) -> list[str]:
    """The paths of the files in a folder or an archive."""
    names: list[str] = []
    copy_members(source, names.append, None, archive=True)
    return names


def _as_counted(path: PurePath) -> list[str | int]:
    """Sorts part 2 before part 10."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+)", str(path)))]


def _parts_in(source: Path, scratch: Path, encoding: str | None, other: Path | None) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    several, found = source.is_dir() or is_archive(source), dict[PurePosixPath, Path]()

    def place(member: str) -> Path | None:
        own, name = source / member if source.is_dir() else source, unpacked_name(member)
        if several and (re.search(_NOT_A_PART, str(name).lower()) or own == other):
            return None
        if name in found:
            raise InputError(f"{source.name}: holds {name} twice; keep one")
        copied = encoding or is_archive(source) or own.suffix.lower() in _UNDO
        found[name] = scratch / name if copied else own
        return found[name] if copied else None

    copy_members(source, place, encoding, archive=is_archive(source))
    return [found[name] for name in sorted(found, key=_as_counted) if found[name].stat().st_size or not several]


def parts_of(
    sources: Sequence[Path], scratch: Path, encoding: str | None = None, other: Path | None = None
) -> list[Path]:
    """The files of one table, given as files, archives or folders that may also hold an `other` table."""
    ordered = enumerate(sorted(sources, key=_as_counted))
    parts = [part for number, source in ordered for part in _parts_in(source, scratch / str(number), encoding, other)]
    if not parts:
        raise InputError(f"{sources[0]}: holds no table")
    if len(parts) > 1:
        print(f"Reading {len(parts):,} parts, from {parts[0].name} to {parts[-1].name}")
    return parts

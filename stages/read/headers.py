"""Finding the columns of a file, by name or by number."""

import re
from collections.abc import Collection
from pathlib import Path

import duckdb

from stages.core.errors import InputError, nearest
from stages.read.cells import TextRows, plain, stage

NO_HEADER = -1
_NO_NAME = ("", "unnamed:_0")


def _holds_a_time(row: list[str]) -> bool:
    return any(re.search(r"\d{9}|\d[/.:_]\d\d?[/.:_]\d", cell) for cell in row)


def find_header(path: Path, rows: TextRows, wanted: Collection[str]) -> tuple[int, list[str]]:
    """The number and the names of the first row that names the most `wanted` columns.

    Where all of those are numbers and the first row is an event, the columns are called 1, 2, 3...
    """
    named = [[plain(cell) for cell in row if cell is not None] for row in rows]
    number = max(range(len(named)), key=lambda row: sum(plain(name) in named[row] for name in wanted))
    header = named[number]
    if all(name.isdecimal() for name in wanted) and _holds_a_time(named[0]):
        number, header = NO_HEADER, [str(place + 1) for place in range(len(named[0]))]
    elif not {*map(plain, wanted)} & {*header} and _holds_a_time(header) and len(header) >= len(wanted):
        raise InputError(
            f"{path.name}: has no header row; add one or, for a log of your own, give the columns by number from 1, "
            "as in --session 1 --time 2 --item 3"
        )
    for name in wanted:
        if plain(name) not in header:
            shown = [cell[:40] for cell in header if cell]
            raise InputError(f"{path.name}: no column '{name}' among {', '.join(shown[:15])}; {nearest(name, shown)}")
        if header.count(plain(name)) > 1:
            raise InputError(
                f"{path.name}: two columns are called '{name}'; remove one, or name a nested one as 'events.{name}'"
            )
    return number, header


def header_names(database: duckdb.DuckDBPyConnection, path: Path, wanted: Collection[str]) -> list[str]:
    """The names in a file's header; an index column has none."""
    _, names = find_header(path, stage(database, path, wanted, whole=False), wanted)
    return [name for name in names if name not in _NO_NAME]


def written_header(database: duckdb.DuckDBPyConnection, path: Path, likely: Collection[str]) -> list[str]:
    """The names as they are written, from the first row that has a `likely` one or else several."""
    rows = [
        [cell.strip() for cell in row if cell and plain(cell) not in _NO_NAME]
        for row in stage(database, path, [], whole=False)
    ]
    return max(rows, key=lambda row: (bool({*map(plain, row)} & {*map(plain, likely)}), len(row) > 1))


def has_columns(database: duckdb.DuckDBPyConnection, path: Path, names: Collection[str]) -> bool:
    rows = stage(database, path, names, timed=True, whole=False)
    return any({*map(plain, names)} <= {plain(cell or "") for cell in row} for row in rows)

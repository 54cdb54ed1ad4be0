"""The one reader of users' tables: DuckDB parses, and the values are checked here."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

import duckdb

from stages.core import machine
from stages.core.errors import InputError, nearest
from stages.read import times

Kind = Literal["id", "text", "whole", "time"]
MAX_LINE_BYTES = 2_000_000
MAX_TITLE_ROWS = 20
_NAMES = {
    "id": "an id (a spreadsheet may have cut its digits; export it again as text)",
    "whole": "a whole number",
    "time": "a time (write it as 2021-05-31 23:59:59 or as UNIX seconds)",
}


def connect() -> duckdb.DuckDBPyConnection:
    """A database that spills beside the workspace and never downloads an extension."""
    database = duckdb.connect(
        config={
            "threads": machine.threads(),
            "memory_limit": "4GB",
            "temp_directory": ".spill.partial",
            "autoinstall_known_extensions": False,
        }
    )
    database.execute("SET TimeZone = 'UTC'")
    return database


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _stage(database: duckdb.DuckDBPyConnection, path: Path) -> list[tuple[str | None, ...]]:
    """Load every cell as text into the table `cells`, header included; return its first rows."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    pattern = re.sub(r"([\[*?])", r"[\1]", str(path.absolute()))
    try:
        if path.suffix.lower() == ".parquet":
            names = database.read_parquet(pattern).columns
            header = ", ".join("?" * len(names))
            source, values = f"VALUES ({header}) UNION ALL SELECT COLUMNS(*)::VARCHAR FROM read_parquet(?)", names
        else:
            source, values = (
                f"""FROM read_csv(?, header = false, all_varchar = true, null_padding = true, parallel = false,
                strict_mode = false, quote = '"', escape = '"', comment = '',
                hive_partitioning = false, max_line_size = {MAX_LINE_BYTES})""",
                [],
            )
        database.execute(f"CREATE OR REPLACE TABLE cells AS {source}", [*values, pattern])
    except duckdb.Error as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Original Line")]
        raise InputError(
            f"{path.name}: cannot be read ({' '.join(lines[:2])[:200]}); "
            f"it must be a whole UTF-8 table with lines under {MAX_LINE_BYTES:,} bytes"
        ) from None
    return database.execute(f"FROM cells LIMIT {MAX_TITLE_ROWS + 1}").fetchall()


def _header(path: Path, rows: list[tuple[str | None, ...]], wanted: Collection[str]) -> tuple[int, list[str]]:
    """The number and the names of the first row that names the most `wanted` columns."""
    named = [[_plain(cell or "") for cell in row] for row in rows]
    if not named:
        raise InputError(f"{path.name}: the file is empty; get a whole copy")
    number = max(range(len(named)), key=lambda row: sum(_plain(name) in named[row] for name in wanted))
    for name in wanted:
        if _plain(name) not in named[number]:
            shown = [cell[:40] for cell in named[number] if cell]
            raise InputError(f"{path.name}: no column '{name}' among {', '.join(shown[:15])}; {nearest(name, shown)}")
        if named[number].count(_plain(name)) > 1:
            raise InputError(f"{path.name}: two columns are called '{name}'; remove one")
    return number, named[number]


def _check_shape(database: duckdb.DuckDBPyConnection, path: Path, header: list[str], used: Collection[str]) -> None:
    """The reader is lenient, so look here for the traces of a stray separator or quote."""
    stored, where = database.table("cells").columns, path.name + ", row {}"
    if spare := stored[max(place for place, name in enumerate(header) if name) + 1 :]:
        filled = " OR ".join(f'"{column}" NOTNULL' for column in spare)
        refuse(
            database,
            f"SELECT rowid + 1 FROM cells WHERE {filled}",
            f"{where}: has more values than the header has names",
        )
    last = "rowid = (SELECT count(*) - 1 FROM cells)"
    broken = " OR ".join(f"""contains("{column}", chr(10)) AND {column in used or last}""" for column in stored)
    refuse(
        database,
        f"SELECT rowid + 1 FROM cells WHERE {broken}",
        f"{where}: a value runs over several lines; close its quote",
    )


def header_names(database: duckdb.DuckDBPyConnection, path: Path, key: str) -> list[str]:
    """The names of a file's columns other than `key`; an unnamed index column has none."""
    _, names = _header(path, _stage(database, path), [key])
    return [name for name in names if name not in ("", "unnamed:_0", _plain(key))]


def has_columns(database: duckdb.DuckDBPyConnection, path: Path, names: Collection[str]) -> bool:
    return any(set(map(_plain, names)) <= {_plain(cell or "") for cell in row} for row in _stage(database, path))


def _typed(database: duckdb.DuckDBPyConnection, cell: str, kind: Kind, where: str) -> str:
    """SQL for the cell's value, NULL where it is not of its kind."""
    if kind == "time":
        return times.expression(database, cell, where)
    if kind == "whole":
        number = f"TRY_CAST({cell} AS DOUBLE)"
        return f"CASE WHEN {number} % 1 = 0 THEN TRY_CAST({number} AS BIGINT) END"
    if kind == "id":
        return rf"""CASE WHEN NOT contains({cell}, '.') AND NOT contains({cell}, '+') AND NOT contains({cell}, ',')
            THEN {cell} WHEN regexp_matches({cell}, '^\d([.,]\d+)?[eE]\+\d+$') THEN NULL
            ELSE regexp_replace({cell}, '^(\d+)[.,]0+$', '\1') END"""
    return cell


def load(
    database: duckdb.DuckDBPyConnection,
    table: str,
    path: Path,
    columns: Mapping[str, Kind],
    *,
    may_be_blank: Collection[str] = (),
    may_be_absent: Collection[str] = (),
    headers: Mapping[str, str] | None = None,
) -> None:
    """Read `columns` of a CSV, TSV or Parquet file into `table`, with each row's number as `row`.

    `headers` gives the file's own name for a column. Text from a file or a user never enters the SQL.
    """
    header_of = {name: (headers or {}).get(name, name) for name in columns}
    required = [name for name in columns if name not in may_be_absent]
    header_row, header = _header(path, _stage(database, path), [header_of[name] for name in required])
    stored = dict(zip(header, database.table("cells").columns, strict=True))
    absent = [name for name in columns if _plain(header_of[name]) not in stored]
    cells = {name: "NULL" if name in absent else f'"{stored[_plain(header_of[name])]}"' for name in columns}
    may_be_blank = [*may_be_blank, *absent]
    _check_shape(database, path, header, [cell.strip('"') for cell in cells.values()])
    trimmed = ", ".join(
        f"nullif(trim(replace({cell}, chr(160), ' ')), '') AS \"{name}\"" for name, cell in cells.items()
    )
    filled = " OR ".join(f"""trim("{column}") != ''""" for name, column in stored.items() if name)
    database.execute(
        f"CREATE OR REPLACE VIEW body AS SELECT rowid + 1 AS row, "
        f"{trimmed} FROM cells WHERE rowid > {header_row} AND ({filled})"
    )
    values = {
        name: _typed(database, f'body."{name}"', kind, f"{path.name}, column {header_of[name]}")
        for name, kind in columns.items()
    }
    faults = " ".join(
        f"""WHEN ({value}) IS NULL {f'AND body."{name}" IS NOT NULL' if name in may_be_blank else ""} THEN '{name}'"""
        for name, value in values.items()
        if columns[name] != "text" or name not in may_be_blank
    )
    selected = ", ".join(f'{value} AS "{name}"' for name, value in values.items())
    database.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT row, {selected}, CASE {faults} END AS fault FROM body")
    if fault := database.execute(f"SELECT row, fault FROM {table} WHERE fault NOTNULL ORDER BY row LIMIT 1").fetchone():
        row, name = fault
        [(value,)] = database.execute(f'SELECT "{name}" FROM body WHERE row = ?', [row]).fetchall()
        cause = (
            "is empty (is the file cut short?)" if value is None else f"{value[:40]!r} is not {_NAMES[columns[name]]}"
        )
        raise InputError(f"{path.name}, row {row}, column {header_of[name]}: {cause}")
    [(left_out,)] = database.execute(f"SELECT (SELECT count(*) FROM cells) - count(*) - 1 FROM {table}").fetchall()
    if left_out:
        print(f"{path.name}: left out {left_out:,} rows that are empty or stand above the header")
    database.execute(f"ALTER TABLE {table} DROP fault; DROP VIEW body; DROP TABLE cells")


def refuse(database: duckdb.DuckDBPyConnection, query: str, message: str) -> None:
    """Raise `message`, filled with the first row that `query` finds, if it finds any."""
    if row := database.execute(f"FROM ({query}) ORDER BY ALL LIMIT 1").fetchone():
        values = iter(row)
        raise InputError(re.sub("{}", lambda _: " ".join(str(next(values, "")).split())[:60], message))

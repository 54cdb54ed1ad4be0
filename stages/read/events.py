"""Reading a log of events, and what orders them: their time, then their `step`, and never an id."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.checks import check_session_lengths
from stages.read.database import leave_out, refuse, value_of
from stages.read.tables import Kind, load

ROWS = "rows"
# More rows than this do not all repeat, or all ascend, by chance.
_TELLING_ROWS = 100
EVENT: dict[str, Kind] = {"session_id": "id", "item_id": "id", "date": "time"}


def by_lot(*ids: str) -> str:
    """SQL that orders rows which nothing else does. It favours no id, and ignores the order of the file."""
    return f"hash(hash({', '.join(ids)}))"


def is_coarse(database: DuckDBPyConnection, table: str) -> bool:
    """Whether the times lack seconds, so that different events often have the same one."""
    return bool(value_of(database, f"SELECT bool_and(date % 60000 = 0) FROM {table}"))


def drop_duplicates(database: DuckDBPyConnection, table: str, columns: Collection[str], where: str) -> None:
    """Keep the first of the rows that are equal in `columns`."""
    key = ", ".join(columns)
    doubles = f"""rowid IN (SELECT rowid FROM {table}
        WHERE hash({key}) IN (SELECT hash({key}) FROM {table} GROUP BY 1 HAVING count(*) > 1)
        QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY rowid) > 1)"""
    leave_out(database, table, doubles, where, "duplicate rows")


def drop_duplicate_events(database: DuckDBPyConnection, table: str, where: str, more: Collection[str] = ()) -> None:
    """Equal rows are one event only if a time or a step could have told them apart."""
    if value_of(database, f"SELECT count(step) FROM {table}") or not is_coarse(database, table):
        drop_duplicates(database, table, [*EVENT, "step", *more], where)


@dataclass(frozen=True)
class Layout:
    """How a log is written: the file's name for each of our columns, the column that breaks ties of time (or `rows`),
    and its own words for a missing id."""

    headers: Mapping[str, str]
    order: str | None = None
    missing: Sequence[str] = ()


def leave_out_blanks(database: DuckDBPyConnection, table: str, noun: str, where: str, missing: Sequence[str]) -> None:
    """Delete the rows whose `session` or `item` id is blank, or one of `missing`."""
    database.execute("SET VARIABLE missing = ?::VARCHAR[]", [[value.strip().lower() for value in missing]])
    blank = f"{noun}_id ISNULL OR list_contains(getvariable('missing'), lower({noun}_id))"
    leave_out(database, table, blank, where, f"rows that name no {noun}, or only a placeholder such as NA")


def _refuse_lost_order(database: DuckDBPyConnection, table: str, where: str) -> None:
    if is_coarse(database, table):
        refuse(
            database,
            f"SELECT session_id FROM {table} GROUP BY session_id, date, step HAVING min(item_id) != max(item_id)",
            f"{where}: times have no seconds, so the order in session {{}} is lost; "
            "export them with seconds or, for a log of your own, give 'use' --order COLUMN or --order rows",
        )


def _check_rows(database: DuckDBPyConnection, table: str, where: str) -> None:
    """Before the order of the rows is trusted: it may come from a second copy, or from sorting by id."""
    [(rows, different, fewest)] = database.execute(
        f"""SELECT sum(copies), count(*), min(copies)
        FROM (SELECT count(*) AS copies FROM {table} GROUP BY session_id, item_id, date, step)"""
    ).fetchall()
    if different > _TELLING_ROWS and fewest > 1:
        raise InputError(
            f"{where}: every row stands twice, and its time cannot tell a repeat from a copy; export it once"
        )
    if different and rows > different:
        print(f"{where}: kept {rows - different:,} rows that equal an earlier one, since their times have no seconds")
    by_id = f"""SELECT count(*) > {_TELLING_ROWS}
        AND (bool_and(before < item_id) OR bool_and((length(before), before) < (length(item_id), item_id)))
        FROM (SELECT item_id, lag(item_id) OVER (PARTITION BY session_id, date, step ORDER BY row) AS before
        FROM {table}) WHERE before != item_id"""
    if value_of(database, by_id):
        print(f"{where}: rows of one time are sorted by item id, so with --order rows the ids will decide the answers")


def read_events(
    database: DuckDBPyConnection, table: str, parts: Sequence[Path], layout: Layout, where: str, *, lenient: bool
) -> None:
    """Make a table of `EVENT`, any further id under `layout.headers`, and `step`, without duplicates.

    `step` orders a session's events of one millisecond, and is NULL where the log has no such order. Events equal in
    both are one moment. If `lenient`, rows without a session or an item are left out, not refused.
    """
    more = [name for name in layout.headers if name not in EVENT]
    columns: dict[str, Kind] = {**EVENT, "nanoseconds": "nanoseconds", **dict.fromkeys(more, "id")}
    headers = {**layout.headers, "nanoseconds": layout.headers.get("date", "date")}
    if layout.order not in (None, ROWS):
        columns["place"], headers["place"] = "order", str(layout.order)
    blank = [*more, *("session_id", "item_id") * lenient]
    load(database, table, parts, columns, headers=headers, may_be_blank=blank)
    for noun in ("session", "item") if lenient else ():
        leave_out_blanks(database, table, noun, where, layout.missing)
    check_session_lengths(database, table, where)

    def number_by(order: str) -> None:
        database.execute(
            f"""CREATE OR REPLACE TABLE {table} AS SELECT * REPLACE
            (dense_rank() OVER (PARTITION BY session_id ORDER BY date, {order}) AS step) FROM {table} ORDER BY row"""
        )

    database.execute(f"ALTER TABLE {table} ADD step BIGINT")
    if "place" in columns:
        number_by("nanoseconds, place")
    elif value_of(database, f"SELECT max(nanoseconds) FROM {table}"):
        number_by("nanoseconds")
    drop_duplicate_events(database, table, where, more)
    if layout.order is None:
        _refuse_lost_order(database, table, f"{where}, column {headers['nanoseconds']}")
    elif layout.order == ROWS:
        _check_rows(database, table, where)
        number_by("nanoseconds, row")

"""The tables that a competition's `read` makes, unless it has shown lists. Only `events` is needed.

Ids are text, and `date` is UNIX milliseconds. Events need `item_id` and the task's `session_id` or `user_id`; a column
`kept_NAME` is a kept one. Without `test_events`, the `queries` find their events in `events`.
"""

from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from stages.competitions.shared.clean import clean
from stages.competitions.shared.cuts import cut, number_moments
from stages.competitions.shared.holdout import hold_out
from stages.competitions.shared.interface import BaseCompetition
from stages.competitions.shared.layouts import TEST_SPLIT
from stages.competitions.shared.rules import Task
from stages.core.errors import InputError

_EVENTS = {
    "session_id": "VARCHAR",
    "user_id": "VARCHAR",
    "item_id": "VARCHAR",
    "date": "BIGINT DEFAULT 0",
    "step": "BIGINT",
    "event": "VARCHAR",
}
_ATTRIBUTES = {"id": "VARCHAR", "name": "VARCHAR", "value": "VARCHAR"}
_SPLIT = {"split": f"VARCHAR DEFAULT '{TEST_SPLIT}'"}
TABLES = {
    "events": _EVENTS,
    "test_events": _EVENTS | _SPLIT,
    "queries": {"query_id": "VARCHAR"} | _SPLIT,
    "candidates": {"item_id": "VARCHAR"},
    "item_attributes": _ATTRIBUTES,
    "user_attributes": _ATTRIBUTES,
    "item_texts": _ATTRIBUTES,
    "user_texts": _ATTRIBUTES,
    "item_numbers": _ATTRIBUTES | {"value": "DOUBLE"},
    "user_numbers": _ATTRIBUTES | {"value": "DOUBLE"},
}


def _made(database: DuckDBPyConnection) -> dict[str, str]:
    return dict(database.execute("SELECT table_name, table_type FROM information_schema.tables").fetchall())


def complete(database: DuckDBPyConnection, table: str, task: Task, kept: Iterable[str] = ()) -> None:
    """Check a table's columns and add the optional ones. It may have been a view, from which no row can be deleted."""
    columns, kind = TABLES[table] | dict.fromkeys(kept, "VARCHAR"), _made(database).get(table)
    if kind is None:
        database.execute(f"CREATE TABLE {table} ({', '.join(f'{name} {own}' for name, own in columns.items())})")
    elif kind == "VIEW":
        database.execute(
            f"CREATE TABLE copied AS FROM {table}; DROP VIEW {table}; ALTER TABLE copied RENAME TO {table}"
        )
    is_log, present = table.endswith("events"), database.table(table).columns
    for name, own in columns.items():
        if name in present:
            database.execute(f"ALTER TABLE {table} ALTER {name} TYPE {own.split()[0]}")
        elif name in ("item_id", task.key) or not (is_log or name == "split"):
            raise InputError(f"the competition's `read` makes the table {table} without a column '{name}'")
        else:
            database.execute(f"ALTER TABLE {table} ADD {name} {own}")
    if is_log:
        rows = "" if "row" in present else ", rowid AS row"
        database.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT *, {task.key} AS sequence_id{rows} FROM {table}")


def list_queries(database: DuckDBPyConnection) -> None:
    """One for each sequence of `test_events`."""
    database.execute(
        """CREATE OR REPLACE TABLE queries AS SELECT DISTINCT sequence_id AS query_id, split FROM test_events
        ORDER BY split DESC, length(query_id), query_id"""
    )


def load_tables(database: DuckDBPyConnection, competition: BaseCompetition) -> bool:
    """Read, clean and cut a data set. Returns whether the test queries' visible events are among the training ones."""
    rules, task = competition.rules, competition.rules.task
    competition.read(database)
    if "events" not in (made := _made(database)):
        raise InputError("the competition's `read` makes no table `events`")
    kept = [name for name in database.table("events").columns if name.startswith("kept_")]
    for table in TABLES:
        complete(database, table, task, kept * table.endswith("events"))
    clean(database)
    if "queries" not in made:
        list_queries(database)
    elif "test_events" not in made and task.query == "session":
        database.execute(
            """CREATE OR REPLACE TABLE test_events AS
            FROM events SEMI JOIN queries ON sequence_id = query_id"""
        )
    number_moments(database, "test_events", task)
    cut(database, task)
    if rules.holdout:
        hold_out(database, task, rules.holdout)
    return task.answer == "period" if rules.holdout else "test_events" not in made

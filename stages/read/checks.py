"""Checks that every kind of log must pass."""

from datetime import UTC, datetime

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.database import connect, refuse

MAX_SESSION_EVENTS = 100_000


def check_session_lengths(database: DuckDBPyConnection, table: str, file: str, noun: str = "session") -> None:
    refuse(
        database,
        f"SELECT {noun}_id, count(*) FROM {table} GROUP BY 1 HAVING count(*) > {MAX_SESSION_EVENTS}",
        f"{file}: {noun} {{}} has {{}} events, over the limit of {MAX_SESSION_EVENTS:,}; remove or split it",
    )


def check_periods(database: DuckDBPyConnection, training_times: str, test_times: str) -> None:
    """Most of the test must follow most of the training; a slight overlap is normal."""
    [(ending,)] = database.execute(f"SELECT quantile_disc(t, 0.9) FROM ({training_times}) times(t)").fetchall()
    [(middle,)] = database.execute(f"SELECT quantile_disc(t, 0.5) FROM ({test_times}) times(t)").fetchall()
    if ending is None:
        raise InputError("the training log has no rows; get a whole copy")
    if middle is not None and middle < ending:
        test, training = (f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d %H:%M}" for time in (middle, ending))
        raise InputError(
            f"the test period (around {test}) precedes the end of training ({training}); "
            "check that the files are not swapped and that their times agree"
        )


def check_matches(database: DuckDBPyConnection, own: str, known: str, what: str, log: str = "training log") -> None:
    """Refuse ids of which none is known, and count those that are not. Both queries give one column."""
    [(count, unknown, example)] = database.execute(
        f"""SELECT count(*), count(*) FILTER (unknown), min(id) FILTER (unknown)
        FROM (SELECT id, id NOT IN (FROM ({known}) known(other) WHERE other NOTNULL) AS unknown
        FROM (SELECT DISTINCT id FROM ({own}) own(id)))"""
    ).fetchall()
    if count and unknown == count:
        [(other,)] = database.execute(f"SELECT min(id) FROM ({known}) known(id)").fetchall()
        raise InputError(
            f"none of the {count:,} {what} is in the {log}: they look like {example!r}, "
            f"and its own like {other!r}; write the ids alike in both"
        )
    if unknown:
        print(f"{unknown:,} of the {count:,} {what} are not in the {log}, such as {example!r}")


def check_labels(labels: pa.Array, items: pa.Array) -> None:
    with connect() as database:
        database.register("items", pa.table({"item_id": items}))
        database.register("labels", pa.table({"item_id": labels}))
        check_matches(database, "FROM labels", "FROM items", "items in the test labels")

"""Checks that every kind of log must pass."""

from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.database import refuse

MAX_SESSION_EVENTS = 100_000


def check_session_lengths(database: DuckDBPyConnection, table: str, file: str) -> None:
    refuse(
        database,
        f"SELECT session_id, count(*) FROM {table} GROUP BY 1 HAVING count(*) > {MAX_SESSION_EVENTS}",
        f"{file}: session {{}} has {{}} events, over the limit of {MAX_SESSION_EVENTS:,}; remove or split it",
    )


def check_periods(database: DuckDBPyConnection, training_times: str, test_times: str) -> None:
    """Most of the test must follow most of the training; a slight overlap is normal."""
    [(late,)] = database.execute(f"SELECT quantile_disc(t, 0.9) FROM ({training_times}) times(t)").fetchall()
    [(middle,)] = database.execute(f"SELECT quantile_disc(t, 0.5) FROM ({test_times}) times(t)").fetchall()
    if late is None:
        raise InputError("the training log has no rows; get a whole copy")
    if middle is not None and middle < late:
        test, training = (f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d %H:%M}" for time in (middle, late))
        raise InputError(
            f"the test period (around {test}) precedes the end of training ({training}); "
            "check that the files are not swapped and that their times agree"
        )


def check_matches(database: DuckDBPyConnection, own: str, known: str, what: str) -> None:
    """Refuse item ids of which none is known, and count those that are not. Both queries give `item_id`."""
    [(count, unknown, example)] = database.execute(
        f"""SELECT count(*), count(*) FILTER (unknown), min(item_id) FILTER (unknown)
        FROM (SELECT item_id, item_id NOT IN ({known}) AS unknown FROM (SELECT DISTINCT item_id FROM ({own})))"""
    ).fetchall()
    if count and unknown == count:
        [(other,)] = database.execute(f"SELECT min(item_id) FROM ({known})").fetchall()
        raise InputError(
            f"none of the {count:,} {what} is in the training log: they look like {example!r}, "
            f"and its items like {other!r}; write the ids alike in both"
        )
    if unknown:
        print(f"{unknown:,} of the {count:,} {what} are not in the training log, such as {example!r}")

"""What must hold of any competition's tables before they are encoded, however they were read."""

from datetime import UTC, datetime

import numpy as np
from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.prepare.settings import DAY
from stages.read.checks import check_matches
from stages.read.database import leave_out, refuse, value_of
from stages.read.events import drop_duplicate_events, is_coarse
from stages.read.ids import is_placeholder

STRAY_SHARE = 0.01
STRAY_GAP_DAYS = 30
_TABLES = ["views", "purchases", "test_views", "attributes", "candidates"]
_SEEN_ITEMS = "SELECT item_id FROM views UNION ALL SELECT item_id FROM purchases"


def _leave_out_strays(database: DuckDBPyConnection) -> None:
    """A few events dated long after the rest would make all others count as old."""
    found = database.sql(
        f"""SELECT date // {DAY} AS day, count(*) AS events
        FROM (SELECT date FROM views UNION ALL SELECT date FROM purchases WHERE date NOTNULL) GROUP BY 1 ORDER BY 1"""
    ).fetchnumpy()
    gaps, later = np.diff(found["day"]), 1 - np.cumsum(found["events"])[:-1] / found["events"].sum()
    usual = gaps[later > STRAY_SHARE].max(initial=0)
    for day in found["day"][1:][gaps > max(STRAY_GAP_DAYS, 3 * usual)][:1]:
        date = f"{datetime.fromtimestamp(min(int(day), 2_900_000) * DAY / 1000, UTC):%Y-%m-%d}"
        for table in ("views", "purchases"):
            what = f"rows dated {date} or later, long after all the others"
            leave_out(database, table, f"date >= {int(day) * DAY}", f"training {table}", what)


def _check_answers(database: DuckDBPyConnection) -> None:
    refuse(
        database,
        "SELECT session_id FROM purchases GROUP BY 1 HAVING count(*) > 1",
        "training session {} has more than one purchase; the competition's `read` must keep one a session",
    )
    twins = "SELECT count(*) FROM purchases SEMI JOIN (FROM views WHERE step ISNULL) USING (session_id, item_id, date)"
    if (count := value_of(database, twins)) and not is_coarse(database, "views"):
        message = (
            f"{count:,} training purchases are also views of the very same time, which gives them away; "
            "remove those views or, for a log of your own, add it again with 'shortlist use'"
        )
        if 2 * count > value_of(database, "SELECT count(*) FROM purchases"):
            raise InputError(message)
        print(message)


def clean(database: DuckDBPyConnection) -> None:
    # Rows are deleted below, and a reader may have made views.
    for (view,) in database.execute("SELECT view_name FROM duckdb_views WHERE view_name IN ?", [_TABLES]).fetchall():
        database.execute(f"CREATE TABLE copied AS FROM {view}; DROP VIEW {view}; ALTER TABLE copied RENAME TO {view}")
    for table, where in (("views", "training views"), ("test_views", "test views")):
        database.execute(f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS step BIGINT")
        drop_duplicate_events(database, table, where)
    for table in ("views", "purchases", "attributes", "candidates"):
        keys = [key for key in database.table(table).columns if key in ("session_id", "item_id")]
        placeholder = " OR ".join(f"{key} ISNULL OR {is_placeholder(key)}" for key in keys)
        leave_out(database, table, placeholder, table, "rows with a placeholder, such as NA, for an id")
    _leave_out_strays(database)
    _check_answers(database)


def check_item_ids(database: DuckDBPyConnection) -> None:
    """Refuse a table that names none of the training sessions' items, as when only one file pads its ids."""
    for table, what in (
        ("attributes", "items with attributes"),
        ("candidates", "candidates"),
        ("test_views", "items of the test sessions"),
    ):
        check_matches(database, f"SELECT item_id FROM {table}", _SEEN_ITEMS, what)

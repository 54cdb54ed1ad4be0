"""The 2022 file set: views, purchases and, where given, attributes and candidates."""

from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.competitions.shared.interface import BaseCompetition
from stages.competitions.shared.layouts import SPLITS
from stages.competitions.shared.rules import Task
from stages.core.errors import InputError
from stages.read.checks import check_periods
from stages.read.database import refuse, value_of
from stages.read.events import EVENT, EventColumns, drop_duplicates, is_coarse, read_events
from stages.read.headers import has_columns
from stages.read.tables import load
from stages.read.times import TYPICAL_DWELL_SECONDS

PURCHASES = Task(query="session", answer="target", event="purchase")
SESSION_FILES = ("train_sessions.csv", "train_purchases.csv", *(f"test_{split}_sessions.csv" for split in SPLITS))
_LAST_STEP = 1 << 62


def columns_of(database: DuckDBPyConnection, path: Path) -> EventColumns:
    """A file of views may have a `user_id`, and a `step` that orders a session's views of one time."""
    order, user = (name if has_columns(database, path, [*EVENT, name]) else None for name in ("step", "user_id"))
    return EventColumns(session="session_id", item="item_id", time="date", order=order, user=user)


def _read_views(database: DuckDBPyConnection, table: str, path: Path) -> None:
    read_events(database, table, [path], columns_of(database, path), path.name, lenient=False)
    database.execute(f"ALTER TABLE {table} ADD COLUMN IF NOT EXISTS user_id VARCHAR")


def _read_test_views(database: DuckDBPyConnection, folder: Path) -> None:
    for split in SPLITS:
        _read_views(database, split, folder / f"test_{split}_sessions.csv")
    parts = (f"SELECT '{split}' AS split, session_id, user_id, item_id, date, step FROM {split}" for split in SPLITS)
    database.execute(f"CREATE OR REPLACE TABLE test_events AS {' UNION ALL '.join(parts)}")
    refuse(
        database,
        "SELECT session_id FROM test_events GROUP BY ALL HAVING count(DISTINCT split) > 1",
        "session {} is in both test_leaderboard_sessions.csv and test_final_sessions.csv; get the original files",
    )


def _read_purchases(database: DuckDBPyConnection, path: Path) -> None:
    load(database, "purchases", path, EVENT, may_be_absent=["date"])
    if value_of(database, "SELECT count(date) FROM purchases"):
        drop_duplicates(database, "purchases", EVENT, path.name)
    refuse(
        database,
        "SELECT session_id FROM purchases GROUP BY ALL HAVING count(*) > 1",
        f"{path.name}: session {{}} has more than one purchase; keep one a session",
    )


def _check_pairs(database: DuckDBPyConnection, file: str, views_file: str, *, all_buy: bool) -> None:
    refuse(
        database,
        "SELECT session_id FROM purchases ANTI JOIN views USING (session_id)",
        f"{file}: session {{}} is not in {views_file}; use whole files from the same download",
    )
    if all_buy:
        refuse(
            database,
            "SELECT session_id FROM views ANTI JOIN purchases USING (session_id)",
            f"{file}: session {{}} of {views_file} has no purchase; use whole files from the same download",
        )


def _check_twins(database: DuckDBPyConnection) -> None:
    twins = "SELECT count(*) FROM purchases SEMI JOIN (FROM views WHERE step ISNULL) USING (session_id, item_id, date)"
    if (count := value_of(database, twins)) and not is_coarse(database, "views"):
        message = (
            f"{count:,} training purchases are also views of the very same time, which gives them away; "
            "remove those views or, for a log of your own, add it again with 'shortlist use'"
        )
        if 2 * count > value_of(database, "SELECT count(*) FROM purchases"):
            raise InputError(message)
        print(message)


class SessionFiles(BaseCompetition):
    """A competition in these files sets only `FILES` and `RULES`."""

    LABEL_FILES = tuple(f"test_{split}_purchases.csv" for split in SPLITS)
    ALL_BUY: ClassVar[bool] = True
    TEST_STARTS_LATER: ClassVar[bool] = True

    def read(self, database: DuckDBPyConnection) -> None:
        _read_views(database, "views", self.folder / "train_sessions.csv")
        _read_purchases(database, self.folder / "train_purchases.csv")
        _check_pairs(database, "train_purchases.csv", "train_sessions.csv", all_buy=self.ALL_BUY)
        _check_twins(database)
        _read_test_views(database, self.folder)
        if self.TEST_STARTS_LATER:
            check_periods(database, "SELECT date FROM views", "SELECT date FROM test_events")
        # A purchase follows every view of its session, whatever its date says.
        database.execute(
            f"""CREATE TABLE events AS SELECT session_id, user_id, item_id, date, step, NULL::VARCHAR AS event
            FROM views UNION ALL SELECT session_id, user_id, item_id,
            greatest(viewed, coalesce(date, viewed + {TYPICAL_DWELL_SECONDS * 1000})), {_LAST_STEP}, '{PURCHASES.event}'
            FROM purchases JOIN (SELECT session_id, max(date) AS viewed, min(user_id) AS user_id FROM views GROUP BY 1)
            USING (session_id); DROP TABLE views; DROP TABLE purchases"""
        )
        attributes = {"id": "item_id", "name": "feature_category_id", "value": "feature_value_id"}
        for table, name, headers in (
            ("item_attributes", "item_features.csv", attributes),
            ("candidates", "candidate_items.csv", {"item_id": "item_id"}),
        ):
            if (self.folder / name).exists():
                load(database, table, self.folder / name, dict.fromkeys(headers, "id"), headers=headers)
                refuse(database, f"SELECT 1 FROM {table} HAVING count(*) = 0", f"{name}: has no rows; get a whole copy")

    def read_expected(self, database: DuckDBPyConnection) -> None:
        database.execute("CREATE OR REPLACE TABLE expected (split VARCHAR, query_id VARCHAR)")
        for split in SPLITS:
            # The labels name the same sessions, and are all that scoring needs.
            files = (self.folder / f"test_{split}_{kind}.csv" for kind in ("sessions", "purchases"))
            if file := next(filter(Path.exists, files), None):
                load(database, "own", file, {"session_id": "id"})
                database.execute(f"INSERT INTO expected SELECT DISTINCT '{split}', session_id FROM own")

    def labels(self, database: DuckDBPyConnection) -> dict[str, pa.Table]:
        found = {}
        for split, name in zip(SPLITS, self.LABEL_FILES, strict=True):
            if (self.folder / name).exists():
                _read_purchases(database, self.folder / name)
                if (views := self.folder / f"test_{split}_sessions.csv").exists():
                    load(database, "views", views, {"session_id": "id"})
                    _check_pairs(database, name, views.name, all_buy=True)
                found[split] = database.sql("SELECT session_id AS query_id, item_id FROM purchases").to_arrow_table()
        return found

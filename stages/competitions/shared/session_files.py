"""The 2022 file set: views, purchases and, where given, attributes and candidates."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.checks import check_periods, check_session_lengths
from stages.read.tables import Kind, load, refuse

SPLITS = ("leaderboard", "final")
LABEL_FILES = tuple(f"test_{split}_purchases.csv" for split in SPLITS)
SESSION_FILES = ("train_sessions.csv", "train_purchases.csv", *(f"test_{split}_sessions.csv" for split in SPLITS))
_ANSWER: dict[str, Kind] = {"session_id": "id", "item_id": "id"}
_ATTRIBUTE: dict[str, Kind] = {"item_id": "id", "feature_category_id": "id", "feature_value_id": "id"}


def check_order(database: DuckDBPyConnection, table: str, where: str) -> None:
    """Refuse times rounded so far that they no longer order a session's events."""
    if database.execute(f"SELECT bool_and(date % 60000 = 0) FROM {table}").fetchall()[0][0]:
        refuse(
            database,
            f"SELECT session_id FROM {table} GROUP BY session_id, date HAVING count(DISTINCT item_id) > 1",
            where + ": times have no seconds, so the order in session {} is lost; export them with seconds",
        )


def read_views(database: DuckDBPyConnection, table: str, path: Path, headers: dict[str, str] | None = None) -> None:
    load(database, table, path, {**_ANSWER, "date": "time"}, headers=headers)
    check_session_lengths(database, table, path.name)
    check_order(database, table, f"{path.name}, column date")


def read_test_views(database: DuckDBPyConnection, folder: Path) -> None:
    """Make the table `test_views(split, session_id, item_id, date)`."""
    for split in SPLITS:
        read_views(database, split, folder / f"test_{split}_sessions.csv")
    parts = " UNION ALL ".join(f"SELECT '{split}' AS split, session_id, item_id, date FROM {split}" for split in SPLITS)
    database.execute(f"CREATE OR REPLACE TABLE test_views AS {parts}")
    refuse(
        database,
        "SELECT session_id FROM test_views GROUP BY ALL HAVING count(DISTINCT split) > 1",
        "session {} is in both test_leaderboard_sessions.csv and test_final_sessions.csv; get the original files",
    )


def _read_purchases(database: DuckDBPyConnection, path: Path, views: str, views_file: str, *, all_buy: bool) -> None:
    load(database, "purchases", path, {**_ANSWER, "date": "time"}, may_be_absent=["date"])
    refuse(
        database,
        "SELECT session_id FROM purchases GROUP BY ALL HAVING count(*) > 1",
        f"{path.name}: session {{}} has more than one purchase; keep one a session",
    )
    refuse(
        database,
        f"SELECT session_id FROM purchases ANTI JOIN {views} USING (session_id)",
        f"{path.name}: session {{}} is not in {views_file}; use whole files from the same download",
    )
    if all_buy:
        refuse(
            database,
            f"SELECT session_id FROM {views} ANTI JOIN purchases USING (session_id)",
            f"{path.name}: session {{}} of {views_file} has no purchase; use whole files from the same download",
        )


def read(database: DuckDBPyConnection, folder: Path, *, all_buy: bool) -> None:
    """Make the tables `views`, `purchases`, `test_views`, `attributes` and `candidates`."""
    read_views(database, "views", folder / "train_sessions.csv")
    _read_purchases(database, folder / "train_purchases.csv", "views", "train_sessions.csv", all_buy=all_buy)
    read_test_views(database, folder)
    check_periods(database, "SELECT date FROM views", "SELECT date FROM test_views")
    for table, name, columns in (
        ("attributes", "item_features.csv", _ATTRIBUTE),
        ("candidates", "candidate_items.csv", {"item_id": _ANSWER["item_id"]}),
    ):
        if (folder / name).exists():
            load(database, table, folder / name, columns)
            if not database.execute(f"FROM {table} LIMIT 1").fetchall():
                raise InputError(f"{name}: has no rows; get a whole copy")
        else:
            database.execute(f"CREATE TABLE {table} ({', '.join(f'{column} VARCHAR' for column in columns)})")


def answers(database: DuckDBPyConnection, folder: Path) -> dict[str, pa.Table]:
    """`(query_id, item_id)` for each split whose labels are present."""
    found = {}
    for split, name in zip(SPLITS, LABEL_FILES, strict=True):
        if (folder / name).exists():
            views_file = f"test_{split}_sessions.csv"
            read_views(database, "labelled", folder / views_file)
            _read_purchases(database, folder / name, "labelled", views_file, all_buy=True)
            found[split] = database.sql(
                "SELECT session_id AS query_id, item_id FROM purchases ORDER BY 1"
            ).to_arrow_table()
    return found

"""The 2022 file set: views, purchases and, where given, attributes and candidates."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.checks import check_periods
from stages.read.database import refuse, value_of
from stages.read.events import EVENT, Layout, drop_duplicates, read_events
from stages.read.headers import has_columns
from stages.read.tables import Kind, load

SPLITS = ("leaderboard", "final")
LABEL_FILES = tuple(f"test_{split}_purchases.csv" for split in SPLITS)
SESSION_FILES = ("train_sessions.csv", "train_purchases.csv", *(f"test_{split}_sessions.csv" for split in SPLITS))
_ATTRIBUTE: dict[str, Kind] = {"item_id": "id", "feature_category_id": "id", "feature_value_id": "id"}


def layout_of(database: DuckDBPyConnection, path: Path) -> Layout:
    """A file of views may have a column `step`, which orders a session's views of one time."""
    return Layout({}, "step" if has_columns(database, path, [*EVENT, "step"]) else None)


def read_views(database: DuckDBPyConnection, table: str, path: Path) -> None:
    read_events(database, table, [path], layout_of(database, path), path.name, lenient=False)


def read_test_views(database: DuckDBPyConnection, folder: Path) -> None:
    """Make the table `test_views(split, session_id, item_id, date, step)`."""
    for split in SPLITS:
        read_views(database, split, folder / f"test_{split}_sessions.csv")
    parts = (f"SELECT '{split}' AS split, session_id, item_id, date, step FROM {split}" for split in SPLITS)
    database.execute(f"CREATE OR REPLACE TABLE test_views AS {' UNION ALL '.join(parts)}")
    refuse(
        database,
        "SELECT session_id FROM test_views GROUP BY ALL HAVING count(DISTINCT split) > 1",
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


def _check_pairs(database: DuckDBPyConnection, file: str, views: str, views_file: str, *, all_buy: bool) -> None:
    refuse(
        database,
        f"SELECT session_id FROM purchases ANTI JOIN {views} USING (session_id)",
        f"{file}: session {{}} is not in {views_file}; use whole files from the same download",
    )
    if all_buy:
        refuse(
            database,
            f"SELECT session_id FROM {views} ANTI JOIN purchases USING (session_id)",
            f"{file}: session {{}} of {views_file} has no purchase; use whole files from the same download",
        )


def read(database: DuckDBPyConnection, folder: Path, *, all_buy: bool, test_starts_later: bool = True) -> None:
    """Make the tables `views`, `purchases`, `test_views`, `attributes` and `candidates`."""
    read_views(database, "views", folder / "train_sessions.csv")
    _read_purchases(database, folder / "train_purchases.csv")
    _check_pairs(database, "train_purchases.csv", "views", "train_sessions.csv", all_buy=all_buy)
    read_test_views(database, folder)
    if test_starts_later:
        check_periods(database, "SELECT date FROM views", "SELECT date FROM test_views")
    for table, name, columns in (
        ("attributes", "item_features.csv", _ATTRIBUTE),
        ("candidates", "candidate_items.csv", {"item_id": EVENT["item_id"]}),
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
            _read_purchases(database, folder / name)
            if (views := folder / f"test_{split}_sessions.csv").exists():
                load(database, "labelled", views, {"session_id": "id"})
                _check_pairs(database, name, "labelled", views.name, all_buy=True)
            found[split] = database.sql(
                "SELECT session_id AS query_id, item_id FROM purchases ORDER BY 1"
            ).to_arrow_table()
    return found

"""The 2022 submission format: a row per session, item and rank."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.competitions.shared.session_files import SPLITS, read_test_views
from stages.core.errors import InputError
from stages.core.lists import Lists
from stages.read.tables import load, refuse

SUBMISSIONS = {f"{split}.csv": (split,) for split in SPLITS}


def submission_table(lists: Lists) -> pa.Table:
    """The rows of a submission, from lists sorted best first."""
    table = lists.table()
    return pa.table({"session_id": table["query_id"], "item_id": table["item_id"], "rank": lists.groups.positions + 1})


def read_submission(database: DuckDBPyConnection, folder: Path, path: Path) -> tuple[str, ...]:
    """Make the tables `submitted(query_id, item_id, rank)` and `expected(query_id)`; return the splits covered."""
    load(database, "submitted", path, {"session_id": "id", "item_id": "id", "rank": "whole"})
    database.execute("ALTER TABLE submitted RENAME session_id TO query_id")
    read_test_views(database, folder)
    splits = database.execute(
        "SELECT split FROM test_views SEMI JOIN submitted ON session_id = query_id GROUP BY 1 ORDER BY count(*) DESC"
    ).fetchall()
    if not splits:
        raise InputError(f"{path.name}: none of its sessions is a test session of {folder}; name its data set")
    database.execute(
        "CREATE OR REPLACE TABLE expected AS SELECT DISTINCT session_id AS query_id FROM test_views WHERE split = ?",
        splits[0],
    )
    return splits[0]


def check_length(database: DuckDBPyConnection, path: Path, length: int) -> None:
    refuse(
        database,
        f"SELECT query_id, count(*) FROM submitted GROUP BY 1 HAVING count(*) != {length}",
        f"{path.name}: session {{}} has {{}} items; each needs {length}",
    )

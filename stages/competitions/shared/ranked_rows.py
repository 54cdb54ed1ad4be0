"""The 2022 submission format: a row per session, item and rank."""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.competitions.shared.session_files import LABEL_FILES, SPLITS
from stages.core.errors import InputError
from stages.core.lists import Lists
from stages.read.database import refuse, value_of
from stages.read.tables import load

SUBMISSIONS = {f"{split}.csv": (split,) for split in SPLITS}


def submission_table(lists: Lists) -> pa.Table:
    """The rows of a submission, from lists sorted best first."""
    table = lists.table()
    return pa.table({"session_id": table["query_id"], "item_id": table["item_id"], "rank": lists.groups.positions + 1})


def read_submission(database: DuckDBPyConnection, folder: Path, path: Path) -> tuple[str, ...]:
    """Make the tables `submitted(query_id, item_id, rank)` and `expected(query_id)`; return the splits covered."""
    load(database, "submitted", path, {"session_id": "id", "item_id": "id", "rank": "whole"})
    database.execute("ALTER TABLE submitted RENAME session_id TO query_id")
    database.execute("CREATE OR REPLACE TABLE tested (split VARCHAR, query_id VARCHAR)")
    for split, labels in zip(SPLITS, LABEL_FILES, strict=True):
        # The labels name the same sessions, and are all that scoring needs.
        for file in [folder / name for name in (f"test_{split}_sessions.csv", labels) if (folder / name).exists()][:1]:
            load(database, "own", file, {"session_id": "id"})
            database.execute(f"INSERT INTO tested SELECT DISTINCT '{split}', session_id FROM own")
    splits = database.execute(
        "SELECT split FROM tested SEMI JOIN submitted USING (query_id) GROUP BY 1 ORDER BY count(*) DESC"
    ).fetchall()
    # With a holdout of next to nothing, a split has no sessions and its file no rows.
    own = f"SELECT count(*) FROM tested WHERE split IN {list(SUBMISSIONS.get(path.name, SPLITS))}"
    if not splits and value_of(database, f"SELECT count(*) + ({own}) FROM submitted"):
        raise InputError(f"{path.name}: none of its sessions is a test session of {folder}; name its data set")
    covered = splits[0] if splits else ()
    database.execute(
        "CREATE OR REPLACE TABLE expected AS SELECT query_id FROM tested WHERE split IN ?", [list(covered)]
    )
    return covered


def check_length(database: DuckDBPyConnection, path: Path, length: int) -> None:
    refuse(
        database,
        f"SELECT query_id, count(*) FROM submitted GROUP BY 1 HAVING count(*) != {length}",
        f"{path.name}: session {{}} has {{}} items; each needs {length}",
    )

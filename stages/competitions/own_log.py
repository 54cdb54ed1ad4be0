"""A session log of your own, which `shortlist use` stores in the 2022 file set."""

from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from stages.competitions.shared import ranked_rows, session_files
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.read.tables import refuse

TITLE = "session log"
TASK = "next_item"
DESCRIPTION = "log.json"
FORMAT = 1
FILES = (*session_files.SESSION_FILES, DESCRIPTION)
LABEL_FILES = session_files.LABEL_FILES
OPTIONAL_FILES = ("item_features.csv",)
SUBMISSIONS = ranked_rows.SUBMISSIONS
ALLOWS_REPEATS = True
CUTS_TEST_SESSIONS = False

answers = session_files.answers
read_submission = ranked_rows.read_submission
submission_table = ranked_rows.submission_table


def read(database: DuckDBPyConnection, folder: Path) -> None:
    if read_json(folder / DESCRIPTION)["format"] > FORMAT:
        raise InputError(f"{folder}: stored by a newer Shortlist; upgrade to read it")
    session_files.read(database, folder, all_buy=False)


def describe(folder: Path) -> dict[str, Any]:
    """The log's own column names, which `recommend` accepts too."""
    return {"headers": read_json(folder / DESCRIPTION)["headers"]}


def list_length(configured: int) -> int:
    return configured


def check_submission(database: DuckDBPyConnection, folder: Path, path: Path, length: int) -> None:
    ranked_rows.check_length(database, path, length)
    read(database, folder)
    refuse(
        database,
        """SELECT query_id, item_id FROM submitted ANTI JOIN (SELECT item_id FROM views UNION SELECT item_id
        FROM purchases
        UNION SELECT item_id FROM attributes UNION SELECT item_id FROM test_views) USING (item_id)""",
        path.name + ": session {} lists item {}, which the log does not hold",
    )

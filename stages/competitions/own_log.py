"""A session log of your own, which `shortlist use` stores in the 2022 file set."""

from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from stages.competitions.shared import ranked_rows, session_files
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.read.database import refuse
from stages.read.tables import load

TITLE = "session log"
TASK = "next_item"
DESCRIPTION = "log.json"
FORMAT = 2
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
    # The split is by the time of the answer, so a test session's views may be as old as any.
    session_files.read(database, folder, all_buy=False, test_starts_later=False)


def describe(folder: Path) -> dict[str, Any]:
    """The log's own layout, which `recommend` accepts too, and `repeats` if that was set."""
    return {key: value for key, value in read_json(folder / DESCRIPTION).items() if key != "format"}


def list_length(configured: int) -> int:
    return configured


def check_submission(database: DuckDBPyConnection, folder: Path, path: Path, length: int) -> None:
    ranked_rows.check_length(database, path, length)
    for name in (*session_files.SESSION_FILES, *OPTIONAL_FILES):
        if (folder / name).exists() or name in FILES:
            load(database, "held", folder / name, {"item_id": "id"})
            database.execute("CREATE OR REPLACE TABLE submitted AS FROM submitted ANTI JOIN held USING (item_id)")
    refuse(
        database,
        "SELECT query_id, item_id FROM submitted",
        path.name + ": session {} lists item {}, which the log does not hold",
    )

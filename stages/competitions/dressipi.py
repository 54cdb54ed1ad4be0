"""RecSys Challenge 2022: predict the item bought at the end of a fashion session."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.competitions.shared import ranked_rows, session_files
from stages.read.database import refuse
from stages.read.tables import load

TITLE = "Dressipi"
TASK = "next_item"
FILES = (*session_files.SESSION_FILES, "item_features.csv", "candidate_items.csv")
LABEL_FILES = session_files.LABEL_FILES
SUBMISSIONS = ranked_rows.SUBMISSIONS
ALLOWS_REPEATS = False
CUTS_TEST_SESSIONS = True
CANDIDATES_ARE_ANSWERS = True
LIST_LENGTH = 100
OFFICIAL_SIZE = {"training_sessions": 1_000_000, "test_queries": 100_000}
PUBLISHED = {"Winner": 0.2160, "Second": 0.2148, "Third": 0.2086, "Tenth": 0.2013, "Kraus 2023": 0.1947}

answers = session_files.answers
read_submission = ranked_rows.read_submission
submission_table = ranked_rows.submission_table


def read(database: DuckDBPyConnection, folder: Path) -> None:
    session_files.read(database, folder, all_buy=True)


def list_length(configured: int) -> int:
    """The rules fix it, whatever params.yaml says."""
    return LIST_LENGTH


def check_submission(database: DuckDBPyConnection, folder: Path, path: Path, length: int) -> None:
    """The rules beyond those of every submission."""
    ranked_rows.check_length(database, path, length)
    load(database, "candidates", folder / "candidate_items.csv", {"item_id": "id"})
    refuse(
        database,
        "SELECT query_id, item_id FROM submitted ANTI JOIN candidates USING (item_id)",
        path.name + ": session {} lists item {}, which is not in candidate_items.csv",
    )

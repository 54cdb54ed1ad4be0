"""RecSys Challenge 2022: predict the item bought at the end of a fashion session."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.competitions.shared.rules import Rules
from stages.competitions.shared.session_files import PURCHASES, SESSION_FILES, SessionFiles
from stages.read.database import refuse
from stages.read.tables import load


class Competition(SessionFiles):
    FILES = (*SESSION_FILES, "item_features.csv", "candidate_items.csv")
    RULES = Rules(
        title="Dressipi",
        task=PURCHASES,
        list_length=100,
        repeats=False,
        cuts_test_sessions=True,
        candidates_are_answers=True,
        official_size={"training_sessions": 1_000_000, "test_queries": 100_000},
        published={"Winner": 0.2160, "Second": 0.2148, "Third": 0.2086, "Tenth": 0.2013, "Kraus 2023": 0.1947},
    )

    def check_submission(self, database: DuckDBPyConnection, path: Path, length: int | None) -> None:
        super().check_submission(database, path, length)
        load(database, "candidates", self.folder / "candidate_items.csv", {"item_id": "id"})
        refuse(
            database,
            "SELECT query_id, item_id FROM submitted ANTI JOIN candidates USING (item_id)",
            path.name + ": session {} lists item {}, which is not in candidate_items.csv",
        )

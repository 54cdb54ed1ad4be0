"""A log of your own, which `shortlist use` cuts, splits and stores in the 2022 file set."""

from functools import cached_property
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from stages.competitions.shared.rules import Rules, Task
from stages.competitions.shared.session_files import PURCHASES, SESSION_FILES, SessionFiles
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.read.database import refuse
from stages.read.events import EventColumns
from stages.read.tables import load

DESCRIPTION = "log.json"
ITEM_TABLES = ("item_numbers", "item_texts")
FORMAT = 2


class Competition(SessionFiles):
    FILES = (*SESSION_FILES, DESCRIPTION)
    OPTIONAL_FILES = ("item_features.csv", *(f"{table}.csv" for table in ITEM_TABLES))
    RULES = Rules(title="session log", task=PURCHASES)
    # The split is by the time of the answer, so a test session's views may be as old as any.
    ALL_BUY = TEST_STARTS_LATER = False

    @classmethod
    def rules_of(cls, stored: dict[str, Any]) -> Rules:
        """From `log.json`. In format 1 it has only `headers`."""
        if headers := stored.get("headers"):
            stored = {"events": {"session": headers["session_id"], "item": headers["item_id"], "time": headers["date"]}}
        events = EventColumns(**stored["events"])
        task = PURCHASES if events.session else Task(query="user", answer="last", event=PURCHASES.event)
        return cls.RULES.model_copy(update={"events": events, "task": task, "repeats": stored.get("repeats")})

    @cached_property
    def rules(self) -> Rules:
        if (stored := read_json(self.folder / DESCRIPTION))["format"] > FORMAT:
            raise InputError(f"{self.folder}: stored by a newer Shortlist; upgrade to read it")
        return self.rules_of(stored)

    def read(self, database: DuckDBPyConnection) -> None:
        super().read(database)
        for table in ITEM_TABLES:
            if (path := self.folder / f"{table}.csv").exists():
                load(database, table, path, {"id": "id", "name": "text", "value": "text"})

    def check_submission(self, database: DuckDBPyConnection, path: Path, length: int | None) -> None:
        super().check_submission(database, path, length)
        database.execute("CREATE OR REPLACE TABLE strangers AS FROM submitted")
        for name in (*SESSION_FILES, "item_features.csv"):
            if (self.folder / name).exists() or name in SESSION_FILES:
                load(database, "held", self.folder / name, {"item_id": "id"})
                database.execute("DELETE FROM strangers WHERE item_id IN (SELECT item_id FROM held)")
        refuse(
            database,
            "SELECT query_id, item_id FROM strangers",
            path.name + ": session {} lists item {}, which the log does not hold",
        )

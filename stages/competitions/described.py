"""Any competition that a `competition.yaml` describes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.competitions.shared.cuts import check_target
from stages.competitions.shared.description import FILE, Description, find_files
from stages.competitions.shared.interface import BaseCompetition
from stages.competitions.shared.layouts import SPLITS, TEST_SPLIT, SubmissionLayout
from stages.competitions.shared.rules import Rules
from stages.competitions.shared.tables import load_tables
from stages.core.files import remove
from stages.core.settings import parse
from stages.read.attributes import read_attributes
from stages.read.database import connect, refuse, value_of
from stages.read.events import EventColumns, read_events
from stages.read.sources import parts_of
from stages.read.tables import load

DEFAULT_HOLDOUT = 0.1
_USAGES = dict(zip(("public", "private"), SPLITS, strict=True))


class Competition(BaseCompetition):
    FILES = (FILE,)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.description = own = Description.read(folder / FILE)
        self.columns = EventColumns(**own.events.model_dump(exclude={"file"}))
        self.query_column: str = getattr(own.events, own.task.query)

    @contextmanager
    def _parts(self, key: str) -> Iterator[list[Path]]:
        """A key's files as plain UTF-8."""
        sources = find_files(self.folder, key, self.description.files()[key])
        # Beside the workspace, since the system's own scratch folder may be held in memory. Made only if needed.
        scratch = Path(f".parts-{uuid4().hex}.partial")
        try:
            yield parts_of(sources, scratch, self.description.encoding)
        finally:
            remove(scratch)

    def _layout_of(self, database: DuckDBPyConnection, key: str, like: Collection[str] = ()) -> SubmissionLayout:
        with self._parts(key) as parts, redirect_stdout(None):
            return SubmissionLayout.of_file(database, parts[0], self.query_column, self.columns.item, like)

    @cached_property
    def rules(self) -> Rules:
        own = self.description
        layout = SubmissionLayout(query=[self.query_column], items=self.columns.item, rank="rank")
        if own.sample:
            with connect() as database:
                layout = self._layout_of(database, "sample")
        holdout = DEFAULT_HOLDOUT if own.holdout is None else own.holdout
        values = {key: getattr(own, key) for key in ("title", "task", "metrics", "repeats", "learn_from_test")}
        values |= {
            "submission": layout,
            "events": self.columns,
            "holdout": 0.0 if own.sample or own.test_events else holdout,
        }
        return parse(Rules, values, "", Path(FILE))

    def _read_events(self, database: DuckDBPyConnection, key: str) -> None:
        name = self.description.files()[key]
        with self._parts(key) as parts:
            read_events(database, key, parts, self.columns, name, by=self.description.task.query, ties=True)
        refuse(database, f"SELECT 1 FROM {key} HAVING count(*) = 0", f"{name}: has no events; get a whole copy")

    def _read_sample(self, database: DuckDBPyConnection, table: str) -> None:
        headers = dict.fromkeys(["query_id", "written"], self.rules.submission.query[0])
        with self._parts("sample") as parts:
            if self.rules.submission.spaced:
                self.rules.submission.read(database, table, parts)
            load(database, table, parts, {"query_id": "id", "written": "text"}, headers=headers)
        refuse(
            database, f"SELECT 1 FROM {table} HAVING count(*) = 0", f"{parts[0].name}: has no rows; get a whole copy"
        )
        database.execute(
            f"""CREATE OR REPLACE TABLE {table} AS SELECT '{TEST_SPLIT}' AS split, query_id, min(written) AS written
            FROM {table} GROUP BY ALL ORDER BY min(row)"""
        )

    def read(self, database: DuckDBPyConnection) -> None:
        own = self.description
        if own.sample:
            self._read_sample(database, "queries")
        for noun, table in (("item", own.items), ("user", own.users)):
            if table:
                with self._parts(f"{noun}s") as parts:
                    key = getattr(table, noun) or getattr(self.columns, noun)
                    read_attributes(database, noun, parts, key, table, self.columns.missing)
        if own.candidates:
            with self._parts("candidates") as parts:
                headers = {"item_id": own.candidates.item or self.columns.item}
                load(database, "candidates", parts, {"item_id": "id"}, headers=headers)
        if own.test_events:
            self._read_events(database, "test_events")
        self._read_events(database, "events")
        if own.task.event:
            check_target(database, "events", own.task.event, f"{own.events.file}, column {self.columns.event}")

    def read_expected(self, database: DuckDBPyConnection) -> None:
        if self.description.sample:
            self._read_sample(database, "expected")
            return
        with connect() as own, redirect_stdout(None):
            load_tables(own, self)
            database.from_arrow(own.table("queries").to_arrow_table()).to_table("expected")

    def _read_labels(self, database: DuckDBPyConnection) -> None:
        submission = self.rules.submission
        layout = self._layout_of(database, "labels", [*submission.query, submission.items])
        if self.description.sample and not submission.spaced and layout.items == submission.items:
            layout = layout.model_copy(update={"spaced": False})
        with self._parts("labels") as parts:
            layout.read(database, "labels", parts, labels=True)
        name = parts[0].name
        unknown = f"SELECT usage FROM labels WHERE lower(usage) NOT IN {(*_USAGES, 'ignored')}"
        refuse(database, unknown, name + ", column Usage: '{}' is none of Public, Private and Ignored")
        if value_of(database, "SELECT count(usage) FROM labels"):
            refuse(database, "SELECT query_id FROM labels WHERE usage ISNULL", name + ": the query {} has no Usage")
        both = "SELECT query_id FROM labels GROUP BY 1 HAVING count(DISTINCT lower(usage)) > 1"
        refuse(database, both, name + ": the query {} has more than one Usage")
        self.read_expected(database)
        foreign = "SELECT query_id FROM labels ANTI JOIN expected USING (query_id)"
        refuse(database, foreign, name + ": {} is no test query; use files from the same download")
        refuse(database, "SELECT 1 FROM labels HAVING count(item_id) = 0", f"{name}: has no answers; get a whole copy")
        database.execute(
            f"""CREATE TABLE held_answers AS SELECT query_id, item_id,
            (MAP {_USAGES})[coalesce(lower(usage), 'private')] AS split FROM labels WHERE item_id NOTNULL"""
        )

    def labels(self, database: DuckDBPyConnection) -> dict[str, pa.Table]:
        if self.rules.holdout:
            with redirect_stdout(None):
                load_tables(database, self)
        elif self.description.labels and find_files(self.folder, "labels", self.description.labels):
            self._read_labels(database)
        else:
            return {}
        rows = "SELECT query_id, item_id FROM held_answers WHERE split = '{}'"
        return {split: table for split in SPLITS if len(table := database.sql(rows.format(split)).to_arrow_table())}

    def check_submission(self, database: DuckDBPyConnection, path: Path, length: int | None) -> None:
        where, own = f"{path.name}: {self.description.task.query} {{}}", self.description
        longer = f"SELECT query_id, count(*) FROM submitted GROUP BY 1 HAVING count(*) > {length}"
        refuse(database, longer, f"{where} has {{}} items; each may have {length}")
        database.execute("CREATE OR REPLACE TABLE strangers AS FROM submitted")
        for key in ["candidates"] if own.candidates else ["events", "items", "test_events"]:
            if (table := getattr(own, key)) and value_of(database, "SELECT count(*) FROM strangers"):
                headers = {"item_id": getattr(table, "item", None) or self.columns.item}
                options: dict[str, Any] = {"headers": headers, "may_be_blank": headers, "log": "events" in key}
                with self._parts(key) as parts, redirect_stdout(None):
                    load(database, "held", parts, {"item_id": "id"}, **options)
                database.execute("DELETE FROM strangers WHERE item_id IN (SELECT item_id FROM held)")
        holder = "the candidate list" if own.candidates else "the data set"
        refuse(database, "SELECT query_id, item_id FROM strangers", f"{where} lists item {{}}, which {holder} lacks")

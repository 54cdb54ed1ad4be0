"""Sessions to recommend for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.core.lists import Lists, text
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.sessions import Sessions
from stages.read.events import by_lot


def ordered_views(database: DuckDBPyConnection, source: str) -> pa.Table:
    """A table or subquery of `(split, session_id, item_id, date, step)` in the layout that `Queries` reads."""
    return database.sql(
        f"""SELECT split, session_id AS query_id, item_id, date AS time, NULL::VARCHAR AS answer FROM {source}
        ORDER BY split DESC, length(session_id), session_id, date, step, {by_lot("session_id", "item_id")}"""
    ).to_arrow_table()


@dataclass(frozen=True)
class Queries:
    """`answers` are null for test sessions. `item_ids` decodes the sessions' item codes."""

    ids: pa.Array
    splits: np.ndarray
    answers: pa.Array
    sessions: Sessions
    item_ids: pa.Array

    @classmethod
    def of_table(cls, views: pa.Table, catalogue: Catalogue) -> "Queries":
        lists = Lists.of_table(views)
        codes, item_ids = catalogue.encode(lists.item_ids)
        first = views.take(lists.groups.offsets[:-1])
        sessions = Sessions(lists.groups, codes, np.array(views["time"], np.int64), len(catalogue))
        return cls(lists.query_ids, np.array(first["split"], str), text(first["answer"]), sessions, item_ids)

    @classmethod
    def read(cls, path: Path, catalogue: Catalogue) -> "Queries":
        return cls.of_table(pq.ParquetFile(path).read(), catalogue)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, chosen: np.ndarray | slice) -> "Queries":
        rows = np.arange(len(self))[chosen]
        return Queries(
            self.ids.take(rows), self.splits[rows], self.answers.take(rows), self.sessions.take(rows), self.item_ids
        )

    def table(self) -> pa.Table:
        owners = self.sessions.groups.owners
        return pa.table(
            {
                "split": text(self.splits).take(owners),
                "query_id": self.ids.take(owners),
                "item_id": self.item_ids.take(self.sessions.items),
                "time": self.sessions.times,
                "answer": self.answers.take(owners),
            }
        )


def check_enough_candidates(queries: Queries, allowed: np.ndarray, repeats: bool, length: int) -> None:
    viewed = queries.sessions.among(allowed).matrix()
    fewest = int(allowed.sum()) - (0 if repeats else int(np.diff(viewed.indptr).max(initial=0)))
    if fewest < length:
        raise InputError(
            f"only {fewest} items can be recommended to some sessions, but lists need {length}; "
            "allow more candidates or, unless the competition fixes it, lower next_item.list_length in params.yaml"
        )

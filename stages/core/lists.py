"""Scored lists: what every retriever, ranker and the ensemble hand on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stages.core.groups import Groups

SCHEMA = pa.schema([("query_id", pa.string()), ("item_id", pa.string()), ("score", pa.float32())])


def text(values: object) -> pa.Array:
    """Ids as one Arrow array of text."""
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    array = array.cast(pa.string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def find(ids: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each id stands in `among`, or `len(among)` where it is absent."""
    return np.array(pc.index_in(ids, among).fill_null(len(among)))


@dataclass(frozen=True)
class Lists:
    """Items and their scores, grouped by query. Of equal scores, the earlier row ranks first."""

    query_ids: pa.Array
    groups: Groups
    item_ids: pa.Array
    scores: np.ndarray

    @classmethod
    def of_table(cls, table: pa.Table) -> "Lists":
        """From rows that lie together by query; without scores, their order ranks them."""
        runs = pc.run_end_encode(text(table["query_id"]), run_end_type=pa.int64())
        groups = Groups(np.concatenate([[0], runs.run_ends]).astype(np.int64))
        scores = np.array(table["score"]) if "score" in table.column_names else np.zeros(len(table), np.float32)
        return cls(runs.values, groups, text(table["item_id"]), scores)

    @classmethod
    def read(cls, path: Path) -> "Lists":
        return cls.of_table(pq.read_table(path))

    @classmethod
    def read_shards(cls, path: Path) -> Iterator["Lists"]:
        """The lists of a file that `writing` made, one shard at a time."""
        with pq.ParquetFile(path) as file:
            for shard in range(file.num_row_groups):
                yield cls.of_table(file.read_row_group(shard))

    @classmethod
    def concat(cls, parts: Sequence["Lists"]) -> "Lists":
        return cls(
            pa.concat_arrays([part.query_ids for part in parts]),
            Groups.of_sizes(np.concatenate([part.groups.sizes for part in parts])),
            pa.concat_arrays([part.item_ids for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )

    def table(self) -> pa.Table:
        return pa.table([self.query_ids.take(self.groups.owners), self.item_ids, self.scores], schema=SCHEMA)

    def scored(self, scores: np.ndarray) -> "Lists":
        return replace(self, scores=scores.astype(np.float32))

    def where(self, kept: np.ndarray) -> "Lists":
        """Only the rows of a mask."""
        return Lists(self.query_ids, self.groups.where(kept), self.item_ids.filter(kept), self.scores[kept])

    def take(self, queries: np.ndarray) -> "Lists":
        rows, groups = self.groups.rows(queries), Groups.of_sizes(self.groups.sizes[queries])
        return Lists(self.query_ids.take(queries), groups, self.item_ids.take(rows), self.scores[rows])

    def sorted(self) -> "Lists":
        order = self.groups.order(self.scores)
        return replace(self, item_ids=self.item_ids.take(order), scores=self.scores[order])

    def labels(self, answers: pa.Array) -> np.ndarray:
        """Which rows hold their query's answer, given one answer a query."""
        return np.array(pc.equal(self.item_ids, answers.take(self.groups.owners)).fill_null(False))

    def answer_ranks(self, query_ids: pa.Array, answers: pa.Array) -> np.ndarray:
        """The rank of each of these queries' answers; 0 if the answer or the query is absent."""
        own_answers = answers.take(pc.index_in(self.query_ids, query_ids))
        ranks = self.groups.answer_ranks(self.scores, self.labels(own_answers))
        return np.append(ranks, 0)[find(query_ids, self.query_ids)]


class ListWriter:
    """Appends lists to a Parquet file, one row group a shard."""

    def __init__(self, writer: pq.ParquetWriter) -> None:
        self._writer = writer

    def write(self, lists: Lists) -> None:
        self._writer.write_table(lists.table(), row_group_size=max(len(lists.scores), 1))


@contextmanager
def writing(path: Path) -> Iterator[ListWriter]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with pq.ParquetWriter(path, SCHEMA, use_dictionary=["query_id", "item_id"], write_statistics=False) as writer:
        yield ListWriter(writer)

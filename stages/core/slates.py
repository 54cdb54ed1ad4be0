"""Slates: a row per (query, item) with named float32 features, stored as Parquet shards."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages.core.groups import Groups
from stages.core.lists import Lists
from stages.core.metrics import mrr


@dataclass(frozen=True)
class Feature:
    """What a column means. Networks embed `ordinal` and `category` columns; trees take all as numbers."""

    name: str
    meaning: str
    kind: Literal["number", "ordinal", "category"] = "number"
    per_query: bool = False


Column = tuple[Feature, np.ndarray]
"""A feature with its values: one a row, or one a query if it is `per_query`."""


def features_of(path: Path) -> tuple[Feature, ...]:
    return tuple(Feature(**feature) for feature in json.loads(pq.read_schema(path).metadata[b"features"]))


@dataclass(frozen=True)
class Slates:
    """`values` is features x rows, so that one feature lies together in memory."""

    lists: Lists
    labels: np.ndarray
    features: tuple[Feature, ...]
    values: np.ndarray

    @classmethod
    def build(cls, lists: Lists, columns: Iterable[Column], answers: pa.Array | None) -> "Slates":
        found = list(columns)
        values = np.empty((len(found), len(lists.scores)), np.float32)
        for row, (feature, column) in zip(values, found, strict=True):
            row[:] = lists.groups.spread(column) if feature.per_query else column
        labels = np.zeros(len(lists.scores), bool) if answers is None else lists.labels(answers)
        return cls(lists, labels, tuple(feature for feature, _ in found), values)

    @classmethod
    def read(cls, path: Path, *, with_features: bool = True) -> "Slates":
        features = features_of(path) if with_features else ()
        with pq.ParquetFile(path) as file:
            lists = Lists.of_table(file.read(["query_id", "item_id"], use_threads=False))
            table = file.read(["label", *(feature.name for feature in features)], use_threads=False)
        values = np.empty((len(features), len(table)), np.float32)
        for row, column in zip(values, table.columns[1:], strict=True):
            row[:] = column.to_numpy()
        return cls(lists, np.array(table["label"]), features, values)

    @classmethod
    def concat(cls, parts: Sequence["Slates"]) -> "Slates":
        return cls(
            Lists.concat([part.lists for part in parts]),
            np.concatenate([part.labels for part in parts]),
            parts[0].features,
            np.concatenate([part.values for part in parts], axis=1),
        )

    def write(self, path: Path) -> None:
        table = self.lists.table().drop_columns("score")
        names = [*table.column_names, "label", *self.names]
        metadata = {"features": json.dumps([asdict(feature) for feature in self.features])}
        table = pa.table([*table.columns, self.labels, *self.values], names=names, metadata=metadata)
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, path, compression="zstd", use_dictionary=names[:2], write_statistics=False)

    @property
    def groups(self) -> Groups:
        return self.lists.groups

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def __len__(self) -> int:
        return len(self.groups)

    def where(self, kept: np.ndarray) -> "Slates":
        """Only the rows of a mask; queries left without rows are dropped."""
        if kept.all() and self.groups.sizes.all():
            return self
        lists = self.lists.where(kept)
        lists = lists.take(np.flatnonzero(lists.groups.sizes))
        return replace(self, lists=lists, labels=self.labels[kept], values=self.values.compress(kept, axis=1))

    def where_queries(self, kept: np.ndarray) -> "Slates":
        return self.where(self.groups.spread(kept))

    def answered(self) -> "Slates":
        """Only the slates that hold their answer: the others teach a ranker nothing."""
        return self.where_queries(self.groups.sum(self.labels) > 0)

    def mrr(self, scores: np.ndarray) -> float:
        return mrr(self.groups.answer_ranks(scores, self.labels))

    def mrr_alone(self, values: np.ndarray) -> float:
        """The expected MRR with ties in random order. In the slate's own order, they would earn the first cut's."""
        ranks = self.groups.ranks(values, share_ties=True)
        answer = self.groups.sum(ranks * self.labels).astype(int)
        tied, answer = self.groups.sum(ranks == self.groups.spread(answer)).astype(int)[answer > 0], answer[answer > 0]
        harmonic = np.append(0, np.cumsum(1 / np.arange(1, self.groups.sizes.max(initial=0) + 1)))
        return float(((harmonic[answer - 1 + tied] - harmonic[answer - 1]) / tied).sum() / max(len(self), 1))

    def summary(self) -> list[dict[str, object]]:
        """For each feature, its meaning and the MRR of sorting by it alone, either way up."""
        return [
            {
                "feature": feature.name,
                "meaning": feature.meaning,
                "MRR alone": max(self.mrr_alone(values), self.mrr_alone(-values)),
            }
            for feature, values in zip(self.features, self.values, strict=True)
        ]

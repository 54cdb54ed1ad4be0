"""From sessions to slates, with one window's fitted models. The pipeline and `recommend` both use this."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from stages.core import plugins
from stages.core.files import Arrays, read_arrays, write_arrays
from stages.core.folders import Folders
from stages.core.lists import Lists, find, text
from stages.core.parallel import blocks
from stages.core.query_files import with_answers
from stages.core.slates import Slates
from stages.features.next_item.batch import Batch
from stages.features.next_item.blends import blend
from stages.features.next_item.candidates import choose, first, passes_rules
from stages.features.next_item.settings import FAMILIES, SlateSettings
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.history import History
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.interface import Retriever
from stages.retrieve.shared.kernels import look_up, top
from stages.retrieve.shared.matrices import rows_of
from stages.retrieve.shared.step import BATCH, as_lists, banned_views

_FILTER = "filter.npz"


def fit_statistics(history: History, settings: SlateSettings, repeatable: Arrays, folder: Path) -> np.ndarray:
    """Store what the filter and the feature families learn from a history; return the allowed items."""
    allowed = history.allowed & passes_rules(history.catalogue.ids, settings)
    popularity = history.count(1 / (1 + history.ticks / 14), history.bought) + history.activity / 20
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    masks = {"allowed": allowed, "filling": order[allowed[order]], "seen": history.activity > 0}
    write_arrays(folder / _FILTER, masks | repeatable)
    for name in settings.features:
        family = plugins.load(FAMILIES, name)
        write_arrays(folder / "families" / f"{name}.npz", family.fit(history) if hasattr(family, "fit") else {})
    return allowed


@dataclass(frozen=True)
class BuiltSlates:
    """`tails` fill lists past the slate; `alone` holds each retriever's own list."""

    slates: Slates
    tails: Lists
    alone: dict[str, Lists]
    queries: pa.Table


@dataclass(frozen=True)
class CandidateBuilder:
    settings: SlateSettings
    catalogue: Catalogue
    retrievers: dict[str, Retriever]
    filter: Arrays
    statistics: dict[str, Arrays]

    @classmethod
    def read(cls, folders: Folders, window: str, settings: SlateSettings) -> "CandidateBuilder":
        folder = folders.statistics / window
        return cls(
            settings,
            Catalogue.read(folders.prepared),
            Retriever.read_all(folders.retrievers, settings.retrievers, window),
            read_arrays(folder / _FILTER),
            {name: read_arrays(folder / "families" / f"{name}.npz") for name in settings.features},
        )

    def _retrieve(self, sessions: Sessions, repeatable: np.ndarray | None, alone: int) -> tuple:
        scores = {name: retriever.score(sessions) for name, retriever in self.retrievers.items()}
        scores |= {name: blend(scores, own) for name, own in self.settings.blends.items()}
        banned, propose = banned_views(sessions, self.catalogue.repeats), self.settings.candidates.propose
        ranked = {
            name: top(matrix, count, self.filter["allowed"], banned)
            for name, matrix in scores.items()
            if (count := max(alone, propose.get(name, 0)))
        }
        slate, tail = choose(ranked, sessions, self.filter["filling"], repeatable, self.settings)
        found = {name: look_up(matrix, rows_of(slate).offsets, slate.indices) for name, matrix in scores.items()}
        return slate, tail, found, {name: first(best, rows_of(best).positions < alone) for name, best in ranked.items()}

    def _describe(self, queries: Queries) -> pa.Table:
        sessions, latest = queries.sessions, queries.sessions.last(5)
        views = pa.LargeListArray.from_arrays(latest.groups.offsets, queries.item_ids.take(latest.items))
        described = pa.table(
            {
                "query_id": queries.ids,
                "split": text(queries.splits),
                "length": sessions.groups.sizes,
                "cold": sessions.among(self.filter["seen"]).groups.sizes < sessions.groups.sizes,
                "recent_items": views,
            }
        )
        return with_answers(described, queries.answers)

    def _repeatable(self, queries: Queries) -> np.ndarray | None:
        """Which items may be listed for having been viewed. An id that the data set lacks may be a slip, so never."""
        if not self.catalogue.repeats:
            return None
        known, new = self.filter.get("repeatable", np.ones(len(self.catalogue), bool)), self.filter.get("new_items", [])
        held = np.append(known, find(queries.item_ids[len(known) :], text(new)) < len(new))
        return held & passes_rules(queries.item_ids, self.settings)

    def build(self, queries: Queries, alone: int = 0) -> BuiltSlates:
        """Slates for the queries, and each retriever's own best `alone` items."""
        repeatable = self._repeatable(queries)
        parts = [
            self._retrieve(queries.sessions.take(block), repeatable, alone) for block in blocks(len(queries), BATCH)
        ]
        slates, tails, found, ranked = zip(*parts, strict=True)
        slate, tail = sparse.vstack(slates, "csr"), sparse.vstack(tails, "csr")
        scores = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        vectors = {name: own for name, retriever in self.retrievers.items() if (own := retriever.item_vectors)}
        batch = Batch(
            queries.sessions,
            self.catalogue,
            rows_of(slate),
            slate.indices,
            slate.data,
            scores,
            list(self.settings.candidates.propose),
            vectors,
            [name for name, retriever in self.retrievers.items() if retriever.gives_log_probabilities],
        )
        columns = (
            column
            for name, statistics in self.statistics.items()
            for column in plugins.load(FAMILIES, name).features(batch, statistics)
        )
        return BuiltSlates(
            Slates.build(as_lists(queries, slate), columns, queries.answers, self.settings.metric),
            as_lists(queries, tail),
            {
                name: as_lists(queries, sparse.vstack([part[name] for part in ranked], "csr"))
                for name in scores
                if alone
            },
            self._describe(queries),
        )

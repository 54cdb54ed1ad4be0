"""From candidates to slates, with one window's statistics. The pipeline and `recommend` both use this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from stages.candidates.rows import CandidateRows
from stages.core import plugins
from stages.core.files import Arrays, read_arrays
from stages.core.folders import Folders
from stages.core.lists import rounded
from stages.core.slates import Column, Slates
from stages.features.next_item.batch import Batch
from stages.features.next_item.settings import FAMILIES, SIGNIFICANT_BITS, SlateSettings
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.history import History
from stages.prepare.next_item.queries import Queries


def fit_family(name: str, history: History) -> Arrays:
    family = plugins.load(FAMILIES, name)
    return family.fit(history) if hasattr(family, "fit") else {}


@dataclass(frozen=True)
class SlateBuilder:
    """`vectors` holds, for each retriever that learns them, the codes of some items and their unit vectors."""

    settings: SlateSettings
    catalogue: Catalogue
    vectors: dict[str, tuple[np.ndarray, np.ndarray]]
    statistics: dict[str, Arrays]

    @classmethod
    def read(cls, folders: Folders, window: str, settings: SlateSettings, catalogue: Catalogue) -> SlateBuilder:
        paths = [
            path for kind in settings.retrievers for path in sorted((folders.retrievers / kind / window).glob("*.npz"))
        ]
        models = {path.stem: read_arrays(path, ("vocabulary", "vectors")) for path in paths}
        families = folders.statistics / window / "families"
        return cls(
            settings,
            catalogue,
            {name: (own["vocabulary"], own["vectors"]) for name, own in models.items() if "vectors" in own},
            {name: read_arrays(families / f"{name}.npz") for name in settings.features},
        )

    def build(self, queries: Queries, rows: CandidateRows, ideas: Iterable[Column] = ()) -> Slates:
        batch = Batch(
            queries.sessions,
            self.catalogue,
            rows.groups,
            rows.items,
            rows.fused,
            rows.scores,
            list(self.settings.candidates.propose),
            self.vectors,
            list(rows.logarithmic),
        )

        def columns(family: str) -> Iterator[Column]:
            for feature, values in plugins.load(FAMILIES, family).features(batch, self.statistics[family]):
                coarse = family in self.settings.rounded and not feature.per_query
                yield feature, rounded(values, SIGNIFICANT_BITS) if coarse else values

        every = chain(*map(columns, self.statistics), ideas)
        return Slates.build(rows.lists(queries), every, queries.answers, self.settings.metric)

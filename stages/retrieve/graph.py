"""Graph embeddings: the leading eigenvectors of a graph that links items by transitions and to their attributes.

An item that nobody has viewed is placed by its attributes alone.
"""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.retrieve.shared import tables, vectors
from stages.retrieve.shared.matrices import inverse, rows_of, scale_columns, scale_rows, with_values

NEEDS = ("sequences",)
MAX_NODES = 100_000


class Settings(tables.ViewSettings):
    views: Count = 20
    size: Count = 128
    reach: Count = 2
    iterations: Count = 3
    attribute_weight: Weight = 2.0
    half_life_days: HalfLife = None


def _transitions(history: History, settings: Settings) -> sparse.csr_array:
    items, groups = history.sessions.items, history.sessions.groups
    weights = groups.spread(history.decay(settings.half_life_days))
    links = sparse.csr_array((history.item_count, history.item_count), dtype=np.float32)
    for step in range(1, settings.reach + 1):
        sources = np.flatnonzero(groups.from_end > step)
        sources = sources[items[sources] != items[sources + step]]
        links += sparse.csr_array((weights[sources] / step, (items[sources], items[sources + step])), links.shape)
    links = (links + links.T).tocsr()
    return with_values(links, np.log1p(links.data))


def fit(history: History, settings: Settings) -> Arrays:
    nodes = history.busiest(np.ones(history.item_count, bool), MAX_NODES)
    attributes = history.catalogue.attributes[nodes]
    attributes = scale_rows(attributes, settings.attribute_weight * inverse(np.diff(attributes.indptr)))
    graph = sparse.block_array(
        [[_transitions(history, settings)[nodes][:, nodes], attributes], [attributes.T, None]], format="csr"
    )
    balance = inverse(rows_of(graph).sum(graph.data), 0.5)
    graph = scale_columns(scale_rows(graph, balance), balance)
    basis = np.random.default_rng(settings.seed).standard_normal((graph.shape[0], settings.size), np.float32)
    for _ in range(settings.iterations):
        # Adding the basis shifts the spectrum, so that negative eigenvalues fade.
        basis = np.linalg.qr(graph @ basis + basis / 2).Q
    return vectors.vector_model(history, nodes, (graph @ basis)[: len(nodes)])


score = vectors.score

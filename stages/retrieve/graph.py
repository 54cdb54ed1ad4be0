"""Graph embeddings: the leading eigenvectors of a graph that links items by transitions and to their attributes.

An item that nobody has viewed is placed by its attributes alone.
"""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.retrieve.shared import tables, vectors
from stages.retrieve.shared.matrices import inverse, rows_of, scale_columns, scale_rows
from stages.retrieve.shared.smoothing import transition_graph, whitened

NEEDS = ("sequences",)


class Settings(tables.ViewSettings):
    views: Count = 20
    size: Count = 128
    reach: Count = 2
    iterations: Count = 3
    attribute_weight: Weight = 2.0
    half_life_days: HalfLife = None


def fit(history: History, settings: Settings) -> Arrays:
    attributes = history.catalogue.attributes
    links = transition_graph(history, history.decay(settings.half_life_days), settings.reach)
    attributes = scale_rows(attributes, settings.attribute_weight * inverse(np.diff(attributes.indptr)))
    graph = sparse.block_array([[links, attributes], [attributes.T, None]], format="csr")
    balance = inverse(rows_of(graph).sum(graph.data), 0.5)
    graph = scale_columns(scale_rows(graph, balance), balance)
    basis = np.random.default_rng(settings.seed).standard_normal((graph.shape[0], settings.size), np.float32)
    for _ in range(settings.iterations):
        # Adding the basis shifts the spectrum, so that negative eigenvalues fade.
        basis = whitened(graph @ basis + basis / 2)
    return vectors.vector_model(history, np.arange(history.item_count), (graph @ basis)[: history.item_count])


score = vectors.score

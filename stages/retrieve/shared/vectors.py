"""Retrievers that compare a session's vector with item vectors."""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared.matrices import tiled
from stages.retrieve.shared.tables import ViewSettings, view_weights

# Dense scoring costs sessions x items, so it covers only the most active items of a large catalogue.
MAX_ITEMS = 20_000


def exact_products(queries: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Inner products of vectors up to unit length, rounded to a grid on which float64 sums are exact.

    BLAS orders its sums by the batch's shape, so an inexact product would depend on the other sessions.
    """
    left, right = (np.rint(vectors * 2.0**20).astype(np.float64) / 2**20 for vectors in (queries, items))
    return (left @ right.T).astype(np.float32)


def vector_model(history: History, codes: np.ndarray, vectors: np.ndarray) -> Arrays:
    """Keep unit `vectors` for the items with these `codes`."""
    norms = np.linalg.norm(vectors, axis=1)
    kept = np.argsort(codes)[norms[np.argsort(codes)] > 1e-9]
    known = np.zeros(history.item_count, bool)
    known[codes[kept]] = True
    unit = (vectors[kept] / norms[kept, None]).astype(np.float32)
    return {
        "vocabulary": codes[kept],
        "vectors": unit,
        "known": known,
        "columns": history.busiest(known & history.allowed, MAX_ITEMS),
    }


def score(model: Arrays, sessions: Sessions, settings: ViewSettings) -> sparse.csr_array:
    """The weighted mean cosine to the session's last known views; nothing if it has none."""
    weights, vocabulary, vectors = (
        view_weights(sessions, model["known"], settings),
        model["vocabulary"],
        model["vectors"],
    )
    queries = csr(weights.data, np.searchsorted(vocabulary, weights.indices), weights.indptr, len(vocabulary)) @ vectors
    warm, items = np.diff(weights.indptr) > 0, vectors[np.searchsorted(vocabulary, model["columns"])]
    return tiled(exact_products(queries[warm], items), model["columns"], sessions.item_count, warm)

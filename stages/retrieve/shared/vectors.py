"""Retrievers that compare a session's vector with item vectors."""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.matrices import tiled
from stages.retrieve.shared.tables import ViewSettings, view_weights

# Dense scoring costs sessions x items, so it covers only the most active items of a large catalogue.
MAX_ITEMS = 20_000


def dense_scores(queries: np.ndarray, items: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Inner products, in float64: in float32 their rounding would depend on the other sessions of the batch."""
    return tiled(queries.astype(np.float64) @ items.astype(np.float64).T, columns, width)


def vector_model(history: History, codes: np.ndarray, vectors: np.ndarray) -> Arrays:
    """Keep unit `vectors` for the items with these `codes`."""
    norms = np.linalg.norm(vectors, axis=1)
    known = np.zeros(history.item_count, bool)
    known[codes] = norms > 1e-9
    unit = np.zeros((history.item_count, vectors.shape[1]), np.float32)
    unit[codes] = vectors / np.maximum(norms, 1e-9)[:, None]
    return {"vectors": unit, "known": known, "columns": history.busiest(known & history.allowed, MAX_ITEMS)}


def score(model: Arrays, sessions: Sessions, settings: ViewSettings) -> sparse.csr_array:
    """The weighted mean cosine to the session's last known views; nothing if it has none."""
    weights, vectors, columns = view_weights(sessions, model["known"], settings), model["vectors"], model["columns"]
    scores = dense_scores(weights @ vectors, vectors[columns], columns, sessions.item_count)
    if not np.diff(weights.indptr).all():
        scores.eliminate_zeros()
    return scores

"""Retrievers that compare a session's vector with item vectors."""

import numpy as np

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared.products import COARSE, Products
from stages.retrieve.shared.tables import ViewSettings, view_weights


def vector_model(history: History, codes: np.ndarray, vectors: np.ndarray) -> Arrays:
    """Keep unit `vectors` for the items with these `codes`."""
    norms = np.linalg.norm(vectors, axis=1)
    kept = np.argsort(codes)[norms[np.argsort(codes)] > 1e-9]
    known = np.zeros(history.item_count, bool)
    known[codes[kept]] = True
    return {
        "vocabulary": codes[kept],
        "vectors": (vectors[kept] / norms[kept, None]).astype(np.float32),
        "known": known,
        "columns": np.flatnonzero(known & history.allowed),
        "steps": np.array(COARSE),
    }


def score(model: Arrays, sessions: Sessions, settings: ViewSettings) -> Products:
    """The weighted mean cosine to the session's last known views; nothing if it has none."""
    weights, vocabulary = view_weights(sessions, model["known"], settings), model["vocabulary"]
    picks = csr(weights.data, np.searchsorted(vocabulary, weights.indices), weights.indptr, len(vocabulary))
    warm = np.diff(weights.indptr) > 0
    return Products.of((picks @ model["vectors"])[warm], warm, model, sessions.item_count)

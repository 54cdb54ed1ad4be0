"""Retrievers that give every query the same list."""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.interface import RetrieverSettings
from stages.retrieve.shared.matrices import tiled


def fit(counts: np.ndarray, history: History, max_items: int) -> Arrays:
    """The allowed items with the highest counts."""
    counts = counts * history.allowed
    items = np.argsort(-counts, kind="stable")[: min(max_items, int(np.count_nonzero(counts)))]
    # As shares, so that windows with more history give scores on the same scale.
    return {"items": items.astype(np.int32), "shares": (counts[items] / counts.sum()).astype(np.float32)}


def score(model: Arrays, sessions: Sessions, settings: RetrieverSettings) -> sparse.csr_array:
    return tiled(np.tile(model["shares"], (len(sessions), 1)), model["items"], sessions.item_count)

"""The graph of transitions between items, and vectors that are smooth over it."""

import numpy as np
from scipy import sparse

from stages.prepare.next_item.history import History
from stages.retrieve.shared.matrices import inverse, rows_of, scale_rows, with_values

REACH = 3
STAYING = 0.3


def moves(history: History, session_weights: np.ndarray, reach: int, distance_power: float = 1.0) -> sparse.csr_array:
    """Items x items: how often one is followed by another within `reach` events, nearer ones counting more."""
    items, groups = history.sessions.items, history.sessions.groups
    weights = groups.spread(session_weights)
    links = sparse.csr_array((history.item_count, history.item_count), dtype=np.float32)
    for step in range(1, reach + 1):
        sources = np.flatnonzero(groups.from_end > step)
        sources = sources[items[sources] != items[sources + step]]
        links += sparse.csr_array(
            (weights[sources] / step**distance_power, (items[sources], items[sources + step])), links.shape
        )
    return links


def transition_graph(history: History, session_weights: np.ndarray, reach: int) -> sparse.csr_array:
    """The log of those moves, in both directions."""
    forward = moves(history, session_weights, reach)
    links = (forward + forward.T).tocsr()
    return with_values(links, np.log1p(links.data))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-6))


def whitened(vectors: np.ndarray) -> np.ndarray:
    """With axes of equal variance, so that averaging does not draw all vectors to one."""
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    return vectors @ (axes / np.sqrt(variances + 1e-4 * variances.max()) @ axes.T).astype(np.float32)


def smoothed(history: History, vectors: np.ndarray, moving: np.ndarray, rounds: int) -> np.ndarray:
    """Unit vectors for the `moving` items, each averaged with its neighbours' `vectors` for some rounds."""
    graph = transition_graph(history, np.ones(len(history.sessions)), REACH)[moving]
    walk, vectors = scale_rows(graph, inverse(rows_of(graph).sum(graph.data))), _unit(vectors)
    # Where trained vectors stand around them, they set the spread.
    alone = len(moving) == np.count_nonzero(history.activity)
    for _ in range(rounds):
        own = walk @ vectors + np.float32(STAYING) * vectors[moving]
        vectors[moving] = _unit(whitened(own) if alone else own)
    return vectors[moving]

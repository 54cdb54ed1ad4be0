"""Where sessions went from here: after the same two views, lately, in two steps, and by way of other items."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared.kernels import look_up, multiply, pair_products, top
from stages.retrieve.shared.matrices import inverse, rows_of, scale_columns, scale_rows
from stages.retrieve.shared.smoothing import transition_graph

NEEDS = ("sequences",)
LATELY_TICKS = 4
NEAREST = 30
VIEWS = 10


def _moves(sessions: Sessions) -> Sessions:
    """Without the views that repeat the one before."""
    return sessions.where((sessions.groups.positions == 0) | (sessions.items != np.roll(sessions.items, 1)))


def _steps(moves: Sessions, reach: int, weights: np.ndarray) -> sparse.csr_array:
    """Items x items: the summed session `weights` of one coming `reach` moves after the other."""
    sources, count = np.flatnonzero(moves.groups.from_end > reach), moves.item_count
    pairs = moves.items[sources], moves.items[sources + reach]
    return sparse.csr_array((weights[moves.groups.owners[sources]].astype(np.float32), pairs), (count, count))


def fit(history: History) -> Arrays:
    moves, count = _moves(history.sessions), history.item_count
    sources = np.flatnonzero(moves.groups.from_end > 2)
    pairs, rows = np.unique(
        moves.items[sources].astype(np.int64) * (count + 1) + moves.items[sources + 1], return_inverse=True
    )
    graph = transition_graph(history, history.decay("auto"), 4)
    balance = inverse(rows_of(graph).sum(graph.data), 0.5)
    return {
        "next": _steps(moves, 1, history.decay("auto")),
        "lately": _steps(moves, 1, 0.5 ** (history.ticks / LATELY_TICKS)),
        "skip": _steps(moves, 2, history.decay("auto")),
        "pairs": pairs,
        "after_pair": sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, moves.items[sources + 2])), (len(pairs) + 1, count)
        ),
        "nearest": top(scale_columns(scale_rows(graph, balance), balance), NEAREST),
    }


def _rows(table: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """A row for each query; an empty one where its number is past the table's."""
    known = rows < table.shape[0]
    return multiply(csr(np.ones(known.sum()), rows[known], np.append(0, known.cumsum()), table.shape[0]), table)


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    moves, offsets = _moves(batch.sessions), batch.groups.offsets
    place, count = moves.groups.from_end, moves.item_count
    last, before = (moves.groups.max(np.where(place == n, moves.codes, -1)) for n in (1, 2))
    last, before = (np.where(own >= 0, own, count).astype(np.int64) for own in (last, before))

    keys, pairs = before * (count + 1) + last, statistics["pairs"]
    rows = np.searchsorted(pairs, keys)
    rows = np.where(np.append(pairs, -1)[rows] == keys, rows, len(pairs))
    for name, words, table, own in (
        ("next", "came right after the last viewed item", statistics["next"], last),
        ("next_lately", "came right after the last viewed item, lately", statistics["lately"], last),
        ("second_next", "came two moves after the last viewed item", statistics["skip"], last),
        ("next_but_one", "came two moves after the second last viewed item", statistics["skip"], before),
        ("next_of_second_last", "came right after the second last viewed item", statistics["next"], before),
        ("next_of_pair", "came right after the last two viewed items", statistics["after_pair"], rows),
    ):
        picked = _rows(table, own)
        counts, totals = np.nan_to_num(look_up(picked, offsets, batch.items)), rows_of(picked).sum(picked.data)
        yield (
            Feature(f"{name}_share", f"The smoothed share of past moves in which the item {words}"),
            counts / batch.groups.spread(totals + 1),
        )
        if name in ("next", "next_of_pair"):
            yield Feature(f"{name}_total", f"How often any item {words}", per_query=True), totals
    known = (before < count) & (last < count)
    step = look_up(_rows(statistics["next"], before), np.arange(len(last) + 1), last.astype(np.int32))
    yield (
        Feature("last_move_count", "How often past sessions made this session's last move", per_query=True),
        np.where(known, np.nan_to_num(step), np.nan),
    )
    nearest = statistics["nearest"]
    for name, words, weights in (
        ("last_view", "the last viewed item", place == 1),
        ("views", "the recently viewed items", (place <= VIEWS) / place**0.5),
    ):
        near = multiply(moves.matrix(weights / moves.groups.spread(moves.groups.sum(weights))), nearest)
        yield (
            Feature(
                f"neighbours_shared_with_{name}",
                f"The weighted overlap of the item's nearest neighbours with the neighbours of {words}",
            ),
            pair_products(near, nearest, offsets, batch.items),
        )

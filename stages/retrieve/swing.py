"""Swing (Yang et al. 2020, as in Kraus 2023, 3.4.6.1).

Each pair of sessions `a`, `b` that both hold two items adds `1 / (|a| |b| (alpha + items in common))` to them.
"""

import numba
import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import csr
from stages.retrieve.shared import tables
from stages.retrieve.shared.kernels import multiply
from stages.retrieve.shared.matrices import binary, rows_of


class Settings(tables.TableSettings):
    alpha: Weight = 5.0
    max_sessions: Count | None = 1000


@numba.njit(nogil=True, cache=True)
def _swing(
    holder_offsets: np.ndarray, holders: np.ndarray, offsets: np.ndarray, items: np.ndarray, width: int, alpha: float
) -> np.ndarray:
    """For each source item, each session `a` that holds it and each item of `a`: the sum over sessions `b`."""
    capacity = 0
    for session in holders:
        capacity += offsets[session + 1] - offsets[session]
    sums, place_in_a, start = np.zeros(capacity + 1, np.float32), np.zeros(width, np.int64), 1
    for source in range(len(holder_offsets) - 1):
        own = holders[holder_offsets[source] : holder_offsets[source + 1]]
        for a in own:
            in_a = items[offsets[a] : offsets[a + 1]]
            for place in range(len(in_a)):
                place_in_a[in_a[place]] = start + place
            for b in own:
                common = 0
                for entry in range(offsets[b], offsets[b + 1]):
                    common += place_in_a[items[entry]] > 0
                if common > 1:
                    weight = 1 / (len(in_a) * (offsets[b + 1] - offsets[b]) * (alpha + common))
                    for entry in range(offsets[b], offsets[b + 1]):
                        sums[place_in_a[items[entry]]] += weight
            for item in in_a:
                place_in_a[item] = 0
            start += len(in_a)
    return sums[1:]


def fit(history: History, settings: Settings) -> Arrays:
    sessions = binary(history.sessions.matrix())
    # The work is quadratic in an item's sessions, so it can be held to its latest ones.
    holders = sessions.T.tocsr()
    holders.data[rows_of(holders).from_end > (settings.max_sessions or np.inf)] = 0
    holders.eliminate_zeros()
    every_item = sparse.eye_array(history.item_count, format="csr", dtype=np.float32)

    def rows(block: slice) -> sparse.csr_array:
        own = holders[block]
        held = sessions[own.indices]
        sums = _swing(own.indptr, own.indices, sessions.indptr, sessions.indices, history.item_count, settings.alpha)
        return multiply(csr(sums, held.indices, held.indptr[own.indptr], history.item_count), every_item)

    return {
        "table": tables.build_table(rows, tables.product_work(holders, sessions), history.allowed, settings.neighbours)
    }


score = tables.score

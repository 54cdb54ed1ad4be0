"""Scores that are inner products of unit vectors. They are made a block of items at a time, and never held whole.

BLAS orders its sums by the batch's shape, so a rounded product would depend on the other sessions. The vectors are
therefore put on a grid of whole numbers, on which every sum is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numba
import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.parallel import blocks
from stages.prepare.next_item.sessions import csr
from stages.retrieve.shared import kernels
from stages.retrieve.shared.matrices import rows_of, tiled

# The steps of a unit length at which sums stay whole numbers of float32, and of float64.
COARSE, FINE = 4000, 1 << 20
_ITEMS_A_BLOCK = 1024
# A block of larger ones could overflow float32.
_LARGEST_LOGIT = 80


@numba.njit(nogil=True, cache=True)
def _above(values: np.ndarray, whole: int) -> int:
    bound, count = values.dtype.type(whole), np.int32(0)
    for entry in range(len(values)):
        count = np.int32(count + (values[entry] > bound))
    return int(count)


@numba.njit(nogil=True, cache=True)
def _keep_best(values: np.ndarray, places: np.ndarray, size: int, count: int) -> float:
    """Move the `count` highest of the first `size` to the front, the earlier of equal ones, and return the lowest."""
    low = high = int(values[0])
    for entry in range(size):
        low, high = min(low, int(values[entry])), max(high, int(values[entry]))
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if _above(values[:size], middle) >= count else (low, middle)
    bound, ties, kept = low, count - _above(values[:size], low), 0
    for entry in range(size):
        value = values[entry]
        values[kept], places[kept] = value, places[entry]
        tied = (value == bound) & (ties > 0)
        kept, ties = kept + ((value > bound) | tied), ties - tied
    return bound


@numba.njit(nogil=True, cache=True)
def _collect(block: np.ndarray, first: int, usable: np.ndarray, counts: np.ndarray, best: tuple) -> None:
    """Add what beats a row's bound to its `best`, and raise the bound whenever they are twice too many."""
    values, places, sizes, bounds = best
    above = np.zeros(_ITEMS_A_BLOCK, np.uint8)
    # Few are above the bound, so they are looked for eight at a time.
    eights = above.view(np.uint64)
    for row in range(len(block)):
        own, size, bound = block[row], sizes[row], bounds[row]
        for place in range(len(own)):
            above[place] = own[place] > bound
        for eight in range(len(eights)):
            if not eights[eight]:
                continue
            for place in range(8 * eight, 8 * eight + 8):
                if above[place] and own[place] > bound and usable[first + place]:
                    values[row, size], places[row, size] = own[place], first + place
                    size += 1
                    if size == 2 * counts[row]:
                        size, bound = counts[row], _keep_best(values[row], places[row], size, counts[row])
        sizes[row], bounds[row] = size, bound


@numba.njit(nogil=True, cache=True)
def _pair_products(
    queries: np.ndarray, items: np.ndarray, steps: float, rows: np.ndarray, places: np.ndarray
) -> np.ndarray:
    products = np.empty(len(rows))
    for pair in range(len(rows)):
        query, item, total = queries[rows[pair]], items[places[pair]], np.int64(0)
        for axis in range(len(query)):
            total += np.int64(np.int32(query[axis])) * np.int64(np.int32(np.rint(item[axis] * np.float32(steps))))
        products[pair] = total
    return products


@dataclass
class Products:
    """The cosines of the `warm` sessions' `queries` with the `items`, which stand in `columns` of `width`.

    With a `scale`, the scores are log-probabilities under a softmax of the cosines times that.
    """

    queries: np.ndarray
    warm: np.ndarray
    items: np.ndarray
    columns: np.ndarray
    width: int
    steps: int
    scale: float | None
    _log_totals: np.ndarray | None = field(default=None, init=False)

    @classmethod
    def of(
        cls, queries: np.ndarray, warm: np.ndarray, model: Arrays, width: int, scale: float | None = None
    ) -> Products:
        """Against a model's `targets`, or else the `vectors` of its `columns`. Without `steps`, the grid is fine."""
        steps, columns = int(model.get("steps", FINE)), model["columns"]
        items = model["targets" if "targets" in model else "vectors"]
        if len(items) > len(columns):
            items = items[np.searchsorted(model["vocabulary"], columns)]
        whole = np.rint(queries * steps).astype(np.float32 if steps <= COARSE else np.float64)
        return cls(whole, warm, items, columns, width, steps, scale)

    def _blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """The products with each block of items. The softmax's totals are summed on the way."""
        totals, excess = np.zeros(len(self.queries)), max((self.scale or 0) - _LARGEST_LOGIT, 0)
        for block in blocks(len(self.items), _ITEMS_A_BLOCK):
            products = self.queries @ np.rint(self.items[block] * np.float32(self.steps)).T.astype(
                self.queries.dtype, copy=False
            )
            yield block.start, products
            if self.scale and self._log_totals is None:
                products *= self.scale / self.steps**2
                totals += np.exp(products - excess if excess else products, out=products).sum(1)
        if self._log_totals is None:
            self._log_totals = np.log(np.maximum(totals, 1e-300)) + excess

    def _scores(self, products: np.ndarray, rows: np.ndarray) -> np.ndarray:
        cosines = products.astype(np.float64) / self.steps**2
        if not self.scale:
            return cosines.astype(np.float32)
        if self._log_totals is None:
            for _ in self._blocks():
                pass
        assert self._log_totals is not None
        return (self.scale * cosines - self._log_totals[rows]).astype(np.float32)

    def top(self, count: int, allowed: np.ndarray, banned: sparse.csr_array | None) -> sparse.csr_array:
        size, usable = len(self.queries), allowed[self.columns]
        counts = np.full(size, count) + (0 if banned is None else np.diff(banned.indptr)[self.warm])
        shape, kind = (size, 2 * counts.max(initial=0)), self.queries.dtype
        best = np.empty(shape, kind), np.empty(shape, np.int32), np.zeros(size, np.int64), np.full(size, -np.inf, kind)
        for first, products in self._blocks():
            _collect(products, first, usable, counts, best)
        values, places, sizes, _ = best
        held, offsets = np.arange(shape[1]) < sizes[:, None], np.zeros(len(self.warm) + 1, np.int64)
        offsets[1:][self.warm] = sizes
        scores = self._scores(values[held], np.repeat(np.arange(size), sizes))
        return kernels.top(
            csr(scores, self.columns[places[held]], offsets.cumsum(), self.width), count, allowed, banned
        )

    def look_up(self, slates: sparse.csr_array) -> np.ndarray:
        owners, found = rows_of(slates).owners, np.full(slates.nnz, np.nan, np.float32)
        places = np.searchsorted(self.columns, slates.indices)
        known = self.warm[owners] & (np.append(self.columns, -1)[places] == slates.indices)
        rows = (self.warm.cumsum() - 1)[owners[known]]
        found[known] = self._scores(_pair_products(self.queries, self.items, self.steps, rows, places[known]), rows)
        return found

    def tocsr(self) -> sparse.csr_array:
        products = np.hstack([own.copy() for _, own in self._blocks()])
        return tiled(self._scores(products, np.arange(len(products))[:, None]), self.columns, self.width, self.warm)


type Scores = sparse.csr_array | Products
"""What a retriever gives some sessions."""


def best_of(scores: Scores, count: int, allowed: np.ndarray, banned: sparse.csr_array | None) -> sparse.csr_array:
    """Each row's `count` highest scores, best first, among `allowed` columns and outside its `banned` ones."""
    if isinstance(scores, Products):
        return scores.top(count, allowed, banned)
    return kernels.top(scores, count, allowed, banned)


def scores_in(scores: Scores, slates: sparse.csr_array) -> np.ndarray:
    """Each row's score for each item of its slate; NaN where it has none."""
    if isinstance(scores, Products):
        return scores.look_up(slates)
    return kernels.look_up(scores, rows_of(slates).offsets, slates.indices)

"""Item vectors for session networks: an item's own embedding plus those of its attributes.

A step reads and updates only the rows that its batch holds, so its cost does not grow with the catalogue.
"""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

from stages.prepare.next_item.sessions import csr
from stages.retrieve.shared.matrices import unit_rows

MEMORY = 0.9
_FAST = {"reassoc", "contract"}


@numba.njit(nogil=True, cache=True, fastmath=_FAST)
def _unit_sums(parts: tuple, weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    offsets, columns, shares = parts
    vectors, inverses = np.zeros((len(rows), weights.shape[1]), np.float32), np.empty(len(rows), np.float32)
    for place, row in enumerate(rows):
        vector, square = vectors[place], np.float32(0)
        for entry in range(offsets[row], offsets[row + 1]):
            part, share = weights[columns[entry]], shares[entry]
            for axis in range(len(vector)):
                vector[axis] += share * part[axis]
        for axis in range(len(vector)):
            square += vector[axis] * vector[axis]
        inverses[place] = inverse = np.float32(1 / (np.sqrt(square) + 1e-6))
        for axis in range(len(vector)):
            vector[axis] *= inverse
    return vectors, inverses


@numba.njit(nogil=True, cache=True, fastmath=_FAST, inline="always")
def _step(weight: np.ndarray, gradient: np.ndarray, squares: np.ndarray, row: int, rate: float) -> None:
    square = np.float32(0)
    for axis in range(len(weight)):
        square += gradient[axis] * gradient[axis]
    squares[row] = MEMORY * squares[row] + square
    size = np.float32(rate / np.sqrt(squares[row] + 1e-12))
    for axis in range(len(weight)):
        weight[axis] -= size * gradient[axis]


@numba.njit(nogil=True, cache=True, fastmath=_FAST)
def _update(
    parts: tuple,
    weights: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    read: tuple,
    gradients: np.ndarray,
    rate: float,
) -> None:
    (offsets, columns, shares), (vectors, inverses), own_count = parts, read, len(parts[0]) - 1
    shared = np.zeros((len(weights) - own_count, weights.shape[1]), np.float32)
    for place, row in enumerate(rows):
        vector, gradient, along = vectors[place], gradients[place], np.float32(0)
        for axis in range(len(vector)):
            along += vector[axis] * gradient[axis]
        for axis in range(len(vector)):
            gradient[axis] = (gradient[axis] - along * vector[axis]) * inverses[place]
        for entry in range(offsets[row], offsets[row + 1]):
            if columns[entry] < own_count:
                _step(weights[columns[entry]], gradient, squares, columns[entry], rate)
            else:
                total, share = shared[columns[entry] - own_count], shares[entry]
                for axis in range(len(vector)):
                    total[axis] += share * gradient[axis]
    for place in range(len(shared)):
        _step(weights[own_count + place], shared[place], squares, own_count + place, rate)


@dataclass(frozen=True)
class ItemEmbeddings:
    """`weights` has a row for each item of the catalogue, then one for each attribute; `parts` sums them to items.

    `squares` holds each row's running sum of squared gradients. An item that was never seen has only its attributes.
    """

    parts: sparse.csr_array
    weights: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(
        cls, attributes: sparse.csr_array, seen: np.ndarray, weights: np.ndarray, squares: np.ndarray
    ) -> ItemEmbeddings:
        parts = sparse.hstack([sparse.diags_array(seen.astype(np.float32)), unit_rows(attributes)], format="csr")
        parts.eliminate_zeros()
        return cls(csr(parts.data, parts.indices, parts.indptr, parts.shape[1]), weights, squares)

    @property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.parts.indptr, self.parts.indices, self.parts.data

    def read(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some items' unit vectors, and the inverses of their lengths before scaling."""
        return _unit_sums(self._parts, self.weights, items.astype(np.int64))

    def update(
        self, items: np.ndarray, read: tuple[np.ndarray, np.ndarray], gradients: np.ndarray, rate: float
    ) -> None:
        """A step of RMSProp by row, from the `gradients` of the vectors that were `read`. It overwrites them."""
        _update(self._parts, self.weights, self.squares, items.astype(np.int64), read, gradients, rate)

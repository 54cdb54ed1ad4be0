"""Small operations on sparse matrices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from stages.core.groups import Groups
from stages.prepare.next_item.sessions import csr
from stages.retrieve.shared.kernels import multiply


def rows_of(matrix: sparse.csr_array) -> Groups:
    return Groups(matrix.indptr.astype(np.int64))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    return csr(values, matrix.indices, matrix.indptr, matrix.shape[1])


def binary(matrix: sparse.csr_array) -> sparse.csr_array:
    return with_values(matrix, np.ones_like(matrix.data))


def scale_rows(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    return with_values(matrix, matrix.data * rows_of(matrix).spread(factors.astype(np.float32)))


def scale_columns(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
    """Columns scaled by 0 lose their entries."""
    scaled = with_values(matrix, matrix.data * factors[matrix.indices]).copy()
    scaled.eliminate_zeros()
    return scaled


def inverse(values: np.ndarray, power: float = 1.0) -> np.ndarray:
    """`values ** -power`, and 0 where a value is 0."""
    return np.where(values > 0, np.where(values > 0, values, 1.0) ** -power, 0.0)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    return scale_rows(matrix, inverse(rows_of(matrix).sum(matrix.data**2), 0.5))


def tiled(values: np.ndarray, columns: np.ndarray, width: int, filled: np.ndarray | None = None) -> sparse.csr_array:
    """A sparse matrix from a dense block of `values` that stands in these `columns` and in the rows of a mask."""
    rows = np.arange(len(values) + 1) if filled is None else np.append(0, filled.cumsum())
    return csr(values.ravel(), np.tile(columns, len(values)), rows * len(columns), width)


def widened(matrix: sparse.csr_array, width: int) -> sparse.csr_array:
    return csr(matrix.data, matrix.indices, matrix.indptr, width)


def summed(matrices: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """The sum, with an entry wherever a term has one. SciPy's would drop zeros and sort."""
    rows, count = matrices[0].shape[0], len(matrices)
    picks = np.arange(rows * count).reshape(count, rows).T.ravel()
    return multiply(
        csr(np.ones(len(picks)), picks, np.arange(rows + 1) * count, len(picks)), sparse.vstack(matrices, "csr")
    )

"""Tree leaves as inputs: the leaves a row reaches, compressed by randomised truncated SVD."""

from warnings import catch_warnings

import numpy as np
import torch
from scipy import sparse

from stages.core.files import Arrays

OVERSAMPLING = 10
POWER_ITERATIONS = 2


def _one_hot(leaves: np.ndarray, starts: np.ndarray) -> sparse.csr_array:
    columns = np.minimum(leaves.astype(np.int64) + starts[:-1], starts[1:] - 1)
    offsets = np.arange(len(leaves) + 1) * leaves.shape[1]
    return sparse.csr_array((np.ones(leaves.size, np.float32), columns.ravel(), offsets), (len(leaves), starts[-1]))


def fit_projection(leaves: np.ndarray, size: int, seed: int) -> Arrays:
    """The top right singular vectors of a sample's one-hot leaves (Halko et al. 2011)."""
    # Each tree has a spare column, for leaves that the sample never reached.
    starts = np.append(0, np.cumsum(leaves.max(0).astype(np.int64) + 2))
    matrix = _one_hot(leaves, starts)
    offsets, columns, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with torch.random.fork_rng([]), catch_warnings(action="ignore", category=UserWarning):
        torch.manual_seed(seed)
        tensor = torch.sparse_csr_tensor(offsets, columns, values, size=matrix.shape)
        found = torch.svd_lowrank(tensor, min(size + OVERSAMPLING, *matrix.shape), POWER_ITERATIONS)
    components = found[2][:, :size].numpy().copy()
    projected = matrix @ components
    # One scale for all, so that the weak directions stay weak.
    components /= projected.std(0).mean() + 1e-9
    return {"leaf_starts": starts, "leaf_components": components, "leaf_means": (matrix @ components).mean(0)}


def project(leaves: np.ndarray, projection: Arrays) -> np.ndarray:
    return _one_hot(leaves, projection["leaf_starts"]) @ projection["leaf_components"] - projection["leaf_means"]

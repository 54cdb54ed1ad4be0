"""Item vectors for session networks: an item's own embedding plus those of its attributes."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from stages.retrieve.shared.matrices import unit_rows


class _Bags(nn.Module):
    """The product of a fixed sparse matrix with a dense one."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.from_numpy(matrix.indices))
        self.offsets = nn.Buffer(torch.from_numpy(matrix.indptr[:-1]))
        self.weights = nn.Buffer(torch.from_numpy(matrix.data))

    def forward(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, dense.detach(), self.offsets, mode="sum", per_sample_weights=self.weights
        )


class _SparseProduct(torch.autograd.Function):
    """`embedding_bag` sorts its indices in every backward pass; a stored transpose does not."""

    @staticmethod
    def forward(context: Any, dense: Tensor, matrix: _Bags, transposed: _Bags) -> Tensor:
        context.transposed = transposed
        return matrix(dense)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.transposed(gradients[0].contiguous()), None, None


class ItemEmbeddings(nn.Module):
    """Unit vectors, with row 0 for padding. An item that was never `seen` has only its attributes."""

    def __init__(self, attributes: sparse.csr_array, seen: np.ndarray, width: int) -> None:
        super().__init__()
        parts = sparse.hstack(
            [sparse.diags_array(seen.astype(np.float32)), unit_rows(attributes[:, np.unique(attributes.indices)])],
            format="csr",
        )
        parts = sparse.vstack([sparse.csr_array((1, parts.shape[1]), dtype=np.float32), parts], format="csr")
        self.parts, self.transposed = _Bags(parts), _Bags(parts.T.tocsr())
        self.count = parts.shape[0]
        self.weight = nn.Parameter(0.1 * torch.randn(parts.shape[1], width))

    def forward(self) -> Tensor:
        summed = _SparseProduct.apply(self.weight, self.parts, self.transposed)
        return summed * (torch.linalg.vector_norm(summed, dim=1, keepdim=True) + 1e-6).reciprocal()

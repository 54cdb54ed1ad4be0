"""What a session network's own file supplies: how views become one vector."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stages.retrieve.shared.examples import Reading


@dataclass(frozen=True)
class Views:
    """A `Reading` with vectors for its items, and each session's kind of target."""

    vectors: Tensor
    sessions: Tensor
    places: Tensor
    dwell: Tensor
    kinds: Tensor

    @property
    def last(self) -> Tensor:
        return self.vectors[: len(self.kinds)]

    def mean(self, weights: Tensor) -> Tensor:
        """Each session's weighted mean vector."""
        totals = weights.new_zeros(len(self.kinds)).index_add(0, self.sessions, weights)
        return (
            torch.zeros_like(self.last).index_add(0, self.sessions, self.vectors * weights[:, None]) / totals[:, None]
        )


class Encoder(nn.Module):
    def forward(self, views: Views) -> Tensor:
        raise NotImplementedError

    def item_tower(self, items: Tensor) -> Tensor:
        """The vectors that sessions are compared with; by default tied to the input ones."""
        return items

    def encode(self, table: Tensor, views: Reading, kinds: np.ndarray) -> Tensor:
        """Unit session vectors, from views whose items are rows of a `table` of vectors."""
        items, *context = (torch.from_numpy(array).to(table.device) for array in (*views, kinds))
        return functional.normalize(self(Views(table.index_select(0, items), *context)).to(table.dtype), dim=1)

"""The sampled softmax that session networks are trained under."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stages.core.tensors import fast_type, on_device


def sampling_correction(items: np.ndarray, count: int, batch: int, negatives: int) -> np.ndarray:
    """Minus the log of each item's chance of being among a batch's targets or negatives."""
    shares = np.bincount(items, minlength=count) / len(items)
    return -np.log1p(-((1 - shares) ** batch) * (1 - 1 / count) ** negatives)


@dataclass(frozen=True)
class SampledSoftmax:
    """A batch's targets compete with each other and with `negatives` evenly drawn items, less a `correction`."""

    negatives: int
    correction: np.ndarray
    item_tower: Callable[[Tensor], Tensor]
    random: np.random.Generator

    def backward(
        self, queries: Tensor, table: Tensor, targets: np.ndarray, hidden: np.ndarray, weights: np.ndarray
    ) -> None:
        """Back-propagate the weighted cross-entropy, with each row's `hidden` items out of the running.

        The gradient is written out, since that takes half as many passes over the logits as autograd.
        """

        def tensor(array: np.ndarray) -> Tensor:
            return on_device(array, queries.device)

        columns = np.unique(
            np.concatenate([[0], targets, self.random.integers(len(self.correction), size=self.negatives)])
        )
        places = np.zeros(len(self.correction), int)
        places[columns] = np.arange(len(columns))
        items, fast = self.item_tower(table.index_select(0, tensor(columns))), fast_type(queries.device)
        shares = tensor(weights / max(weights.sum(), 1e-30))[:, None]
        with torch.no_grad():
            fast_items = items.to(fast)
            logits = torch.addmm(tensor(self.correction[columns]).to(fast), queries.to(fast), fast_items.T)
            errors = logits.scatter_(1, tensor(places[hidden]), -1e4).softmax(1)
            errors[torch.arange(len(targets)), tensor(places[targets])] -= 1
            gradients = (errors @ fast_items).float() * shares, (errors.T @ (queries * shares).to(fast)).float()
        torch.autograd.backward([queries, items], gradients)

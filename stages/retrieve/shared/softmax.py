"""The sampled softmax that session networks are trained under."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stages.core.tensors import fast_type, on_device
from stages.retrieve.shared.examples import Reading


@dataclass(frozen=True)
class Sampled:
    """The `items` that a batch touches: first those that compete, each with a `correction`, then the other views.

    `views` and `targets` name their items by their place there.
    """

    items: np.ndarray
    correction: np.ndarray
    views: Reading
    targets: np.ndarray

    def backward(self, queries: Tensor, competing: Tensor, weights: np.ndarray) -> None:
        """Back-propagate the weighted cross-entropy, with each row's views out of the running.

        The gradient is written out, since that takes half as many passes over the logits as autograd.
        """

        def tensor(array: np.ndarray) -> Tensor:
            return on_device(array, queries.device)

        fast, hidden = fast_type(queries.device), self.views.items < len(competing)
        shares = tensor(weights / max(weights.sum(), 1e-30))[:, None]
        with torch.no_grad():
            items = competing.to(fast)
            logits = (queries.to(fast) @ items.T).add_(tensor(self.correction).to(fast))
            logits[tensor(self.views.sessions[hidden]), tensor(self.views.items[hidden])] = -1e4
            errors = logits.softmax(1)
            errors[torch.arange(len(queries)), tensor(self.targets)] -= 1
            gradients = (errors @ items).float() * shares, (errors.T @ (queries * shares).to(fast)).float()
        torch.autograd.backward([queries, competing], gradients)


class Sampler:
    """A batch's targets compete with each other and with `negatives` items drawn evenly from the `vocabulary`."""

    def __init__(
        self, counts: np.ndarray, vocabulary: np.ndarray, batch: int, negatives: int, random: np.random.Generator
    ) -> None:
        self.vocabulary, self.negatives, self.random = vocabulary, negatives, random
        missed = (1 - counts / counts.sum()) ** batch * (1 - 1 / len(vocabulary)) ** negatives
        # Minus the log of each item's chance of being among those that compete.
        self.correction = -np.log1p(-missed).astype(np.float32)
        self.places = np.zeros(len(counts), np.int64)

    def _distinct(self, items: np.ndarray) -> np.ndarray:
        """A mask of each item's first mention, without sorting."""
        self.places[items[::-1]] = np.arange(len(items))[::-1]
        return self.places[items] == np.arange(len(items))

    def sample(self, views: Reading, targets: np.ndarray) -> Sampled:
        negatives = self.vocabulary[self.random.integers(len(self.vocabulary), size=self.negatives)]
        every = np.concatenate([targets, negatives, views.items])
        first = self._distinct(every)
        items = every[first]
        self.places[items] = np.arange(len(items))
        correction = self.correction[items[: first[: len(targets) + len(negatives)].sum()]]
        return Sampled(items, correction, views._replace(items=self.places[views.items]), self.places[targets])

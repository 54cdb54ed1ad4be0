"""Two towers (Kraus 2023, 1.3.7): ReLU networks map a session and an item to unit vectors.

An item's input is its id and attributes; a session's is its last view and the 1/p-weighted mean of its views.
Training is a softmax over sampled negatives, weighted by the target's rating.
"""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from stages.core.settings import Count, Positive
from stages.retrieve.shared import neural
from stages.retrieve.shared.encoder import Encoder, Views
from stages.retrieve.shared.examples import KINDS

NEEDS = ("sequences",)
GIVES_LOG_PROBABILITIES = True


class Settings(neural.SessionNetworkSettings):
    """`rectified` gives every layer a bias and a ReLU, as the thesis does. Otherwise only hidden ones have the ReLU."""

    layers: Count = 2
    rectified: bool = False
    purchase_weight: Positive = 2.0


def _tower(inputs: int, settings: Settings) -> nn.Module:
    widths = [inputs, *[2 * settings.width] * (settings.layers - 1), settings.width]
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair, bias=settings.rectified), nn.ReLU())]
    return nn.Sequential(*(layers if settings.rectified else layers[:-1]))


class Towers(Encoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.sessions = _tower(2 * settings.width + KINDS, settings)
        self.items = _tower(settings.width, settings)

    def forward(self, views: Views) -> Tensor:
        mean = views.mean(1 / (views.places + 1).to(views.vectors.dtype))
        kinds = functional.one_hot(views.kinds, KINDS).to(mean.dtype)
        return self.sessions(torch.cat([self.dropout(views.last), self.dropout(mean), kinds], 1))

    def item_tower(self, items: Tensor) -> Tensor:
        return functional.normalize(self.items(items), dim=1)


fit = partial(neural.fit, build=Towers)
fit_on = partial(neural.fit_on, build=Towers)
score = partial(neural.score, build=Towers)

"""A bidirectional LSTM over the items of a slate (Volkovs et al. 2019, 4)."""

import torch
from torch import Tensor, nn

from stages.core.settings import Count
from stages.rank.networks.shared.network import ListEncoder, NetworkSettings
from stages.rank.networks.shared.ranker import NetworkRanker


class Settings(NetworkSettings):
    state: Count = 100


class BothWays(ListEncoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.width = settings.width + 2 * settings.state
        self.down, self.up = (nn.LSTM(settings.width, settings.state, batch_first=True) for _ in range(2))

    def forward(self, items: Tensor, present: Tensor) -> Tensor:
        # Each list is reversed within its own length, so padding comes last in both directions.
        places = torch.arange(items.shape[1], device=items.device)
        mirror = torch.where(present, present.sum(1, keepdim=True) - 1 - places, places)[..., None]
        upwards = self.up(items.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        return torch.cat([items, self.down(items)[0], upwards], -1)


class Ranker(NetworkRanker):
    encoder = staticmethod(BothWays)

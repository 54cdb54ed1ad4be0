"""Each item beside a summary of its slate, in which the likeliest items weigh most. The cheapest of the networks."""

import torch
from torch import Tensor, nn

from stages.rank.networks.shared.network import ListEncoder, NetworkSettings
from stages.rank.networks.shared.ranker import NetworkRanker


class Settings(NetworkSettings):
    pass


class Summarised(ListEncoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.width = settings.width
        self.attend, self.mix = nn.Linear(settings.width, 1), nn.Linear(settings.width, settings.width)

    def forward(self, items: Tensor, present: Tensor) -> Tensor:
        shares = self.attend(items)[..., 0].masked_fill(~present, -torch.inf).softmax(1)
        return items + self.mix(shares[:, None] @ items)


class Ranker(NetworkRanker):
    encoder = staticmethod(Summarised)

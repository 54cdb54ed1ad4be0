"""A tied-softmax session network: attention over the last views, then a small residual MLP."""

from functools import partial

import torch
from torch import Tensor, nn

from stages.retrieve.shared import neural
from stages.retrieve.shared.examples import DWELL_CODES, KINDS


class Settings(neural.NetworkSettings):
    pass


class Pooling(neural.Encoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.by_position = nn.Parameter(-torch.log1p(torch.arange(settings.views)).repeat(KINDS, 1))
        self.by_dwell = nn.Parameter(torch.zeros(DWELL_CODES))
        self.attend = nn.Linear(width, width)
        self.kinds = nn.Embedding(KINDS, width, _weight=torch.zeros(KINDS, width))
        self.dropout = nn.Dropout(settings.dropout)
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, views: Tensor, present: Tensor, dwell: Tensor, kinds: Tensor) -> Tensor:
        last, kind = views[:, 0], self.kinds(kinds)
        logits = (views * self.attend(last + kind)[:, None]).sum(2) + self.by_position[kinds] + self.by_dwell[dwell]
        pooled = (views * logits.masked_fill(~present, -torch.inf).softmax(1)[:, :, None]).sum(1)
        pooled = self.dropout(pooled)
        return pooled + self.mix(torch.cat([pooled + kind, last], 1))


fit = partial(neural.fit, build=Pooling)
score = partial(neural.score, build=Pooling)

"""A GRU over a session's last views (Hidasi et al. 2016), with attribute embeddings and a tied softmax."""

from functools import partial

import torch
from torch import Tensor, nn

from stages.core.settings import Count
from stages.retrieve.shared import neural
from stages.retrieve.shared.examples import DWELL_CODES, KINDS


class Settings(neural.NetworkSettings):
    views: Count = 8


class Recurrent(neural.Encoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.dwell = nn.Embedding(DWELL_CODES, width, _weight=torch.zeros(DWELL_CODES, width))
        self.kinds = nn.Embedding(KINDS, width, _weight=torch.zeros(KINDS, width))
        self.cell = nn.GRUCell(width, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.out = nn.Linear(width, width)

    def forward(self, views: Tensor, present: Tensor, dwell: Tensor, kinds: Tensor) -> Tensor:
        state = self.kinds(kinds)
        steps = views.unbind(1)
        for place in reversed(range(len(steps))):
            rows = present[:, place].nonzero()[:, 0]
            inputs = 4 * steps[place].index_select(0, rows) + self.dwell(dwell[rows, place])
            state = state.index_copy(0, rows, self.cell(inputs, state.index_select(0, rows)).to(state.dtype))
        return self.dropout(steps[0]) + self.out(self.dropout(state))


fit = partial(neural.fit, build=Recurrent)
score = partial(neural.score, build=Recurrent)

"""A GRU over a session's last views (Hidasi et al. 2016), with attribute embeddings and a tied softmax."""

from functools import partial

import torch
from torch import Tensor, nn

from stages.core.settings import Count
from stages.retrieve.shared import neural
from stages.retrieve.shared.encoder import Encoder, Views
from stages.retrieve.shared.examples import DWELL_CODES, KINDS

NEEDS = ("sequences",)
GIVES_LOG_PROBABILITIES = True
# Item vectors have unit length, which is too little to move the gates.
INPUT_SCALE = 4


class Settings(neural.SessionNetworkSettings):
    views: Count = 8


class Recurrent(Encoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.dwell = nn.Embedding(DWELL_CODES, width, _weight=torch.zeros(DWELL_CODES, width))
        self.kinds = nn.Embedding(KINDS, width, _weight=torch.zeros(KINDS, width))
        self.cell = nn.GRUCell(width, width)
        self.dropout = nn.Dropout(settings.dropout)
        self.out = nn.Linear(width, width)

    def forward(self, views: Views) -> Tensor:
        state, counts = self.kinds(views.kinds), views.places.bincount(minlength=1).tolist()
        inputs = INPUT_SCALE * views.vectors + self.dwell(views.dwell)
        for step, sessions in zip(inputs.split(counts)[::-1], views.sessions.split(counts)[::-1], strict=True):
            state = state.index_copy(0, sessions, self.cell(step, state.index_select(0, sessions)).to(state.dtype))
        return self.dropout(views.last + self.out(state))


fit = partial(neural.fit, build=Recurrent)
fit_on = partial(neural.fit_on, build=Recurrent)
score = partial(neural.score, build=Recurrent)

"""A tied-softmax session network: attention over the last views, then a small residual MLP."""

from functools import partial

import torch
from torch import Tensor, nn

from stages.retrieve.shared import neural
from stages.retrieve.shared.encoder import Encoder, Views
from stages.retrieve.shared.examples import DWELL_CODES, KINDS

NEEDS = ("sequences",)
GIVES_LOG_PROBABILITIES = True


class Settings(neural.SessionNetworkSettings):
    pass


class Pooling(Encoder):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        width = settings.width
        self.places = settings.views
        by_position = -torch.log1p(torch.arange(settings.views)).repeat(KINDS)
        self.by_position = nn.Embedding(KINDS * settings.views, 1, _weight=by_position[:, None])
        self.by_dwell = nn.Embedding(DWELL_CODES, 1, _weight=torch.zeros(DWELL_CODES, 1))
        self.attend = nn.Linear(width, width)
        self.kinds = nn.Embedding(KINDS, width, _weight=torch.zeros(KINDS, width))
        self.dropout = nn.Dropout(settings.dropout)
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.GELU(), nn.Linear(width, width))

    def forward(self, views: Views) -> Tensor:
        kind = self.kinds(views.kinds)
        asked = self.attend(views.last + kind).to(kind.dtype).index_select(0, views.sessions)
        position = self.by_position(views.kinds[views.sessions] * self.places + views.places)
        logits = (views.vectors * asked).sum(1) + (position + self.by_dwell(views.dwell))[:, 0]
        pooled = self.dropout(views.mean(logits.clamp(-30, 30).exp()))
        return pooled + self.mix(torch.cat([pooled + kind, views.last], 1))


fit = partial(neural.fit, build=Pooling)
fit_on = partial(neural.fit_on, build=Pooling)
score = partial(neural.score, build=Pooling)

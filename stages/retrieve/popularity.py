"""Time-decayed popularity (Kraus 2023, 3.4.2): each purchase counts `1 / log(2 + days ago)`, in ticks.

The thesis has `1 + days`, which divides by zero on the last day.
"""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import History
from stages.retrieve.shared import baselines
from stages.retrieve.shared.interface import RetrieverSettings


class Settings(RetrieverSettings):
    view_weight: Weight = 0.0
    max_items: Count = 5000


def fit(history: History, settings: Settings) -> Arrays:
    decay = 1 / np.log(2 + np.floor(history.ticks))
    counts = history.count(decay, np.where(history.bought, 1, settings.view_weight))
    return baselines.fit(counts, history, settings.max_items)


score = baselines.score

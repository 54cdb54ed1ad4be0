"""Time-decayed popularity (Kraus 2023, 3.4.2): each purchase counts `1 / log(2 + days ago)`.

The thesis has `1 + days`, which divides by zero on the last day.
"""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.interface import RetrieverSettings
from stages.retrieve.shared.matrices import tiled


class Settings(RetrieverSettings):
    view_weight: Weight = 0.0
    max_items: Count = 5000


def fit(history: History, settings: Settings) -> Arrays:
    decay = 1 / np.log(2 + np.floor(history.ages))
    counts = history.count(decay, np.where(history.bought, 1, settings.view_weight)) * history.allowed
    items = np.argsort(-counts, kind="stable")[: min(settings.max_items, int(np.count_nonzero(counts)))]
    # As a share of all purchases, so that windows with more history give scores on the same scale.
    return {"items": items.astype(np.int32), "shares": (counts[items] / counts.sum()).astype(np.float32)}


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    return tiled(np.tile(model["shares"], (len(sessions), 1)), model["items"], sessions.item_count)

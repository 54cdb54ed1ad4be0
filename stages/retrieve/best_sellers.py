"""What most users took lately, which is also the list of a new user. A user counts once for an item."""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Count, Positive
from stages.prepare.next_item.history import History
from stages.retrieve.shared import baselines
from stages.retrieve.shared.interface import RetrieverSettings

NEEDS = ("users",)


class Settings(RetrieverSettings):
    """Only events that were answers count. Without times nothing decays."""

    half_life_ticks: Positive = 3.0
    max_items: Count = 1000


def fit(history: History, settings: Settings) -> Arrays:
    users = history.by_user
    decay = 0.5 ** (users.columns["ticks"] / settings.half_life_ticks) if history.catalogue.clock.tick_days else 1.0
    taken = users.matrix(users.columns["bought"] * decay)
    return baselines.fit(
        np.bincount(taken.indices, np.minimum(taken.data, 1), history.item_count), history, settings.max_items
    )


score = baselines.score

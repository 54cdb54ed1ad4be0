"""Users as vectors over items, in which recent baskets weigh more (after TIFU-KNN, Hu et al. 2020)."""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Positive
from stages.prepare.next_item.history import HALF_LIFE_TICKS, HalfLife, History
from stages.prepare.next_item.sessions import Sessions
from stages.read.times import DAY
from stages.retrieve.shared.interface import RetrieverSettings


class ProfileSettings(RetrieverSettings):
    """An event's weight halves with every `half_life_baskets` since, and with every `half_life_days` of age."""

    half_life_baskets: Positive = 30.0
    half_life_days: HalfLife = "auto"


def fit(history: History, settings: ProfileSettings) -> Arrays:
    tick_days, given = history.catalogue.clock.tick_days, settings.half_life_days
    days = np.inf if not (tick_days and given) else HALF_LIFE_TICKS * tick_days if given == "auto" else given
    return {"half_life_days": np.array(days)}


def weighted(model: Arrays, events: Sessions, asked: np.ndarray, settings: ProfileSettings) -> sparse.csr_array:
    """Sequences x items, as of the times when they are `asked` about."""
    days = (events.groups.spread(asked) - events.times) / DAY
    half_lives = (events.places - 1) / settings.half_life_baskets + days / model["half_life_days"]
    return events.matrix(0.5 ** np.minimum(half_lives, 60))


def of_queries(model: Arrays, sessions: Sessions, settings: ProfileSettings) -> sparse.csr_array:
    return weighted(model, sessions.user_events, sessions.asked, settings)

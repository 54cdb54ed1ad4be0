"""The user's own items: each event counts less for every basket since, and for its age."""

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared import profiles
from stages.retrieve.shared.matrices import scale_columns

NEEDS = ("users",)


class Settings(profiles.ProfileSettings):
    pass


def fit(history: History, settings: Settings) -> Arrays:
    """Popularity only orders the items of one basket, which nothing else tells apart."""
    popularity = np.log1p(history.activity)
    return profiles.fit(history, settings) | {"factors": 1 + 0.2 * popularity / popularity.max()}


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    return scale_columns(profiles.of_queries(model, sessions, settings), model["factors"])

"""The items of the most similar users, by the cosine of their profiles with rare items weighted up."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Positive, Weight
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared import profiles
from stages.retrieve.shared.kernels import multiply, top
from stages.retrieve.shared.matrices import inverse, rows_of, scale_columns, scale_rows, unit_rows, with_values

NEEDS = ("users",)


class Settings(profiles.ProfileSettings):
    """An item finds only the `max_users` to whom it matters most, so that a query's cost has a bound."""

    neighbours: Annotated[int, Field(ge=1, le=5000)] = 150
    half_life_baskets: Positive = 3.0
    max_users: Count = 1000
    idf_power: Weight = 1.0
    similarity_power: Weight = 2.0


def _directions(profile: sparse.csr_array, idf: np.ndarray) -> sparse.csr_array:
    return unit_rows(scale_columns(with_values(profile, np.sqrt(profile.data)), idf))


def fit(history: History, settings: Settings) -> Arrays:
    model, users = profiles.fit(history, settings), history.by_user
    profile = profiles.weighted(model, users, np.full(len(users), history.ended[-1]), settings)
    idf = (
        np.log1p(len(users) * inverse(np.bincount(profile.indices, minlength=history.item_count))) ** settings.idf_power
    )
    votes = with_values(profile, np.sqrt(profile.data))
    return model | {
        "idf": idf,
        "holders": top(_directions(profile, idf).T.tocsr(), settings.max_users),
        "votes": scale_columns(scale_rows(votes, inverse(rows_of(votes).sizes, 0.5)), history.allowed),
    }


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    holders, count = model["holders"], len(sessions)
    cosines = multiply(_directions(profiles.of_queries(model, sessions, settings), model["idf"]), holders)
    themselves = csr(np.ones(count), sessions.user_codes, np.arange(count + 1), holders.shape[1])
    nearest = top(cosines, settings.neighbours, banned=themselves)
    weights = nearest.data**settings.similarity_power
    return multiply(scale_rows(with_values(nearest, weights), inverse(rows_of(nearest).sum(weights))), model["votes"])

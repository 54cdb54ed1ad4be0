"""UserKNN (Kraus 2023, 1.3.3 and 3.4.5): the ratings of the most similar sessions, weighted by cosine."""

from typing import Annotated

from pydantic import Field
from scipy import sparse

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared import tables
from stages.retrieve.shared.kernels import multiply, top
from stages.retrieve.shared.matrices import binary, scale_columns, unit_rows


class Settings(tables.RatingSettings):
    neighbours: Annotated[int, Field(ge=1, le=5000)] = 200


def fit(history: History, settings: Settings) -> Arrays:
    ratings = tables.ratings(history, settings)
    return {"sessions_of_items": unit_rows(ratings).T.tocsr(), "ratings": scale_columns(ratings, history.allowed)}


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    cosines = multiply(unit_rows(binary(sessions.matrix())), model["sessions_of_items"])
    return multiply(top(cosines, settings.neighbours), model["ratings"])

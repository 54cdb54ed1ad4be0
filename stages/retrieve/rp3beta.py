"""RP3beta (Paudel et al. 2016): a walk from an item through a session to an item, less that item's popularity."""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.retrieve.shared import tables
from stages.retrieve.shared.matrices import binary, inverse, scale_columns, scale_rows


class Settings(tables.TableSettings):
    views: Count = 20
    alpha: Weight = 0.6
    beta: Weight = 0.22
    half_life_days: HalfLife = "auto"


def fit(history: History, settings: Settings) -> Arrays:
    sessions = binary(history.sessions.matrix())
    items = sessions.T.tocsr()
    degrees = np.diff(items.indptr)
    onward = scale_rows(
        sessions, history.decay(settings.half_life_days) * inverse(np.diff(sessions.indptr), settings.alpha)
    )
    onward = scale_columns(onward, inverse(degrees, settings.beta))
    return tables.product_table(
        scale_rows(items, inverse(degrees, settings.alpha)), onward, history.allowed, settings.neighbours
    )


score = tables.score

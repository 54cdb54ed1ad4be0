"""What follows an item in its buyers' later baskets, against how common both items are."""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables
from stages.retrieve.shared.matrices import inverse, scale_columns, scale_rows

NEEDS = ("baskets",)


class Settings(tables.TableSettings):
    """Each user's last basket is paired with their earlier ones, the `p`-th before it weighing `1 / p`."""

    views: Count = 20
    source_power: Weight = 0.5
    target_power: Weight = 0.3


def fit(history: History, settings: Settings) -> Arrays:
    users = history.by_user
    earlier, last = users.matrix(inverse(users.places - 1)), users.matrix(users.places == 1)
    sources = scale_rows(earlier, inverse(np.diff(earlier.indptr), 0.5)).T.tocsr()
    targets = scale_rows(last, inverse(np.diff(last.indptr), 0.5))
    sources = scale_rows(sources, inverse(sources.sum(1) + 1, settings.source_power))
    targets = scale_columns(targets, inverse(targets.sum(0) + 1, settings.target_power))
    return tables.product_table(sources, targets, history.allowed, settings.neighbours)


score = tables.score

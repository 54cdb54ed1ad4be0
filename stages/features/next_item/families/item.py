"""The thesis's item features (Kraus 2023, 3.5.2), as rates so that windows with more history compare."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History

MONTH = 30


def fit(history: History) -> Arrays:
    month, ages, bought = history.ages < MONTH, history.ages, history.bought
    purchases, views = history.count(month, bought), history.count(month, ~bought)
    return {
        "purchases": history.rate(month, bought),
        "views": history.rate(month, ~bought),
        "conversion": ratio(purchases, views),
        "trend": history.rate(ages < 7, bought) - history.rate((ages >= 7) & (ages < 14), bought),
        "decayed": history.rate(month / np.log(2 + np.floor(ages)), bought),
    }


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    for key, feature in {
        "purchases": Feature("purchase_rate_last_month", "Purchases per 1,000 sessions in the last 30 days"),
        "views": Feature("view_rate_last_month", "Views per 1,000 sessions in the last 30 days"),
        "conversion": Feature("conversion_last_month", "Purchases per view in the last 30 days"),
        "trend": Feature("purchase_trend", "The last week's purchase rate less that of the week before"),
        "decayed": Feature("decayed_popularity", "The last 30 days' purchase rate, decayed by the log of age"),
    }.items():
        yield feature, batch.of_item(statistics[key])
    yield Feature("attribute_count", "How many attributes the item has"), batch.attribute_counts

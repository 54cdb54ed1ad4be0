"""The thesis's item features (Kraus 2023, 3.5.2), as rates so that windows with more history compare."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History

NEEDS = ("sequences",)
MONTH = 30


def fit(history: History) -> Arrays:
    month, ages, bought = history.ticks < MONTH, history.ticks, history.bought
    purchases, views = history.count(month, bought), history.count(month, history.viewed)
    return {
        "purchases": history.rate(month, bought),
        "views": history.rate(month, history.viewed),
        "conversion": ratio(purchases, views),
        "trend": history.rate(ages < 7, bought) - history.rate((ages >= 7) & (ages < 14), bought),
        "decayed": history.rate(month / np.log(2 + np.floor(ages)), bought),
    }


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    clock = batch.catalogue.clock
    month, period, week = "month" if clock.tick_days == 1 else clock.label(MONTH), clock.words(MONTH), clock.words(7)
    for key, feature in {
        "purchases": Feature(
            f"purchase_rate_last_{month}", f"The item's purchases per 1,000 sessions in the last {period}"
        ),
        "views": Feature(f"view_rate_last_{month}", f"The item's views per 1,000 sessions in the last {period}"),
        "conversion": Feature(f"conversion_last_{month}", f"The item's purchases per view in the last {period}"),
        "trend": Feature(
            "purchase_trend",
            f"The item's purchases per 1,000 sessions in the last {week}, minus the rate in the {week} before",
        ),
        "decayed": Feature(
            "decayed_popularity",
            f"The item's purchases per 1,000 sessions in the last {period}, recent sessions weighing more",
        ),
    }.items():
        yield feature, batch.of_item(statistics[key])
    yield Feature("attribute_count", "How many attributes the item has"), batch.attribute_counts

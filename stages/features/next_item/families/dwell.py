"""Where the visitor lingered."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch

NEEDS = ("sequences", "times")


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    sessions, views = batch.sessions, batch.sessions.groups
    attention = sessions.attention
    longest = attention == views.spread(views.max(attention))
    longest = views.from_end == views.spread(views.min(np.where(longest, views.from_end, np.inf)))
    profile = batch.attributes_of(attention / views.spread(views.sum(attention)))
    previous = views.max(np.where(views.from_end == 2, sessions.dwell, np.nan))
    yield (
        Feature("session_seconds", "Seconds from the first view to the last", per_query=True),
        views.sum(np.nan_to_num(sessions.dwell)),
    )
    yield Feature("previous_dwell", "Seconds spent on the view before the last", per_query=True), previous
    yield Feature("longest_dwell", "The most seconds spent on one view", per_query=True), views.max(sessions.dwell)
    yield (
        Feature("jaccard_longest_view", "Attribute Jaccard with the view that held the visitor longest"),
        batch.jaccard(longest),
    )
    yield (
        Feature(
            "agreement_by_dwell", "The share of the session's time spent on each of the item's attributes, averaged"
        ),
        ratio(batch.overlap(profile), batch.attribute_counts),
    )

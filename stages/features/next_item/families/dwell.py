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
        Feature("session_seconds", "Seconds from the session's first view to its last", per_query=True),
        views.sum(np.nan_to_num(sessions.dwell)),
    )
    yield Feature("previous_dwell", "Seconds spent on the session's second last view", per_query=True), previous
    yield (
        Feature("longest_dwell", "The most seconds that the session spent on one view", per_query=True),
        views.max(sessions.dwell),
    )
    yield (
        Feature(
            "jaccard_longest_view",
            "Jaccard similarity of the attributes of the item and the view on which the session spent longest",
        ),
        batch.jaccard(longest),
    )
    yield (
        Feature(
            "agreement_by_dwell",
            "The share of the session's time spent on views with an attribute, averaged over the item's attributes",
        ),
        ratio(batch.overlap(profile), batch.attribute_counts),
    )

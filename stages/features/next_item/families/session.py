"""The thesis's session features (Kraus 2023, 3.5.2)."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch

NEEDS = ("sequences",)


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    sessions = batch.sessions
    hours = sessions.groups.last(sessions.times) // 3_600_000
    distinct = np.diff(sessions.matrix(width=int(sessions.items.max(initial=0)) + 1).indptr)
    yield Feature("view_count", "The number of views in the session", per_query=True), sessions.groups.sizes
    yield Feature("distinct_views", "The number of different items viewed in the session", per_query=True), distinct
    if not batch.catalogue.clock.tick_days:
        return
    yield (
        Feature("weekday", "The weekday of the session's last view; Monday is 0", "category", per_query=True),
        (hours // 24 + 3) % 7,
    )
    yield Feature("hour", "The hour of the day of the session's last view", per_query=True), hours % 24
    yield (
        Feature("mean_dwell", "The mean number of seconds between the session's views", per_query=True),
        sessions.groups.mean(sessions.dwell),
    )

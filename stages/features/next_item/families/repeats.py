"""The session's own views of a candidate, for logs where a viewed item can be the answer."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.retrieve.shared.kernels import look_up


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    if not batch.catalogue.repeats:
        return
    sessions, width = batch.sessions, int(max(batch.sessions.items.max(initial=0), batch.items.max(initial=0))) + 1

    def summed(weights: np.ndarray | float) -> np.ndarray:
        return np.nan_to_num(look_up(sessions.matrix(weights, width), batch.groups.offsets, batch.items))

    views = sessions.groups
    yield Feature("times_viewed", "How often the session viewed the item"), summed(1.0)
    yield Feature("view_recency", "The sum of 1/p over those views, p counted from the end"), summed(1 / views.from_end)
    yield Feature("is_last_view", "Whether the item is the last view"), summed(views.from_end == 1)
    yield Feature("is_first_view", "Whether the item is the first view"), summed(views.positions == 0)
    yield Feature("attention_on_item", "The time spent on the item, in typical dwell times"), summed(sessions.attention)

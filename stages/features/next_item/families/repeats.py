"""The session's own views of a candidate, for logs where a viewed item can be the answer."""

from collections.abc import Iterator
from functools import partial

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch

NEEDS = ("sequences", "repeats")


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    sessions, views = batch.sessions, batch.sessions.groups
    summed = partial(batch.own, sessions)
    yield Feature("times_viewed", "How often the session viewed the item"), summed(1.0)
    yield Feature("view_recency", "The sum of 1/p over those views, p counted from the end"), summed(1 / views.from_end)
    yield Feature("is_last_view", "Whether the item is the last view"), summed(views.from_end == 1)
    yield Feature("is_first_view", "Whether the item is the first view"), summed(views.positions == 0)
    if batch.catalogue.clock.tick_days:
        yield (
            Feature("attention_on_item", "The time spent on the item, in typical dwell times"),
            summed(sessions.attention),
        )

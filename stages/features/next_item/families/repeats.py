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
    yield (
        Feature(
            "view_recency",
            "The session's views of the item, summed by recency: the last view is 1, the one before 1/2, and so on",
        ),
        summed(1 / views.from_end),
    )
    yield (
        Feature("is_last_view", "Whether the item is the one that the session viewed last"),
        summed(views.from_end == 1),
    )
    yield (
        Feature("is_first_view", "Whether the item is the one that the session viewed first"),
        summed(views.positions == 0),
    )
    if batch.catalogue.clock.tick_days:
        yield (
            Feature(
                "attention_on_item",
                "The time that the session spent on the item, in multiples of a typical view's length",
            ),
            summed(sessions.attention),
        )

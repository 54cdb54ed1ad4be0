"""How an item is doing over several recent periods."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.read.times import DAY

NEEDS = ("sequences",)
HALF_LIVES = (1, 4, 16)
PRIOR_VIEWS = 20
LONG_AGO = 10


def fit(history: History) -> Arrays:
    statistics, bought, groups = {}, history.bought, history.sessions.groups
    for ticks in HALF_LIVES:
        weights = 0.5 ** (history.ticks / ticks)
        purchases, views = history.count(weights, bought), history.count(weights, history.viewed)
        usual = (purchases.sum() + 1) / (views.sum() + 1)
        statistics[f"purchases_{ticks}"] = history.rate(weights, bought)
        statistics[f"views_{ticks}"] = history.rate(weights, history.viewed)
        statistics[f"conversion_{ticks}"] = (purchases / usual + PRIOR_VIEWS) / (views + PRIOR_VIEWS)
    for key, events in {"seen": history.viewed, "bought": bought}.items():
        statistics[key] = np.full(history.item_count, float(LONG_AGO))
        np.minimum.at(statistics[key], history.sessions.items[events], groups.spread(history.ticks)[events])
    statistics["age"] = np.zeros(history.item_count)
    np.maximum.at(statistics["age"], history.sessions.items, groups.spread(np.minimum(history.ticks, LONG_AGO)))
    weights = 0.5 ** (history.ticks / HALF_LIVES[-1])
    statistics["opens"] = (history.count(weights, groups.positions == 0) + 1) / (history.count(weights) + 5)
    return statistics | {"now": history.ended[-1]}


def _against_views(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    """A visitor who looks at new, niche or marked-down items tends to buy one."""
    views, rates = batch.sessions.groups, [np.log(statistics[f"views_{ticks}"] + 0.1) for ticks in HALF_LIVES]
    traits = {
        "popularity": rates[2],
        "surge": rates[0] - rates[1],
        "growth": rates[1] - rates[2],
        "conversion": np.log(statistics[f"conversion_{HALF_LIVES[-1]}"]),
    }
    words = {
        "popularity": "view rate",
        "surge": "short-term growth in views",
        "growth": "longer-term growth in views",
        "conversion": "purchases per view",
    }
    for name, values in traits.items():
        usual = ratio(
            views.sum(np.append(values, 0)[batch.sessions.codes] / views.from_end), views.sum(1 / views.from_end)
        )
        yield (
            Feature(
                f"{name}_over_views",
                f"The item's log {words[name]}, minus the mean for the items that the session viewed recently",
            ),
            batch.of_item(values) - batch.groups.spread(usual),
        )


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    def column(key: str, name: str, meaning: str) -> Column:
        return Feature(name, meaning), batch.of_item(statistics[key], np.nan)

    clock, sessions = batch.catalogue.clock, batch.sessions
    short, middle, long = map(clock.words, HALF_LIVES)
    for ticks in HALF_LIVES:
        label, period = clock.label(ticks), f"decayed with a half-life of {clock.words(ticks)}"
        yield column(
            f"purchases_{ticks}", f"purchase_rate_{label}", f"The item's purchases per 1,000 sessions, {period}"
        )
        yield column(f"views_{ticks}", f"view_rate_{label}", f"The item's views per 1,000 sessions, {period}")
        yield column(
            f"conversion_{ticks}",
            f"conversion_{label}",
            f"The item's smoothed purchases per view relative to all items', {period}",
        )
    views = [batch.of_item(statistics[f"views_{ticks}"]) + 0.1 for ticks in HALF_LIVES]
    yield (
        Feature(
            "view_surge",
            f"The item's view rate with a half-life of {short}, divided by its rate with a half-life of {middle}",
        ),
        views[0] / views[1],
    )
    yield (
        Feature(
            "view_growth",
            f"The item's view rate with a half-life of {middle}, divided by its rate with a half-life of {long}",
        ),
        views[1] / views[2],
    )
    for key, name, event in (
        ("seen", "since_viewed", "last view by anyone"),
        ("bought", "since_bought", "last purchase by anyone"),
        ("age", "on_sale", "first event"),
    ):
        feature, ages = column(
            key,
            f"{clock.unit}_{name}",
            f"The time from the item's {event} to the end of the training history, up to {clock.words(LONG_AGO)}",
        )
        yield feature, clock.in_units(ages)
    yield column(
        "opens",
        "session_opening_share",
        "The share of everyone's events on the item that are the first of a session, smoothed",
    )
    yield from _against_views(batch, statistics)
    last_rate = sessions.groups.last(np.append(statistics[f"views_{HALF_LIVES[-1]}"], 0)[sessions.codes])
    yield (
        Feature(
            "last_view_popularity",
            f"Views per 1,000 sessions of the session's last viewed item, decayed with a half-life of {long}",
            per_query=True,
        ),
        last_rate,
    )
    if clock.tick_days:
        ticks_since = (sessions.groups.last(sessions.times) - statistics["now"]) // (clock.tick_days * DAY)
        meaning = "The time from the end of the training history to the session's last view"
        yield Feature(f"{clock.unit}_since_history", meaning, per_query=True), clock.in_units(ticks_since)

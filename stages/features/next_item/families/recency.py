"""How an item is doing over several recent periods."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.prepare.settings import DAY

HALF_LIVES = (1, 4, 16)
PRIOR_VIEWS = 20
LONG_AGO = 10


def fit(history: History) -> Arrays:
    statistics, bought, groups = {}, history.bought, history.sessions.groups
    for days in HALF_LIVES:
        weights = history.decay(days)
        purchases, views = history.count(weights, bought), history.count(weights, ~bought)
        usual = (purchases.sum() + 1) / (views.sum() + 1)
        statistics[f"purchases_{days}"] = history.rate(weights, bought)
        statistics[f"views_{days}"] = history.rate(weights, ~bought)
        statistics[f"conversion_{days}"] = (purchases / usual + PRIOR_VIEWS) / (views + PRIOR_VIEWS)
    for key, events in {"seen": ~bought, "bought": bought}.items():
        statistics[key] = np.full(history.item_count, float(LONG_AGO))
        np.minimum.at(statistics[key], history.sessions.items[events], groups.spread(history.ages)[events])
    statistics["age"] = np.zeros(history.item_count)
    np.maximum.at(statistics["age"], history.sessions.items, groups.spread(np.minimum(history.ages, LONG_AGO)))
    weights = history.decay(HALF_LIVES[-1])
    statistics["opens"] = (history.count(weights, groups.positions == 0) + 1) / (history.count(weights) + 5)
    return statistics | {"now": history.ended[-1]}


def _against_views(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    """A visitor who looks at new, niche or marked-down items tends to buy one."""
    views, rates = batch.sessions.groups, [np.log(statistics[f"views_{days}"] + 0.1) for days in HALF_LIVES]
    traits = {
        "popularity": rates[2],
        "surge": rates[0] - rates[1],
        "growth": rates[1] - rates[2],
        "conversion": np.log(statistics[f"conversion_{HALF_LIVES[-1]}"]),
    }
    for name, values in traits.items():
        usual = views.sum(np.append(values, 0)[batch.sessions.codes] / views.from_end) / views.sum(1 / views.from_end)
        yield (
            Feature(f"{name}_over_views", f"The item's log {name} less the 1/p-weighted mean of the views'"),
            batch.of_item(values) - batch.groups.spread(usual),
        )


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    def column(key: str, name: str, meaning: str) -> Column:
        return Feature(name, meaning), batch.of_item(statistics[key], np.nan)

    for days in HALF_LIVES:
        period = f"with a half-life of {days} days"
        yield column(f"purchases_{days}", f"purchase_rate_{days}d", f"Purchases per 1,000 sessions, {period}")
        yield column(f"views_{days}", f"view_rate_{days}d", f"Views per 1,000 sessions, {period}")
        yield column(
            f"conversion_{days}", f"conversion_{days}d", f"Smoothed purchases per view against the average, {period}"
        )
    views = [batch.of_item(statistics[f"views_{days}"]) + 0.1 for days in HALF_LIVES]
    yield Feature("view_surge", "The 1-day view rate over the 4-day one"), views[0] / views[1]
    yield Feature("view_growth", "The 4-day view rate over the 16-day one"), views[1] / views[2]
    yield column("seen", "days_since_viewed", "Days since the item's last view, up to 10")
    yield column("bought", "days_since_bought", "Days since the item's last purchase, up to 10")
    yield column("age", "days_on_sale", "Days since the item's first event, up to 10")
    yield column("opens", "session_opening_share", "The share of the item's events that open a session")
    yield from _against_views(batch, statistics)
    sessions = batch.sessions
    last_rate = np.append(statistics[f"views_{HALF_LIVES[-1]}"], 0)[sessions.codes[sessions.ends]]
    yield Feature("last_view_popularity", "The 16-day view rate of the session's last view", per_query=True), last_rate
    yield (
        Feature("days_since_history", "Days from the end of the history to the session", per_query=True),
        (sessions.times[sessions.ends] - statistics["now"]) // DAY,
    )

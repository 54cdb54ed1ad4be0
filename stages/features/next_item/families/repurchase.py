"""What the user did with the item before, and its rhythm. A session's baskets are its user's earlier sessions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import Groups, ratio
from stages.core.lists import locate
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions
from stages.read.times import DAY

NEEDS = ("users",)
BASKET_HALF_LIVES, TICK_HALF_LIVES = (1, 4), (4, 16, 64)
PRIOR = 10


@dataclass(frozen=True)
class Purchases:
    """A group for each user and item, with a row for each of the baskets that held it, oldest first."""

    groups: Groups
    keys: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, events: Sessions) -> Purchases:
        keys = events.groups.owners << 32 | events.items
        rows = np.argsort(keys, kind="stable")
        rows = rows[Groups.of_runs(keys[rows], events.places[rows]).offsets[:-1]]
        groups = Groups.of_runs(keys[rows])
        return cls(groups, keys[rows][groups.offsets[:-1]], rows)


def fit(history: History) -> Arrays:
    """For each item: how often its buyers take it again, against the chances that they had."""
    users = history.by_user
    own, count = Purchases.of(users), history.item_count
    items, again, places = own.keys & 0xFFFFFFFF, own.groups.sizes - 1, users.places[own.rows]
    chances, days = own.groups.first(places, 0) - 1, users.times[own.rows] / DAY
    waits = own.groups.last(days) - own.groups.first(days)

    def smoothed(top: np.ndarray, bottom: np.ndarray, prior: float) -> np.ndarray:
        usual = top.sum() / max(bottom.sum(), 1)
        return (np.bincount(items, top, count) + prior * usual) / (np.bincount(items, bottom, count) + prior)

    return {
        "buyers": smoothed(again > 0, chances > 0, PRIOR),
        "baskets": smoothed(again, chances, 5 * PRIOR),
        "wait": smoothed(waits, again, PRIOR / 2),
    }


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    events, clock, spread = batch.sessions.user_events, batch.catalogue.clock, batch.groups.spread
    own = Purchases.of(events)
    found, groups, places = (
        locate(own.keys, batch.groups.owners << 32 | batch.items),
        own.groups,
        events.places[own.rows],
    )

    def of_rows(values: np.ndarray, absent: float = np.nan) -> np.ndarray:
        return np.append(values, absent)[found]

    count, first, last = of_rows(groups.sizes, 0), of_rows(groups.first(places)), of_rows(groups.last(places))
    rate = batch.of_item(statistics["baskets"], np.nan)
    yield Feature("own_baskets", "The number of the user's baskets that held the item"), count
    yield (
        Feature("own_basket_share", "The share of the user's baskets that held the item"),
        ratio(count, spread(events.basket_counts)),
    )
    yield (
        Feature(
            "own_share_since_first",
            "The share of the user's baskets that held the item, counting from the first that did",
        ),
        count / first,
    )
    yield Feature("baskets_since_own", "How many baskets ago the user last took the item; 1 is the latest basket"), last
    for half_life in BASKET_HALF_LIVES:
        weights = 0.5 ** ((places - 1) / half_life)
        total = (1 - 0.5 ** (events.basket_counts / half_life)) / (1 - 0.5 ** (1 / half_life))
        meaning = f"The share of the user's baskets that held the item, decayed with a {half_life}-basket half-life"
        yield Feature(f"own_share_{half_life}_baskets", meaning), ratio(of_rows(groups.sum(weights), 0), spread(total))
    yield (
        Feature(
            "repurchase_rate",
            "Of the item's buyers who had a later basket, the share who took the item again, smoothed",
        ),
        batch.of_item(statistics["buyers"], np.nan),
    )
    yield (
        Feature(
            "repurchase_per_basket",
            "Of all baskets that followed a user's first purchase of the item, the smoothed share that held the item",
        ),
        rate,
    )
    meaning = "The user's repurchases of the item per basket since first taking the item, smoothed towards all buyers'"
    yield Feature("own_repurchase_rate", meaning), (count - 1 + 4 * rate) / (first - 1 + 4)
    if not clock.tick_days:
        return
    days = (events.groups.spread(batch.sessions.asked) - events.times)[own.rows] / DAY
    since, began = of_rows(groups.last(days)), of_rows(groups.first(days))
    wait, usual_wait = ratio(began - since, count - 1), batch.of_item(statistics["wait"], np.nan)
    yield Feature("days_since_own", "Days since the user last took the item"), since
    yield Feature("days_since_first_own", "Days since the user first took the item"), began
    yield Feature("own_mean_wait", "The mean number of days between the user's purchases of the item"), wait
    yield (
        Feature(
            "overdue",
            "Days since the user last took the item, divided by the user's mean days between purchases of the item",
        ),
        ratio(since, wait),
    )
    yield (
        Feature(
            "overdue_for_item",
            "Days since the user last took the item, divided by all buyers' mean days between purchases of the item",
        ),
        ratio(since, usual_wait),
    )
    for ticks in TICK_HALF_LIVES:
        meaning = (
            f"The number of the user's baskets that held the item, decayed with a half-life of {clock.words(ticks)}"
        )
        weights = 0.5 ** (days / (ticks * clock.tick_days))
        yield Feature(f"own_baskets_{clock.label(ticks)}", meaning), of_rows(groups.sum(weights), 0)

"""How an item is doing in baskets, over several recent periods."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History

NEEDS = ("baskets",)
HALF_LIVES = (1, 4, 16)
LONG_AGO = 30
PRIOR = 5


def _by_basket(history: History) -> Arrays:
    """In which of its users' baskets an item stands. Without times, that is all there is to date it by."""
    users = history.by_user

    def mean(values: np.ndarray) -> np.ndarray:
        sums, counts = (np.bincount(users.items, weights, history.item_count) for weights in (values, None))
        return (sums + PRIOR * values.sum() / max(len(values), 1)) / (counts + PRIOR)

    baskets = users.groups.spread(users.basket_counts)
    return {
        "lateness": mean(1 - (users.places - 0.5) / baskets),
        "opening": mean(users.places == baskets),
        "weight": mean(users.baskets.spread(1 / users.baskets.sizes)),
    }


def fit(history: History) -> Arrays:
    sessions, every = history.sessions, np.ones(len(history.sessions))
    answered = sessions.groups.sum(history.bought) > 0
    statistics = {"all": history.rate(every), "answers": history.rate(answered, history.bought)}
    statistics |= {f"rate_{ticks}": history.rate(0.5 ** (history.ticks / ticks)) for ticks in HALF_LIVES}
    ages = sessions.groups.spread(np.minimum(history.ticks, LONG_AGO))
    statistics |= {"last": np.full(history.item_count, float(LONG_AGO)), "first": np.zeros(history.item_count)}
    np.minimum.at(statistics["last"], sessions.items, ages)
    np.maximum.at(statistics["first"], sessions.items, ages)
    return statistics | _by_basket(history)


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    clock, every = batch.catalogue.clock, batch.of_item(statistics["all"])
    yield Feature("basket_rate", "Everyone's events on the item per 1,000 baskets"), every
    events, lateness = batch.sessions, batch.of_item(statistics["lateness"], np.nan)
    latest = events.groups.mean(
        np.where(events.places == 1, np.append(statistics["lateness"], np.nan)[events.codes], np.nan)
    )
    yield (
        Feature(
            "lateness", "How late in users' histories the item tends to be taken, from 0 (first basket) to 1 (latest)"
        ),
        lateness,
    )
    yield (
        Feature(
            "last_basket_lateness",
            "How late in users' histories the items of this user's latest basket tend to be taken, from 0 to 1",
            per_query=True,
        ),
        latest,
    )
    yield (
        Feature(
            "lateness_over_last_basket",
            "How late in users' histories the item tends to be taken, minus the mean for this user's latest basket",
        ),
        lateness - batch.groups.spread(latest),
    )
    yield (
        Feature(
            "first_basket_share",
            "The share of everyone's events on the item that are in a user's first basket, smoothed",
        ),
        batch.of_item(statistics["opening"], np.nan),
    )
    yield (
        Feature(
            "share_of_basket",
            "The item's mean share of a basket (1 / basket size), over all baskets that held the item",
        ),
        batch.of_item(statistics["weight"], np.nan),
    )
    if not batch.catalogue.traits.all_answer:
        last = batch.of_item(statistics["answers"])
        yield (
            Feature(
                "last_basket_rate",
                "Everyone's events on the item per 1,000 baskets, counting only each user's last basket",
            ),
            last,
        )
        yield (
            Feature(
                "last_basket_lift",
                "The item's events per basket in users' last baskets, divided by its events per basket in all baskets",
            ),
            (last + 0.3) / (every + 0.3),
        )
    if not clock.tick_days:
        return
    rates = [batch.of_item(statistics[f"rate_{ticks}"]) for ticks in HALF_LIVES]
    for ticks, rate, longer in zip(HALF_LIVES, rates, [*rates[1:], every], strict=True):
        label, period = clock.label(ticks), clock.words(ticks)
        slower = next((f"a half-life of {clock.words(later)}" for later in HALF_LIVES if later > ticks), "no decay")
        yield (
            Feature(
                f"basket_rate_{label}",
                f"Everyone's events on the item per 1,000 baskets, decayed with a half-life of {period}",
            ),
            rate,
        )
        yield (
            Feature(
                f"basket_trend_{label}",
                f"The item's events per basket with a half-life of {period}, divided by its rate with {slower}",
            ),
            (rate + 1) / (longer + 1),
        )
    for key in ("last", "first"):
        meaning = f"The time since the item was {key} in anyone's basket, up to {clock.words(LONG_AGO)}"
        yield (
            Feature(f"{clock.unit}_since_{key}_basket", meaning),
            clock.in_units(batch.of_item(statistics[key], np.nan)),
        )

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


def fit(history: History) -> Arrays:
    sessions, every = history.sessions, np.ones(len(history.sessions))
    answered = sessions.groups.sum(history.bought) > 0
    statistics = {"all": history.rate(every), "answers": history.rate(answered, history.bought)}
    statistics |= {f"rate_{ticks}": history.rate(0.5 ** (history.ticks / ticks)) for ticks in HALF_LIVES}
    ages = sessions.groups.spread(np.minimum(history.ticks, LONG_AGO))
    statistics |= {"last": np.full(history.item_count, float(LONG_AGO)), "first": np.zeros(history.item_count)}
    np.minimum.at(statistics["last"], sessions.items, ages)
    np.maximum.at(statistics["first"], sessions.items, ages)
    return statistics


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    clock, every = batch.catalogue.clock, batch.of_item(statistics["all"])
    yield Feature("basket_rate", "The item's events per 1,000 baskets"), every
    if not batch.catalogue.traits.all_answer:
        last = batch.of_item(statistics["answers"])
        yield Feature("last_basket_rate", "The same within users' last baskets"), last
        yield Feature("last_basket_lift", "That rate over the one in all baskets"), (last + 0.3) / (every + 0.3)
    if not clock.tick_days:
        return
    rates = [batch.of_item(statistics[f"rate_{ticks}"]) for ticks in HALF_LIVES]
    for ticks, rate, longer in zip(HALF_LIVES, rates, [*rates[1:], every], strict=True):
        label, period = clock.label(ticks), clock.words(ticks)
        yield Feature(f"basket_rate_{label}", f"Its events per 1,000 baskets, with a half-life of {period}"), rate
        yield Feature(f"basket_trend_{label}", "That rate over the next longer one"), (rate + 1) / (longer + 1)
    for key in ("last", "first"):
        meaning = f"The age of the {key} basket that held it, up to {clock.words(LONG_AGO)}"
        yield (
            Feature(f"{clock.unit}_since_{key}_basket", meaning),
            clock.in_units(batch.of_item(statistics[key], np.nan)),
        )

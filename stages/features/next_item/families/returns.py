"""Whether a session goes back to an item: how it has done so until now, and how others did for this item."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions

NEEDS = ("sequences", "repeats")
PRIOR_EVENTS = 10


def _gaps(sessions: Sessions) -> tuple[np.ndarray, np.ndarray]:
    """For each event, how many events back and how many ahead its session has the same item; 0 if it has not."""
    order = np.lexsort([sessions.items, sessions.groups.owners])
    same = (np.diff(sessions.items[order]) == 0) & (np.diff(sessions.groups.owners[order]) == 0)
    back, ahead = np.zeros((2, len(order)), np.int64)
    back[order[1:]] = ahead[order[:-1]] = np.diff(order) * same
    return back, ahead


def fit(history: History) -> Arrays:
    ahead, weights = _gaps(history.sessions)[1], history.decay("auto")
    goes_on = history.sessions.groups.from_end > 1
    chances, statistics = history.count(weights, goes_on), {}
    for key, events in {"at_once": ahead == 1, "later": ahead > 1}.items():
        counts = history.count(weights, events)
        usual = counts.sum() / max(chances.sum(), 1e-9)
        statistics[key] = np.append((counts + PRIOR_EVENTS * usual) / (chances + PRIOR_EVENTS), usual)
    return statistics


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    sessions, views = batch.sessions, batch.sessions.groups
    back, ahead = _gaps(sessions)
    latest, is_last = ahead == 0, sessions.items == views.spread(views.last(sessions.items, -1))

    def own(name: str, meaning: str, weights: np.ndarray) -> Column:
        return Feature(name, meaning), batch.own(sessions, weights)

    def of_query(name: str, meaning: str, values: np.ndarray) -> Column:
        return Feature(name, meaning, per_query=True), values

    since = batch.own(sessions, latest * views.from_end)
    yield (
        Feature("views_since_viewed", "How many views back the session last viewed the item; empty if never"),
        np.where(since > 0, since, np.nan),
    )
    yield own(
        "followed_last_view",
        "How often, in this session, the item came right after the one viewed last",
        np.roll(is_last, 1) & (views.positions > 0),
    )
    yield own(
        "preceded_last_view",
        "How often, in this session, the item came right before the one viewed last",
        np.roll(is_last, -1) & (views.from_end > 2),
    )
    yield own("times_returned_to", "How often the session came back to the item after viewing another", back > 1)
    for key, words in {"at_once": "at once", "later": "after other items"}.items():
        rates = statistics[key]
        yield (
            Feature(f"return_rate_{key}", f"The smoothed share of the item's views that were repeated {words}"),
            batch.of_item(rates[:-1], rates[-1]),
        )
        yield of_query(
            f"last_view_return_rate_{key}",
            f"The smoothed share of the last viewed item's views that were repeated {words}",
            views.last(rates[sessions.codes]),
        )
    yield of_query(
        "repeated_at_once_share",
        "The share of the session's steps that repeated the view before",
        ratio(views.sum(back == 1), views.sizes - 1),
    )
    yield of_query(
        "returned_share",
        "The share of the session's steps that went back to an earlier item",
        ratio(views.sum(back > 1), views.sizes - 1),
    )
    yield of_query(
        "last_view_gap",
        "How many views before the last one the session had viewed that item; 0 if never",
        views.last(back),
    )
    yield of_query(
        "recent_repeats", "The session's repeated views, summed by recency", views.sum((back > 0) / views.from_end)
    )

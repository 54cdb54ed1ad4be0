"""Cutting the training sessions into ranker windows, each with its history and candidate list."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from stages.core.settings import Count, Positive, Share, Whole
from stages.prepare.next_item.history import TEST, History
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import Sessions
from stages.prepare.settings import DAY, MIN_QUERIES, Split, require

MIN_HISTORY = 50
MAX_VIEWS = 1000


class Settings(Split):
    windows: Count = 1
    skip_windows: Whole = 0
    validation_share: Share = 0.4
    history_days: Positive | None = None
    cut_sessions: bool = True
    max_views: Annotated[int, Field(ge=2, le=MAX_VIEWS)] = 100


@dataclass(frozen=True)
class Window:
    history: slice
    allowed: np.ndarray
    queries: Queries | None


def cut_like_test(views: Sessions, random: np.random.Generator) -> Sessions:
    """Keep a random first 50-100% of each session's views."""
    kept = np.maximum(np.rint(views.groups.sizes * random.uniform(0.5, 1, len(views))), 1)
    return views.where(views.groups.positions < views.groups.spread(kept))


def _history(log: History, stop: int, settings: Settings) -> slice:
    require(stop, MIN_HISTORY, "sessions before the earliest window", "next_item")
    ends = log.ended[:stop]
    start = int(np.searchsorted(ends, ends[-1] - settings.history_days * DAY)) if settings.history_days else 0
    require(stop - start, MIN_HISTORY, "sessions within history_days", "next_item")
    return slice(start, stop)


def _known_items(log: History, history: slice) -> np.ndarray:
    """Without a candidate list, an item may be recommended once it has attributes or has been seen."""
    known = np.diff(log.catalogue.attributes.indptr) > 0
    known[log.sessions.take(history).items] = True
    return known


def _queries(log: History, ids: pa.Array, chosen: np.ndarray, splits: np.ndarray, settings: Settings) -> Queries:
    whole = log.sessions.take(chosen)
    views = whole.where(whole.groups.from_end > 1)
    if settings.cut_sessions:
        views = cut_like_test(views, np.random.default_rng(2))
    return Queries(ids.take(chosen), splits, log.catalogue.ids.take(whole.items[whole.ends]), views, log.catalogue.ids)


def cut_windows(log: History, ids: pa.Array, settings: Settings, *, mirror: bool = False) -> dict[str, Window]:
    """`window1` is the latest and holds the validation queries; older ones only train rankers.

    Each window has the test's candidate list or, to `mirror` a list of the test's answers, one of its own answers.
    """

    def listed(history: slice) -> np.ndarray:
        return log.allowed if log.allowed.any() else _known_items(log, history)

    answered = np.flatnonzero(log.answered)
    times = log.ended[answered]
    stop, room, windows = len(answered), settings.max_training_queries, {}
    for number in range(1 - settings.skip_windows, settings.windows + 1):
        start = settings.window_start(times, stop)
        members, stop = answered[start:stop], start
        if number < 1:
            continue
        require(len(members), MIN_QUERIES, f"sessions with an answer in window {number}", "next_item")
        history = _history(log, int(members[0]), settings)
        # The list holds all the window's purchases: one made from a sample would give answers away.
        bought = np.bincount(log.sessions.items[log.sessions.ends[members]], minlength=log.item_count) > 0
        members = members[settings.sampled(len(members))]
        turns = np.random.default_rng(3).permutation(len(members))
        validating = round(len(members) * settings.validation_share) if number == 1 else 0
        kept = turns < validating + room
        room -= int(kept.sum()) - validating
        splits = np.where(turns < validating, "validation", "train")
        queries = _queries(log, ids, members[kept], splits[kept], settings)
        windows[f"window{number}"] = Window(history, bought if mirror else listed(history), queries)
        if number == 1:
            require(validating, MIN_QUERIES, "validation sessions", "next_item")
    require(settings.max_training_queries - room, MIN_QUERIES, "sessions to train rankers on", "next_item")
    history = _history(log, len(log.sessions), settings)
    return windows | {TEST: Window(history, listed(history), None)}

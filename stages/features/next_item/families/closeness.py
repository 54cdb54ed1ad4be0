"""Cosines between a candidate and single views, in the space of each retriever that learns item vectors."""

from collections.abc import Iterator

import numba
import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import RECENT_VIEWS, Batch, mean_over_views

NEEDS = ("sequences",)


@numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def _cosines(vectors: np.ndarray, views: np.ndarray, offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    cosines = np.full((views.shape[1], len(rows)), np.nan, np.float32)
    for session in range(len(views)):
        for place in range(views.shape[1]):
            if views[session, place] < 0:
                continue
            view = vectors[views[session, place]]
            for row in range(offsets[session], offsets[session + 1]):
                if rows[row] >= 0:
                    item, total = vectors[rows[row]], np.float32(0)
                    for axis in range(len(view)):
                        total += view[axis] * item[axis]
                    cosines[place, row] = total
    return cosines


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    sessions, recent = batch.sessions, batch.sessions.last(RECENT_VIEWS)
    views = np.full((len(sessions), RECENT_VIEWS + 1), sessions.item_count)
    views[recent.groups.owners, recent.groups.from_end - 1] = recent.codes
    views[:, -1] = sessions.groups.first(sessions.codes, sessions.item_count)
    for name, (codes, vectors) in batch.vectors.items():
        rows = np.full(sessions.item_count + 1, -1, np.int32)
        rows[codes] = np.arange(len(codes))
        found = _cosines(vectors, rows[views], batch.groups.offsets, rows[np.minimum(batch.items, sessions.item_count)])
        for suffix, words, values in (
            ("last", "the session's last view", found[0]),
            (
                "last_gap",
                "the session's last view, minus the highest in the slate",
                found[0] - batch.groups.spread(batch.groups.max(found[0])),
            ),
            ("second_last", "the session's second last view", found[1]),
            ("first", "the session's first view", found[-1]),
            ("highest", "the closest of the session's last 10 views", np.fmax.reduce(found[:-1])),
            ("mean", "each of the session's last 10 views, averaged", mean_over_views(found[:-1])),
        ):
            yield Feature(f"{name}_cosine_{suffix}", f"Cosine of the {name} vectors of the item and {words}"), values

"""Sequence- and time-aware session kNN (VSTAN, Ludewig et al. 2021).

A neighbour's similarity is the cosine to the position-weighted session, decayed by its age. It votes for its
items, less for those far from the latest item that both sessions share, and less if that item was viewed long ago.
"""

from typing import Annotated

import numba
import numpy as np
from pydantic import Field
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Positive, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared.interface import RetrieverSettings
from stages.retrieve.shared.kernels import multiply, top
from stages.retrieve.shared.matrices import binary, inverse, rows_of, scale_rows, unit_rows

NEEDS = ("sequences",)


class Settings(RetrieverSettings):
    neighbours: Annotated[int, Field(ge=1, le=5000)] = 500
    max_sessions: Count = 1000
    views: Count = 10
    position_scale: Positive = 3.5
    match_scale: Positive = 2.8
    distance_scale: Positive = 8.0
    similarity_power: Positive = 0.65
    purchase_weight: Weight = 1.8
    idf_power: Weight = 1.2
    half_life_days: HalfLife = "auto"


def fit(history: History, settings: Settings) -> Arrays:
    sessions = history.sessions
    held = binary(sessions.matrix())
    holders = scale_rows(unit_rows(held), history.decay(settings.half_life_days)).T.tocsr()
    idf = np.log1p(len(sessions) * inverse(np.diff(holders.indptr))) ** settings.idf_power
    holders.data[rows_of(holders).from_end > settings.max_sessions] = 0
    holders.eliminate_zeros()
    votes = np.where(history.bought, settings.purchase_weight, 1.0) * (history.allowed * idf)[sessions.items]
    events = csr(votes, sessions.items, sessions.groups.offsets, history.item_count)
    return {"holders": holders, "events": events}


@numba.njit(nogil=True, cache=True)
def _votes(
    query: tuple,
    neighbours: tuple,
    events: tuple,
    width: int,
    by_match: np.ndarray,
    by_distance: np.ndarray,
    capacity: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (query_offsets, query_items), (offsets, sessions, similarities), (event_offsets, items, weights) = (
        query,
        neighbours,
        events,
    )
    votes, columns, ends = (
        np.empty(capacity, np.float32),
        np.empty(capacity, np.int32),
        np.zeros(len(offsets), np.int64),
    )
    sums, recency, end = np.zeros(width, np.float32), np.zeros(width, np.int32), 0
    for row in range(len(offsets) - 1):
        own = query_items[query_offsets[row] : query_offsets[row + 1]]
        for place in range(len(own)):
            recency[own[place]] = place + 1
        for entry in range(offsets[row], offsets[row + 1]):
            first, stop = event_offsets[sessions[entry]], event_offsets[sessions[entry] + 1]
            latest, anchor = 0, first
            for event in range(first, stop):
                if recency[items[event]] >= latest:
                    latest, anchor = recency[items[event]], event
            weight = similarities[entry] * by_match[len(own) - latest]
            for event in range(first, stop):
                vote = weight * weights[event] * by_distance[abs(event - anchor)]
                if vote > 0:
                    if sums[items[event]] == 0:
                        columns[end] = items[event]
                        end += 1
                    sums[items[event]] += np.float32(vote)
        for entry in range(ends[row], end):
            votes[entry], sums[columns[entry]] = sums[columns[entry]], 0
        for item in own:
            recency[item] = 0
        ends[row + 1] = end
    return votes[:end], columns[:end], ends


def _decay(count: int, scale: float) -> np.ndarray:
    return np.exp(-np.arange(count + 1) / scale).astype(np.float32)


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    holders, events = model["holders"], model["events"]
    views = sessions.among(holders.indptr[1:] > holders.indptr[:-1]).last(settings.views)
    weights = unit_rows(views.matrix(np.exp((1 - views.groups.from_end) / settings.position_scale)))
    nearest = top(multiply(weights, holders), settings.neighbours)
    lengths = events.indptr[nearest.indices + 1] - events.indptr[nearest.indices]
    votes = _votes(
        (views.groups.offsets, views.items),
        (nearest.indptr, nearest.indices, nearest.data**settings.similarity_power),
        (events.indptr, events.indices, events.data),
        sessions.item_count,
        _decay(settings.views, settings.match_scale),
        _decay(lengths.max(initial=0), settings.distance_scale),
        int(lengths.sum()),
    )
    return csr(*votes, sessions.item_count)

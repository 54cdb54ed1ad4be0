"""Directed co-occurrence, decayed by distance and age, and normalised by how common both items are."""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.retrieve.shared import tables
from stages.retrieve.shared.matrices import inverse, scale_columns, scale_rows

NEEDS = ("sequences",)


class Settings(tables.TableSettings):
    views: Count = 20
    forward_weight: Weight = 1.0
    backward_weight: Weight = 0.7
    purchase_weight: Weight = 2.0
    distance_power: Weight = 0.9
    length_power: Weight = 0.3
    source_power: Weight = 0.65
    target_power: Weight = 0.17
    half_life_days: HalfLife = "auto"


def fit(history: History, settings: Settings) -> Arrays:
    groups = history.sessions.groups
    session_weights = history.decay(settings.half_life_days) / groups.sizes**settings.length_power
    event_weights = groups.spread(session_weights).astype(np.float32)
    forward = np.where(history.bought, settings.purchase_weight, settings.forward_weight).astype(np.float32)
    by_distance = inverse(np.arange(groups.sizes.max()), settings.distance_power).astype(np.float32)

    def weigh(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        direction = np.where(target > source, forward[target], np.float32(settings.backward_weight))
        return direction * event_weights[source] * by_distance[np.abs(target - source)]

    table = tables.pair_table(history, weigh, settings.neighbours)
    counts = history.count(session_weights) + 1
    scale = np.average(counts, weights=counts) ** (settings.source_power + settings.target_power - 1)
    table = scale_rows(table, scale * inverse(counts, settings.source_power))
    return {"table": scale_columns(table, inverse(counts, settings.target_power))}


score = tables.score

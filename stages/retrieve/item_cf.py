"""ItemCF with position, time and direction (Kraus 2023, 3.4.6.2).

A pair of events adds `direction / (log2(length) * log4(seconds apart + 5) * log2(places apart + 1))`.
"""

import numpy as np

from stages.core.files import Arrays
from stages.core.settings import Positive
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables

NEEDS = ("sequences",)


class Settings(tables.TableSettings):
    forward_weight: Positive = 2.0
    purchase_weight: Positive = 3.0


def fit(history: History, settings: Settings) -> Arrays:
    times, groups = history.sessions.times, history.sessions.groups
    length = np.log2(np.maximum(groups.spread(groups.sizes), 2))

    def weigh(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        direction = np.where(target > source, settings.forward_weight, 1.0)
        direction[history.bought[target]] = settings.purchase_weight
        places = np.log2(np.maximum(np.abs(target - source), 1) + 1)
        seconds = np.log2(np.abs(times[target] - times[source]) / 1000 + 5) / 2
        return direction / (length[source] * seconds * places)

    return {"table": tables.pair_table(history, weigh, settings.neighbours)}


score = tables.score

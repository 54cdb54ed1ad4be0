"""Two steps along the moves of past sessions, which reach items that never shared a session with a view.

The first step follows any link, and the second one of an item's `links` strongest; that counts `onward` times as much.
An item's score then rises with its trend: its events of late against those of the whole history.
"""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count, Weight
from stages.prepare.next_item.history import HalfLife, History
from stages.retrieve.shared import tables
from stages.retrieve.shared.kernels import multiply, top
from stages.retrieve.shared.matrices import inverse, rows_of, scale_columns, scale_rows, summed
from stages.retrieve.shared.smoothing import moves

NEEDS = ("sequences",)
LATELY_TICKS = 8
PRIOR_EVENTS = 1.0


class Settings(tables.TableSettings):
    views: Count = 15
    position_power: Weight = 1.15
    neighbours: Annotated[int, Field(ge=1, le=5000)] = 120
    reach: Count = 6
    links: Count = 30
    onward: Weight = 2.5
    backward_weight: Weight = 0.55
    distance_power: Weight = 1.3
    length_power: Weight = 0.3
    source_power: Weight = 0.2
    target_power: Weight = 0.2
    trend_power: Weight = 0.35
    half_life_days: HalfLife = "auto"


def _shares(links: sparse.csr_array) -> sparse.csr_array:
    return scale_rows(links, inverse(rows_of(links).sum(links.data)))


def fit(history: History, settings: Settings) -> Arrays:
    # Links age more slowly than popularity does, which the trend sees to.
    by_age = np.sqrt(history.decay(settings.half_life_days))
    forward = moves(
        history, by_age / history.sessions.groups.sizes**settings.length_power, settings.reach, settings.distance_power
    )
    graph = (forward + settings.backward_weight * forward.T).tocsr()
    degrees = rows_of(graph).sum(graph.data)
    first = _shares(scale_columns(graph, inverse(degrees, settings.target_power)))
    strongest = top(first, settings.links)
    second = _shares(strongest) * np.float32(settings.onward)
    usual = history.count(by_age)
    lately = history.count(0.5 ** (history.ticks / LATELY_TICKS))
    trend = ((lately * usual.sum() / lately.sum() + PRIOR_EVENTS) / (usual + PRIOR_EVENTS)) ** settings.trend_power

    def rows(block: slice) -> sparse.csr_array:
        return scale_columns(summed([first[block], multiply(strongest[block], second)]), trend.astype(np.float32))

    work = np.diff(first.indptr) + tables.product_work(strongest, second)
    table = tables.build_table(rows, work, history.allowed, settings.neighbours)
    # A view of a well-known item says more than one of a rare item.
    return {"table": scale_rows(table, (degrees / max(degrees.mean(), 1e-30)) ** settings.source_power)}


score = tables.score

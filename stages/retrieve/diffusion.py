"""Walks of several steps on the graph of transitions, which reach items that never shared a session with a view."""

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
from stages.retrieve.shared.smoothing import transition_graph

NEEDS = ("sequences",)


class Settings(tables.TableSettings):
    """A step follows one of an item's `links` strongest links. Each further one counts `onward` times the last."""

    views: Count = 15
    neighbours: Annotated[int, Field(ge=1, le=5000)] = 150
    reach: Count = 8
    links: Count = 40
    steps: Count = 3
    onward: Weight = 1.5
    target_power: Weight = 0.15
    half_life_days: HalfLife = "auto"


def _shares(links: sparse.csr_array) -> sparse.csr_array:
    return scale_rows(links, inverse(rows_of(links).sum(links.data)))


def fit(history: History, settings: Settings) -> Arrays:
    graph = transition_graph(history, history.decay(settings.half_life_days), settings.reach)
    first = _shares(scale_columns(graph, inverse(rows_of(graph).sum(graph.data), settings.target_power)))
    step = _shares(top(first, settings.links))

    def rows(block: slice) -> sparse.csr_array:
        reached = [first[block]]
        for _ in range(settings.steps - 1):
            reached.append(multiply(top(reached[-1], settings.links) * np.float32(settings.onward), step))
        return summed(reached)

    work = np.diff(first.indptr) + (settings.steps - 1) * tables.product_work(step, step)
    return {"table": tables.build_table(rows, work, history.allowed, settings.neighbours)}


score = tables.score

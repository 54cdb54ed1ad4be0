"""Training XGBoost through its Dask interface. Each worker reads its own shards."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
import xgboost
import xgboost.dask
from xgboost.collective import Config

from stages.core.cluster import connect
from stages.core.slates import Slates, features_of
from stages.rank.shared.interface import Lesson
from stages.rank.shared.training import Rows

# XGBoost cannot go on without a worker that it started with, so the others give up after this long.
SECONDS_TO_WAIT = 120
Layout = Callable[[Slates], np.ndarray]


def _arrays(rows: Rows, layout: Layout, number: int, first_query: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slates = rows.load_shard(number)
    return layout(slates), slates.labels.astype(np.float32), slates.groups.owners + first_query


def _collections(rows: Rows, layout: Layout) -> dict[str, Any]:
    """Features, labels and query numbers as Dask arrays, one chunk a shard."""
    width, first_query, chunks = len(features_of(rows.shards[0])), 0, []
    load = dask.delayed(partial(_arrays, replace(rows), layout), nout=3, pure=False)
    for number, bare in enumerate(rows.each_shard(with_features=False)):
        if size := len(bare.labels):
            shapes = ((size, width), np.float32), ((size,), np.float32), ((size,), np.int64)
            chunks.append(
                [
                    dask.array.from_delayed(part, *shape)
                    for part, shape in zip(load(number, first_query), shapes, strict=True)
                ]
            )
            first_query += len(bare)
    return dict(zip(("data", "label", "qid"), map(dask.array.concatenate, zip(*chunks, strict=True)), strict=True))


def train_on_cluster(lesson: Lesson, layout: Layout, arguments: dict[str, Any]) -> xgboost.Booster:
    with connect() as client:
        data = xgboost.dask.DaskQuantileDMatrix(
            client, max_bin=arguments["params"]["max_bin"], **_collections(lesson.rows, layout)
        )
        held = (
            [(xgboost.dask.DaskDMatrix(client, **_collections(lesson.stopping, layout)), "validation")]
            if lesson.stopping
            else []
        )
        return xgboost.dask.train(
            client, dtrain=data, evals=held, coll_cfg=Config(retry=1, timeout=SECONDS_TO_WAIT), **arguments
        )["booster"]

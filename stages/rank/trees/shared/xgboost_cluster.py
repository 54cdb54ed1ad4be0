"""Training XGBoost through its Dask interface. Each worker reads its own shards."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
import xgboost
import xgboost.dask
from distributed.comm import get_address_host
from xgboost.collective import Config

from stages.core.cluster import connect
from stages.core.slates import Slates, features_of
from stages.rank.shared.interface import Lesson
from stages.rank.shared.training import Rows

ATTEMPTS = 3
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


async def _train(client: Any, host: str, collections: list[dict[str, Any]], arguments: dict[str, Any]) -> Any:
    async def on_host(function: Callable[..., Any], *given: Any) -> Any:
        return (await client.run(function, *given, workers=[host]))[host]

    # XGBoost starts its tracker with this call, and a tracker that loses a worker may abort its own process.
    client.run_on_scheduler = on_host
    data = await xgboost.dask.DaskQuantileDMatrix(client, max_bin=arguments["params"]["max_bin"], **collections[0])
    held = [(await xgboost.dask.DaskDMatrix(client, **own), "validation") for own in collections[1:]]
    tracker = Config(tracker_host_ip=get_address_host(host))
    return (await xgboost.dask.train(client, dtrain=data, evals=held, coll_cfg=tracker, **arguments))["booster"]


async def _while_all_live(client: Any, workers: set[str], work: Coroutine[Any, Any, Any]) -> Any:
    task = asyncio.ensure_future(work)
    try:
        while workers <= set(await client.nthreads()):
            if (await asyncio.wait([task], timeout=0.5))[0]:
                return task.result()
        raise ConnectionError("a Dask worker was lost")
    finally:
        task.cancel()


def train_on_cluster(lesson: Lesson, layout: Layout, arguments: dict[str, Any]) -> xgboost.Booster:
    """XGBoost cannot go on without a worker that it started with, so the fit then starts again."""
    collections = [_collections(rows, layout) for rows in (lesson.rows, lesson.stopping) if rows]
    attempts_left = ATTEMPTS
    while True:
        with connect() as client:
            client.wait_for_workers(1)
            workers = set(client.nthreads())
            training = _train(client, min(workers), collections, arguments)
            try:
                return client.sync(_while_all_live, client, workers, training)
            except Exception as error:
                # The others would wait for the lost one for half an hour. Only a worker with a nanny can restart.
                present = client.scheduler_info(n_workers=-1)["workers"]
                stuck = [worker for worker, facts in present.items() if worker in workers and facts["nanny"]]
                client.restart_workers(stuck, raise_for_error=False)
                if not (attempts_left := attempts_left - 1):
                    raise
                print(f"XGBoost starts again after {type(error).__name__}: {str(error)[:100]}", file=sys.stderr)

"""Training XGBoost through its Dask interface. Each worker reads its own shards."""

import asyncio
import sys
from collections import defaultdict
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
from stages.rank.shared.interface import TrainingData
from stages.rank.shared.training import Rows

ATTEMPTS = 3
Inputs = Callable[[Slates], dict[str, np.ndarray]]


def _arrays(rows: Rows, inputs: Inputs, number: int, first_query: int) -> dict[str, np.ndarray]:
    return {key: part + first_query if key == "qid" else part for key, part in inputs(rows.load_shard(number)).items()}


def _collections(rows: Rows, inputs: Inputs) -> dict[str, Any]:
    """A matrix's inputs as Dask arrays, one chunk a shard."""
    width, first_query, chunks = len(features_of(rows.shards[0])), 0, defaultdict(list)
    load = dask.delayed(partial(_arrays, replace(rows), inputs), pure=False)
    for number, bare in enumerate(rows.each_shard(with_features=False)):
        if size := len(bare.labels):
            loaded = load(number, first_query)
            for key, part in inputs(bare).items():
                chunks[key].append(dask.array.from_delayed(loaded[key], (size, width)[: part.ndim], part.dtype))
            first_query += len(bare)
    return {key: dask.array.concatenate(parts) for key, parts in chunks.items()}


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


def train_on_cluster(
    training: TrainingData, inputs: tuple[Inputs, Inputs], arguments: dict[str, Any]
) -> xgboost.Booster:
    """XGBoost cannot go on without a worker that it started with, so the fit then starts again.

    `inputs` lay out the rows to learn and those to stop early on.
    """
    pairs = zip((training.rows, training.stopping), inputs, strict=True)
    collections = [_collections(rows, own) for rows, own in pairs if rows]
    attempts_left = ATTEMPTS
    while True:
        with connect() as client:
            client.wait_for_workers(1)
            workers = set(client.nthreads())
            fit = _train(client, min(workers), collections, arguments)
            try:
                return client.sync(_while_all_live, client, workers, fit)
            except Exception as error:
                # The others would wait for the lost one for half an hour. Only a worker with a nanny can restart.
                present = client.scheduler_info(n_workers=-1)["workers"]
                stuck = [worker for worker, facts in present.items() if worker in workers and facts["nanny"]]
                client.restart_workers(stuck, raise_for_error=False)
                if not (attempts_left := attempts_left - 1):
                    raise
                print(f"XGBoost starts again after {type(error).__name__}: {str(error)[:100]}", file=sys.stderr)

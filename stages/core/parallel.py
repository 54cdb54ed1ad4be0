"""Spreading work over this machine's threads, or over a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from stages.core import machine


def progress[T](steps: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar once `steps` have taken a few seconds."""
    interval = float(os.environ.get("TQDM_MININTERVAL", 0.5 if sys.stderr.isatty() else 15))
    return tqdm(steps, label, total, delay=3, mininterval=interval, maxinterval=30, leave=False)


def blocks(count: int, size: int) -> list[slice]:
    """Cover `range(count)` with slices of `size`; no rows give one empty slice."""
    return [slice(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def _in_order[T](submit: Callable[[T], Any], jobs: Iterable[T], ahead: int) -> Iterator[Any]:
    """Results in the jobs' order, with few enough in flight that memory stays bounded."""
    waiting = iter(jobs)
    running = deque(submit(job) for job in islice(waiting, ahead))
    while running:
        result = running.popleft().result()
        running.extend(submit(job) for job in islice(waiting, 1))
        yield result


def in_threads[T, R](work: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Run jobs that release the GIL (NumPy, SciPy, Arrow, `nogil` kernels), one a thread."""
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(machine.threads()) as pool:
        yield from _in_order(lambda job: pool.submit(work, job), jobs, machine.threads() + 1)


def map_shards[T, R](work: Callable[[T], R], shards: Sequence[T], label: str, *, threaded: bool = True) -> Iterator[R]:
    """Run `work` on each shard: on the cluster if one is set, else here.

    `work` must be picklable and use absolute paths. Pass `threaded=False` if it starts its own threads.
    """
    if machine.dask_address():
        from stages.core.cluster import connect

        with connect() as client:
            ahead = 2 * max(sum(client.nthreads().values()), 1)
            results = _in_order(partial(client.submit, work, pure=False), shards, ahead)
            yield from progress(results, label, len(shards))
    else:
        yield from progress((in_threads if threaded else map)(work, shards), label, len(shards))

"""What belongs to the machine and not to an experiment: read from the environment."""

import ctypes
import os
import platform

import psutil

from stages.core.errors import InputError

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def threads() -> int:
    """How many threads every library may use."""
    given = os.environ.get("SHORTLIST_THREADS")
    if not given:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not given.isdecimal() or int(given) < 1:
        raise InputError(f"SHORTLIST_THREADS must be a whole number of 1 or more, not '{given}'")
    return int(given)


def reading_memory() -> int:
    """The bytes that DuckDB may hold before it spills to disk: 2 GB a thread, at least 4, within half the machine's."""
    given = os.environ.get("SHORTLIST_MEMORY_GB")
    if not given:
        return min(max(threads(), 2) * 2 * 10**9, psutil.virtual_memory().total // 2)
    if not given.replace(".", "", 1).isdecimal() or not float(given):
        raise InputError(f"SHORTLIST_MEMORY_GB must be a number above 0, not '{given}'")
    return round(float(given) * 1e9)


def limit_threads() -> None:
    """Size the thread pools of libraries that read the environment when they are imported."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads())))


def keep_freed_memory() -> None:
    """Stop glibc handing each large temporary array back to the system: faulting it in again costs a fifth of a run."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, size in ((trim_threshold, 256 << 20), (top_pad, 64 << 20), (mmap_threshold, 32 << 20)):
            ctypes.CDLL(None).mallopt(option, size)


def device() -> str:
    """The PyTorch device that networks train on."""
    return os.environ.get("SHORTLIST_DEVICE") or "cpu"


def dask_address() -> str | None:
    return os.environ.get("SHORTLIST_DASK") or None


def optuna_url() -> str | None:
    return os.environ.get("SHORTLIST_OPTUNA_URL") or None

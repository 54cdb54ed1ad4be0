"""Connecting to the Dask cluster named by SHORTLIST_DASK."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stages.core import machine
from stages.core.errors import InputError


@contextmanager
def connect() -> Iterator[Any]:
    """Yield a client whose workers, present and future, run this workspace's current code."""
    try:
        from distributed import Client, WorkerPlugin
    except ImportError:
        raise InputError("SHORTLIST_DASK is set but Dask is missing; install the 'dask' extra") from None
    root = str(Path(__file__).parents[2])

    # Defined here so that it travels by value: a worker cannot import `stages` before it has run.
    class UseWorkspace(WorkerPlugin):
        name = "shortlist-workspace"

        def setup(self, worker: Any) -> None:
            for module in [name for name in sys.modules if name.partition(".")[0] == "stages"]:
                del sys.modules[module]
            sys.path[:] = [root, *(path for path in sys.path if path != root)]

    try:
        client = Client(machine.dask_address())
    except OSError, ValueError:
        raise InputError("no Dask scheduler answers at SHORTLIST_DASK; start one or unset it") from None
    with client:
        client.register_plugin(UseWorkspace())
        yield client

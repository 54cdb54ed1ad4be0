"""An ordinary Jupyter kernel for papermill.

It always runs this Python, whatever kernels are installed. It opens no port, and stays in the terminal's process group,
so that Ctrl-C and a kill reach it.
"""

import asyncio
import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import NoReturn

import psutil
from ipykernel.kernelapp import IPKernelApp
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.manager import AsyncKernelManager

# How long an interrupted or failed stage's kernel gets to clear away its half-written outputs.
GRACE_SECONDS = 3
# Not SIGTERM, which must still end the processes that a cell forks.
STOP = signal.SIGUSR1


class Client(AsyncKernelClient):
    async def wait_for_ready(self, timeout: float | None = None) -> None:
        """The kernel greets each listener. The usual check also waits for a fifth of a second of silence."""
        await self.get_iopub_msg(timeout=timeout)


class Started(AsyncKernelManager):
    """Stands for a kernel that is running already."""

    process: psutil.Process
    has_kernel = True
    client_factory = Client

    async def _async_is_alive(self) -> bool:
        return self.process.status() != psutil.STATUS_ZOMBIE


def _serve(options: list[str]) -> NoReturn:
    # Asked to stop through its control channel, a kernel now and then stalls for ten seconds. The loop must take the
    # signal itself: a plain handler may wait for the main thread to wake, which an idle kernel's never does.
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    loop.add_signal_handler(STOP, loop.stop)
    try:
        IPKernelApp.launch_instance(options)
    finally:
        # End as Python does, but without unloading the libraries, which takes a third of a second.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        os._exit(0)


def _start(connection_file: str) -> psutil.Process:
    """On Linux the kernel is a fork, and so has the libraries that this process has loaded."""
    options = ["-f", connection_file, "--HistoryManager.enabled=False", f"--IPKernelApp.parent_handle={os.getpid()}"]
    sys.stdout.flush()
    if kernel := os.fork():
        return psutil.Process(kernel)
    # The kernel repeats to these what it sends to the notebook, and papermill prints that already.
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    if sys.platform != "linux":
        os.execv(sys.executable, [sys.executable, "-m", __name__, *options])
    _serve(options)


@contextmanager
def kernel() -> Iterator[Started]:
    # A socket's path may have only about a hundred characters, which rules out some values of TMPDIR.
    with TemporaryDirectory(dir="/tmp") as folder:
        manager = Started(transport="ipc", ip=f"{folder}/kernel", connection_file=f"{folder}/kernel.json")
        manager.write_connection_file()
        manager.process = _start(manager.connection_file)
        patience: float | None = GRACE_SECONDS
        try:
            yield manager
            patience = None
        finally:
            manager.process.send_signal(STOP)
            if psutil.wait_procs([manager.process], patience)[1]:
                manager.process.kill()


if __name__ == "__main__":
    _serve(sys.argv[1:])

"""Importing the libraries once for each `dvc repro`, and not once for each stage.

On Linux, the first stage leaves a copy of its process behind, which ends when DVC does. Each later stage hands its
arguments and its terminal to a fork of that copy. No step's code is loaded before the fork.
"""

import fcntl
import gc
import json
import os
import signal
import socket
import struct
import sys
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import NoReturn

from stages.core.errors import InputError

# Not PyTorch, DuckDB or a tree library: few stages need each, and their threads do not survive a fork.
LIBRARIES = """papermill ipykernel.kernelapp ipykernel.debugger IPython.core.completer pandas pandas.io.formats.html
    pyarrow.parquet pyarrow.compute pyarrow.dataset scipy.sparse scipy.linalg pydantic.main pydantic.fields
    ruamel.yaml threadpoolctl matplotlib.pyplot matplotlib.backends.backend_svg pandas.plotting._matplotlib"""
_STREAMS = [0, 1, 2]


def _preload() -> None:
    gc.disable()
    # A kernel sets this as it starts, which is too late for a Matplotlib that is loaded already.
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")  # Or the kernel's debugger warns as it loads.
    for name in LIBRARIES.split():
        import_module(name)
    # The first compilation and the first drawing load far more than the imports do.
    import_module("numba").njit(lambda: 0)()
    (figure := import_module("matplotlib.figure").Figure()).subplots()
    figure.savefig(BytesIO())
    gc.freeze()
    gc.enable()


def _is_ours(connection: socket.socket) -> bool:
    """The address is open to every user of the machine."""
    return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1] == os.getuid()


def _wait_for_fork(connection: socket.socket) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the fork too.
    socket.send_fds(connection, [json.dumps([sys.argv, os.environ["DVC_STAGE"]]).encode()], _STREAMS)
    if not (status := connection.recv(1)):
        raise InputError("the stage was killed")
    os._exit(status[0])


def _become_stage(connection: socket.socket) -> socket.socket:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, streams, *_ = socket.recv_fds(connection, 1 << 16, len(_STREAMS))
    for given, own in zip(streams, _STREAMS, strict=True):
        os.dup2(given, own)
        os.close(given)
    sys.argv, os.environ["DVC_STAGE"] = json.loads(message)
    # If the process that DVC started is killed, SIGIO ends this one.
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, os.O_ASYNC)
    return connection


def _serve(listener: socket.socket, dvc: int) -> socket.socket:
    """Returns only in the forks."""
    for stream in _STREAMS:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(0.2)
    while Path(f"/proc/{dvc}").exists():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        if _is_ours(connection) and not os.fork():
            return _become_stage(connection)
        connection.close()
    os._exit(0)


def hand_over() -> socket.socket | None:
    """Return in the process that is to run the stage. In a fork, return the socket that its exit status goes to."""
    if sys.platform != "linux" or "DVC_STAGE" not in os.environ:
        return None
    dvc = os.getppid()
    address = f"\0shortlist-{dvc}-{Path().stat().st_ino}"
    with socket.socket(socket.AF_UNIX) as own:
        if not own.connect_ex(address):
            return _wait_for_fork(own) if _is_ours(own) else None
        _preload()
        own.bind(address)
        own.listen()
        return None if os.fork() else _serve(own, dvc)

"""Checking params.yaml once for each change to it or to the code."""

import gc
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from stages.core.errors import InputError

_STAMP = Path(".dvc/tmp/checked-params")
_REFUSED = 3


def _digest() -> str:
    files = [Path("params.yaml"), *sorted(Path("stages").rglob("*.py")), *Path("stages").glob("*/*.yaml")]
    files += sorted(Path("ideas").glob("*.*"))
    return hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in files)).hexdigest()


def note_as_valid() -> None:
    _STAMP.parent.mkdir(parents=True, exist_ok=True)
    _STAMP.write_text(_digest())


def validate_once() -> None:
    """The check imports every library in use, which takes seconds, so its success is remembered.

    It has a process of its own: on macOS, LightGBM can crash in one that has loaded PyTorch.
    """
    if not _STAMP.exists() or _STAMP.read_text() != _digest():
        check = subprocess.run([sys.executable, "-m", __name__], stderr=subprocess.PIPE, text=True, check=False)
        if check.returncode == _REFUSED:  # A library may have printed its own complaint first.
            raise InputError(check.stderr.strip().splitlines()[-1])
        if check.returncode:
            raise InputError(check.stderr.strip() or "the check of params.yaml was killed")
        note_as_valid()


if __name__ == "__main__":
    gc.disable()  # This process does little but import, and ends without unloading: a third of its time.
    from stages.core.settings import read_params
    from stages.fingerprint.schema import check_params
    from stages.submit.declared import check_declared

    try:
        check_params(params := read_params())
        check_declared(params["datasets"])
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(_REFUSED)
    os._exit(0)

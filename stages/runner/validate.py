"""Checking params.yaml once for each change to it or to the code."""

import hashlib
from pathlib import Path

_STAMP = Path(".dvc/tmp/checked-params")


def validate_once() -> None:
    """The check imports every library in use, which takes seconds, so its success is remembered."""
    files = [Path("params.yaml"), *sorted(Path("stages").rglob("*.py"))]
    digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in files)).hexdigest()
    if not _STAMP.exists() or _STAMP.read_text() != digest:
        from stages.core.settings import read_params
        from stages.runner.schema import check_params

        check_params(read_params())
        _STAMP.parent.mkdir(parents=True, exist_ok=True)
        _STAMP.write_text(digest)

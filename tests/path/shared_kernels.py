"""Numba caches a kernel beside its file, so each workspace would compile it again. This caches it by the content."""

import hashlib
from pathlib import Path

from numba.core.caching import InTreeCacheLocator

CACHE = Path(__file__).parents[2] / ".kernels_cache"


class Locator(InTreeCacheLocator):
    def get_cache_path(self):
        return str(CACHE / hashlib.md5(Path(self._py_file).read_bytes()).hexdigest())

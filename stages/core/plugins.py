"""Finding retrievers, feature families, rankers and competitions by their file names."""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from stages.core.errors import InputError, nearest


@cache
def names(package: str) -> list[str]:
    """The files directly in `package`; its folders hold shared code."""
    return sorted(found.name for found in pkgutil.iter_modules(import_module(package).__path__) if not found.ispkg)


def load(package: str, name: str, key: str = "") -> ModuleType:
    """The module called `name`; `key` is where params.yaml asked for it."""
    if name not in names(package):
        folder = package.replace(".", "/")
        raise InputError(f"{key and f'params.yaml: {key}: '}no '{name}' in {folder}; {nearest(name, names(package))}")
    return import_module(f"{package}.{name}")

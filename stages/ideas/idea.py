"""Loading an idea and calling it."""

import ast
import dis
import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pandas as pd

from stages.core.errors import InputError, nearest
from stages.core.files import read_json, write_json
from stages.core.folders import Folders
from stages.frames.frames import FRAMES, Frames
from stages.ideas.source import FUNCTIONS, definitions, path_of


def _names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _outside_data(function: Any, seen: set[Any]) -> Iterator[str]:
    """The tables, other than CONSTANTS, that a function or its helpers take from around them."""
    seen.add(function)
    around = {name: function.__globals__.get(name) for name in _names(function.__code__)}
    for name, value in {**around, **inspect.getclosurevars(function).nonlocals}.items():
        if inspect.isfunction(value) and value.__globals__ is function.__globals__ and value not in seen:
            yield from _outside_data(value, seen)
        elif not name.isupper() and (isinstance(value, pd.DataFrame | pd.Series) or type(value).__name__ == "Dataset"):
            yield name


@dataclass(frozen=True)
class Idea:
    """`options` are the function's keyword arguments, and `source` is the code that it came from."""

    name: str
    function: Callable[..., Any]
    options: dict[str, Any]
    source: str = ""

    def __post_init__(self) -> None:
        taken = inspect.signature(self.function).parameters
        for key in self.options.keys() - taken.keys():
            raise InputError(f"{self.name}: takes no argument '{key}'; {nearest(key, taken.keys() - {*FRAMES})}")
        for key, parameter in taken.items():
            if key not in (*FRAMES, *self.options) and parameter.default is parameter.empty:
                raise InputError(f"{self.name}: nothing is given for '{key}'; the tables are {', '.join(FRAMES)}")
        for name in _outside_data(self.function, set()) if inspect.isfunction(self.function) else ():
            raise InputError(
                f"{self.name}: reads `{name}` from outside its arguments, which may hold the answers; use `past`"
            )

    @classmethod
    def load(cls, name: str, kind: str, options: dict[str, Any], root: Path = Path()) -> Idea:
        path = path_of(name, root)
        sys.modules[f"idea_{name}"] = module = ModuleType(f"idea_{name}")
        module.__file__, source = str(path.absolute()), definitions(path)
        # A file is compiled as it is, so that a traceback has its lines.
        code = compile(path.read_bytes(), path, "exec") if path.suffix == ".py" else source
        exec(code, vars(module))
        return cls(name, getattr(module, FUNCTIONS[kind]), options, source)

    def write(self, folder: Path, **more: Any) -> None:
        write_json(folder / f"{self.name}.json", {"options": self.options, "source": self.source} | more)

    @classmethod
    def as_trained(cls, folders: Folders, name: str, kind: str) -> Idea:
        """The workspace's idea, if it is still what was stored with the models. Stored code is compared, never run."""
        folder = folders.idea_features / name if kind == "features" else folders.retrievers / name / "test"
        root = folders.workspace
        stored = read_json(folder / f"{name}.json")
        idea = cls.load(name, kind, stored["options"], root)
        if ast.unparse(ast.parse(stored["source"])) != ast.unparse(ast.parse(idea.source)):
            raise InputError(f"{path_of(name, root)}: has changed since the models learnt from it; run 'dvc repro'")
        return idea

    @property
    def wanted(self) -> list[str]:
        return [name for name in inspect.signature(self.function).parameters if name in FRAMES]

    def __call__(self, frames: Frames) -> Any:
        # Copies are free until they are written to, and then keep one call from changing another's tables.
        return self.function(**{name: getattr(frames, name).copy(deep=False) for name in self.wanted}, **self.options)

    def meaning(self, column: str) -> str:
        """From the docstring: the line that starts with `COLUMN:`, or else the first."""
        lines = [line.strip() for line in (inspect.getdoc(self.function) or f"From the idea {self.name}").splitlines()]
        own = (line.partition(":")[2].strip() for line in lines if line.startswith(f"{column}:"))
        return next(own, lines[0]).removesuffix(".")

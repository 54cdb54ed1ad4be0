"""Finding an idea's code."""

import ast
from pathlib import Path

from stages.core.code import parse, parse_cells
from stages.core.errors import InputError, nearest

IDEAS = Path("ideas")
FUNCTIONS = {"features": "features", "retrievers": "retrieve"}
"""The function that each kind of idea defines."""


def path_of(name: str, root: Path = Path()) -> Path:
    known = [path for pattern in ("*.py", "*.ipynb") for path in (root / IDEAS).glob(pattern)]
    match [path for path in known if path.stem == name]:
        case [path]:
            return path
        case []:
            raise InputError(f"no {name}.py or {name}.ipynb in {IDEAS}/; {nearest(name, (own.stem for own in known))}")
    raise InputError(f"{IDEAS}/ holds both {name}.py and {name}.ipynb; rename one")


def _defines(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name.isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def definitions(path: Path) -> str:
    """All of a file. Of a notebook, only its imports, functions, classes and CONSTANTS: the rest is exploration."""
    if path.suffix == ".py":
        return ast.unparse(parse(path.read_bytes(), path))
    return "\n".join(ast.unparse(statement) for statement in parse_cells(path).body if _defines(statement))


def check_idea(name: str, kind: str) -> None:
    path, wanted = path_of(name), FUNCTIONS[kind]
    if wanted not in compile(definitions(path), path, "exec").co_names:
        raise InputError(f"{path}: is named under ideas.{kind}, but defines no function `{wanted}`")

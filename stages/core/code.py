"""Reading Python files and notebooks without running them."""

import ast
import json
from contextlib import suppress
from pathlib import Path

from stages.core.errors import InputError


def parse(code: str | bytes, path: Path) -> ast.Module:
    try:
        return ast.parse(code)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None


def _statements(cell: str, path: Path) -> list[ast.stmt]:
    with suppress(SyntaxError):
        return ast.parse(cell).body
    from IPython.core.inputtransformer2 import TransformerManager

    # To IPython, the body of a cell magic is a string. Under these it is code of the notebook's own.
    if cell.lstrip().startswith(("%%time", "%%capture", "%%prun")):
        return _statements(cell.lstrip().partition("\n")[2], path)
    return parse(TransformerManager().transform_cell(cell), path).body


def parse_cells(path: Path) -> ast.Module:
    """The statements of all the code cells."""
    try:
        cells = [
            "".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"
        ]
    except ValueError, KeyError:
        raise InputError(f"{path}: is not a whole notebook; look for a merge conflict, or save it again") from None
    return ast.Module([statement for cell in cells for statement in _statements(cell, path)], [])

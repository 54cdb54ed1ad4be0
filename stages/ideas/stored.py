"""Reading what ideas' stages stored, without loading any idea."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from stages.core.files import read_arrays, read_json
from stages.core.slates import Column, Feature


def stored_columns(features: Path, names: Iterable[str], part: str, shard: str, rows: int) -> Iterator[Column]:
    """The columns of these ideas for one shard of slates."""
    for name in names:
        meanings = read_json(features / name / f"{name}.json")["meanings"]
        values = np.full((len(meanings), rows), np.nan, np.float32)
        for piece in map(read_arrays, (features / name / part / shard).glob("*.npz")):
            values[:, piece["rows"]] = piece["values"]
        yield from zip((Feature(*pair) for pair in meanings.items()), values, strict=True)


def stored_scores(retrievers: Path, names: Iterable[str], window: str) -> dict[str, sparse.csr_array]:
    """These ideas' scores, as a window's queries x items."""
    return {name: read_arrays(retrievers / name / "scores" / f"{window}.npz")["scores"] for name in names}

"""From a pandas function to columns of the slates."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from stages.core.errors import InputError
from stages.core.files import replacing_folder, write_arrays
from stages.core.slates import Column, Feature
from stages.frames.frames import KEYS, Frames, Piece
from stages.ideas.idea import Idea
from stages.ideas.independence import check_independence

_NUMBERS = ("empty", "boolean", "integer", "floating", "mixed-integer-float")


def _aligned(idea: Idea, found: Any, candidates: pd.DataFrame) -> pd.DataFrame:
    """In the candidates' order: by their ids if it has both, as after a merge, or else by their index."""
    if isinstance(found, pd.Series):
        found = found.to_frame(idea.name if found.name is None or found.name in candidates else found.name)
    if not isinstance(found, pd.DataFrame):
        raise InputError(f"{idea.name}: must return the candidates with new columns, not {type(found).__name__}")
    found = found.reset_index() if {*KEYS} <= {*found.index.names} else found
    if {*KEYS} <= {*found.columns}:
        keys = found[KEYS].astype(str).reset_index(drop=True)
        if keys.equals(candidates[KEYS]):
            return found.reset_index(drop=True)
        if keys.duplicated().any():
            query, item = keys[keys.duplicated()].iloc[0]
            raise InputError(f"{idea.name}: returns query {query} with item {item} twice; aggregate before you join")
        return found.set_axis(pd.MultiIndex.from_frame(keys)).reindex(pd.MultiIndex.from_frame(candidates[KEYS]))
    if not found.index.sort_values().equals(candidates.index):
        raise InputError(f"{idea.name}: must keep the candidates' query_id and item_id, or else their index")
    return found.sort_index()


def new_columns(idea: Idea, frames: Frames) -> pd.DataFrame:
    """The columns that the idea adds to the candidates, row for row, as float32."""
    found = _aligned(idea, idea(frames), frames.candidates)
    found = found.drop(columns=frames.candidates.columns, errors="ignore").reset_index(drop=True).infer_objects()
    if not len(found.columns):
        raise InputError(f"{idea.name}: adds no column to the candidates; give each feature a name of its own")
    for name, values in found.items():
        if not str(name).isidentifier() or list(found.columns).count(name) > 1:
            raise InputError(f"{idea.name}: name the column {name!r} once, with letters, digits and '_'")
        if pd.api.types.infer_dtype(values.dropna().head(1000).astype(object)) not in _NUMBERS:
            raise InputError(f"{idea.name}: the column '{name}' holds {values.dtype}; turn it into numbers or drop it")
    with np.errstate(over="ignore"):
        return found.astype("Float64").astype(np.float32).replace([np.inf, -np.inf], np.nan)


def columns_of(idea: Idea, found: pd.DataFrame) -> list[Column]:
    return [(Feature(str(name), idea.meaning(str(name))), values.to_numpy()) for name, values in found.items()]


def trained_columns(ideas: Sequence[Idea], frames: Callable[[], Frames]) -> list[Column]:
    """For candidates that no stage has stored."""
    own = frames() if ideas else None
    return [column for idea in ideas if own for column in columns_of(idea, new_columns(idea, own))]


def compute(idea: Idea, chunks: Iterable[tuple[Frames, list[Piece]]]) -> Iterator[tuple[Piece, pd.DataFrame]]:
    """Each piece's new columns."""
    names, checked = None, False
    for frames, pieces in chunks:
        found, start = new_columns(idea, frames), 0
        if (names := names or list(found)) != list(found):
            raise InputError(f"{idea.name}: gives the columns {names} in one window and {list(found)} in another")
        if not checked and any(piece.part == "validation" for piece in pieces):
            checked = True
            check_independence(idea, frames, found, lambda own: new_columns(idea, own), frames.candidates.query_id)
        for piece in pieces:
            yield piece, found.iloc[start : (start := start + len(piece.rows))]


def write_columns(idea: Idea, computed: Iterable[tuple[Piece, pd.DataFrame]], target: Path) -> None:
    with replacing_folder(target) as folder:
        for piece, found in computed:
            arrays = {"rows": piece.rows.astype(np.int32), "values": found.to_numpy().T}
            write_arrays(folder / piece.part / piece.shard / f"{piece.window}.npz", arrays)
        idea.write(folder, meanings={name: idea.meaning(str(name)) for name in found})

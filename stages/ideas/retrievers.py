"""From a pandas function to a retriever's scores."""

import numpy as np
import pandas as pd
from scipy import sparse

from stages.core.errors import InputError
from stages.core.lists import find, text
from stages.core.parallel import blocks
from stages.frames.frames import KEYS, Frames, Log
from stages.frames.next_item import frames_of
from stages.ideas.idea import Idea
from stages.ideas.independence import check_independence
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import csr

QUERIES_A_CALL = 50_000


def _scored(idea: Idea, frames: Frames) -> pd.DataFrame:
    """The idea's rows, in the order of their queries and then of their scores."""
    if "candidates" in idea.wanted:
        raise InputError(f"{idea.name}: a retriever comes before the candidates, so cannot take them")
    found = idea(frames)
    if isinstance(found, pd.Series):
        found = found.to_frame("score")
    if isinstance(found, pd.DataFrame) and {*KEYS} <= {*found.index.names}:
        found = found.reset_index()
    if not isinstance(found, pd.DataFrame) or not {*KEYS, "score"} <= {*found.columns}:
        raise InputError(f"{idea.name}: must return a DataFrame of query_id, item_id and score")
    found = found[[*KEYS, "score"]].dropna().astype(dict.fromkeys(KEYS, str) | {"score": np.float32})
    found["query"] = find(text(found.query_id), text(frames.queries.query_id))
    faults = {
        "is not among those given": found["query"] == len(frames.queries),
        "has an infinite score": np.isinf(found.score),
        "has an item twice; sum its scores": found.duplicated(KEYS),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise InputError(f"{idea.name}: the query {found.query_id[rows].iloc[0]} {fault}")
    return found.iloc[np.lexsort((found.score, found["query"]))]


def scores_of(
    idea: Idea, log: Log, window: str, queries: Queries, catalogue: Catalogue, *, check: bool = False
) -> sparse.csr_array:
    """Queries x items. Items that the catalogue lacks are left out."""
    parts: list[sparse.csr_array] = []
    for block in blocks(len(queries), QUERIES_A_CALL):
        frames = frames_of(log, window, own := queries.take(block), catalogue)
        if not len(own):
            return sparse.csr_array((0, len(catalogue)), dtype=np.float32)
        found = _scored(idea, frames)
        if check and not parts:
            check_independence(idea, frames, found[["score"]], lambda some: _scored(idea, some), found.query_id)
        items = find(text(found.item_id), catalogue.ids)
        if check and len(items) and (items == len(catalogue)).all():
            raise InputError(f"{idea.name}: '{found.item_id.iloc[0]}' is no item; ids look like '{catalogue.ids[0]}'")
        known = items < len(catalogue)
        offsets = np.searchsorted(found["query"][known], np.arange(len(own) + 1))
        parts.append(csr(found.score.to_numpy()[known], items[known], offsets, len(catalogue)).sorted_indices())
    return sparse.vstack(parts, "csr")

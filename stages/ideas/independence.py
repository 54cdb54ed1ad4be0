"""Refusing an idea that lets one query see another.

Queries of one window can hold each other's answers, and `recommend` may be given a single one.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from stages.core.errors import InputError
from stages.frames.frames import Frames
from stages.ideas.idea import Idea

MAX_QUERIES = 200


def check_independence(
    idea: Idea, frames: Frames, found: pd.DataFrame, again: Callable[[Frames], pd.DataFrame], owners: pd.Series
) -> None:
    """Some queries must get by themselves what was `found` for them among all. `owners` are its rows' queries."""
    some = frames.queries.query_id.iloc[:: max(len(frames.queries) // MAX_QUERIES, 3)]
    among, alone = found[owners.isin(some).to_numpy()], again(frames.only(some))
    for name in found:
        own = alone.get(name, pd.Series())
        if len(own) != len(among) or not np.allclose(among[name], own, 1e-4, 1e-6, equal_nan=True):
            raise InputError(
                f"{idea.name}: '{name}' changes with the other queries, or by chance. Take counts and averages from "
                "`past`, and group `visible` and `candidates` by query_id"
            )

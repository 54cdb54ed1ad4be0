"""Making a feature about normal, by a broken line through its quantiles."""

import numba
import numpy as np
from scipy import special

# The corners lie at these places of a normal distribution. They reach further up, where a slate's best items are.
_PLACES = np.linspace(-2.8, 3.6, 21)
_BLOCK = 256


def fit_line(values: np.ndarray) -> np.ndarray:
    """3 x pieces: where each starts, the inverse of its length, and its rise. The first also sets the line's level."""
    line = np.zeros((3, len(_PLACES)), np.float32)
    if (
        len(values)
        and len(
            corners := np.unique(
                np.quantile(values := np.sort(values), [0, *special.ndtr(_PLACES[1:-1]), 1], method="lower")
            )
        )
        > 1
    ):
        ranks = np.searchsorted(values, corners) + np.searchsorted(values, corners, "right")
        heights = special.ndtri(ranks / (2 * len(values))).clip(_PLACES[0], _PLACES[-1])
        changed = np.interp(values, corners, heights)
        heights = (heights - changed.mean()) / changed.std()
        line[2, 0] = heights[0]
        line[:, 1 : len(corners)] = corners[:-1], 1 / np.maximum(np.diff(corners), 1e-30), np.diff(heights)
    return line


@numba.njit(nogil=True, cache=True)
def along_lines(values: np.ndarray, features: np.ndarray, lines: np.ndarray, target: np.ndarray) -> None:
    """Fill the first columns of rows x numbers from these `features` of features x rows. A missing value gives 0."""
    heights, zero, one = np.empty(_BLOCK, np.float32), np.float32(0), np.float32(1)
    for first in range(0, values.shape[1], _BLOCK):
        for column, feature in enumerate(features):
            own, line = values[feature, first : first + _BLOCK], lines[feature]
            heights[:] = line[2, 0]
            for piece in range(1, line.shape[1]):
                start, inverse, rise = line[0, piece], line[1, piece], line[2, piece]
                if inverse:
                    for row in range(len(own)):
                        share = (own[row] - start) * inverse
                        share = share if share > zero else zero
                        heights[row] += rise * (share if share < one else one)
            for row in range(len(own)):
                target[first + row, column] = heights[row] * np.float32(own[row] == own[row])

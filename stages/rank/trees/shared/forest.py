"""Scoring a LightGBM model a block of rows at a time, with vector instructions.

`Booster.predict` walks each tree row by row and mispredicts a branch at most nodes. Here each node, parents
first, moves all the rows of a block that stand on it to one of its children, without a branch.
"""

from dataclasses import dataclass

import numba
import numpy as np

_BLOCK = 256


@numba.njit(nogil=True, cache=True)
def _predict(
    values: np.ndarray, starts: np.ndarray, nodes: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    rows = values.shape[1]
    scores, sums = np.empty(rows), np.empty(_BLOCK)
    block, at = np.zeros((2, len(values), _BLOCK), np.float32), np.empty(_BLOCK, np.int32)
    for first in range(0, rows, _BLOCK):
        size = min(_BLOCK, rows - first)
        for feature in range(len(values)):
            source, high, low = values[feature, first : first + size], block[0, feature], block[1, feature]
            for row in range(size):
                # Two copies, so that a missing value goes right in one and left in the other.
                high[row] = source[row]
                low[row] = source[row] if source[row] == source[row] else -np.inf
        sums[:] = 0
        for tree in range(len(starts) - 1):
            at[:] = 0 if starts[tree + 1] > starts[tree] else -1
            for node in range(starts[tree], starts[tree + 1]):
                own, threshold = np.int32(node - starts[tree]), thresholds[node]
                column, left, right = block[nodes[node, 1], nodes[node, 0]], nodes[node, 2], nodes[node, 3]
                for row in range(_BLOCK):
                    child = left if column[row] <= threshold else right
                    # A plain choice would compile to masked stores, which are four times slower on some processors.
                    at[row] += np.int32(child - own) if at[row] == own else np.int32(0)
            own_leaves = leaves[starts[tree] + tree :]
            for row in range(_BLOCK):
                sums[row] += own_leaves[np.uint32(~at[row])]
        scores[first : first + size] = sums[:size]
    return scores


@dataclass(frozen=True)
class Forest:
    """`nodes` holds each split's feature, whether missing values go left, and its two children."""

    starts: np.ndarray
    nodes: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray

    @classmethod
    def of_text(cls, model: str) -> Forest | None:
        """From LightGBM's text format. None unless the model sums constant leaves that numeric splits lead to."""
        head, *blocks = model.partition("end of trees")[0].split("\nTree=")
        trees = [dict(line.split("=") for line in block.splitlines() if "=" in line) for block in blocks]

        def field(name: str) -> np.ndarray:
            return np.array(" ".join(tree.get(name, "") for tree in trees).split(), np.float64)

        exact, decision = field("threshold"), field("decision_type").astype(int)
        categorical, zero_is_missing = decision & 1 > 0, decision >> 2 == 1
        summed = "\nnum_tree_per_iteration=1\n" in head and "\naverage_output" not in head
        if not summed or (categorical | zero_is_missing).any() or field("is_linear").any():
            return None
        with np.errstate(over="ignore"):
            rounded = exact.astype(np.float32)
        thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        # A feature that had no missing value in training takes one as 0.
        missing_left = np.where(decision >> 2 == 2, decision & 2 > 0, exact >= 0)
        nodes = np.stack([field("split_feature"), missing_left, field("left_child"), field("right_child")], 1)
        starts = np.cumsum([0, *(int(tree["num_leaves"]) - 1 for tree in trees)])
        return cls(starts, nodes.astype(np.int32), thresholds, field("leaf_value"))

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Raw scores for features x rows."""
        return _predict(np.ascontiguousarray(values), self.starts, self.nodes, self.thresholds, self.leaves)

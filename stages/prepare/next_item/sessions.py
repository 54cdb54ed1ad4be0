"""Sessions as flat arrays of item codes and times."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from stages.core.groups import Groups

MAX_DWELL_SECONDS = 600
TYPICAL_DWELL_SECONDS = 45


def csr(values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, width: int) -> sparse.csr_array:
    """A sparse matrix in the one pair of types that the kernels are compiled for."""
    parts = values.astype(np.float32, copy=False), columns.astype(np.int32, copy=False), offsets.astype(np.int32)
    return sparse.csr_array(parts, shape=(len(offsets) - 1, width))


@dataclass(frozen=True)
class Sessions:
    """Events in time order. Codes from `item_count` up are items that the catalogue lacks."""

    groups: Groups
    items: np.ndarray
    times: np.ndarray
    item_count: int

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, chosen: np.ndarray | slice) -> "Sessions":
        rows = self.groups.rows(chosen)
        return Sessions(Groups.of_sizes(self.groups.sizes[chosen]), self.items[rows], self.times[rows], self.item_count)

    def where(self, kept: np.ndarray) -> "Sessions":
        """Only the events of a mask; every session stays, though it may be empty."""
        return Sessions(self.groups.where(kept), self.items[kept], self.times[kept], self.item_count)

    def last(self, count: int) -> "Sessions":
        return self.where(self.groups.from_end <= count)

    def among(self, items: np.ndarray) -> "Sessions":
        """Only the events on the items of a mask over the catalogue."""
        return self.where(np.append(items, False)[self.codes])

    @cached_property
    def codes(self) -> np.ndarray:
        """The items, with one shared code, `item_count`, for those that the catalogue lacks."""
        return np.minimum(self.items, self.item_count)

    @cached_property
    def ends(self) -> np.ndarray:
        """The row of each session's last event."""
        return self.groups.offsets[1:] - 1

    @cached_property
    def dwell(self) -> np.ndarray:
        """Seconds until the session's next event; NaN for its last."""
        return np.where(self.groups.from_end > 1, np.diff(self.times, append=0) / 1000, np.nan)

    @cached_property
    def attention(self) -> np.ndarray:
        """The dwell time against a typical one; a last view, whose dwell is unknown, counts as typical."""
        return (
            np.clip(np.nan_to_num(self.dwell, nan=TYPICAL_DWELL_SECONDS), 1, MAX_DWELL_SECONDS) / TYPICAL_DWELL_SECONDS
        )

    def matrix(self, weights: np.ndarray | float = 1.0, width: int | None = None) -> sparse.csr_array:
        """Sessions x items: the sum of each item's event `weights`. Codes past `width` are left out."""
        width = self.item_count if width is None else width
        kept = (self.items < width) & (np.asarray(weights) != 0)
        values = np.broadcast_to(weights, self.items.shape)[kept]
        matrix = csr(values, self.items[kept], self.groups.where(kept).offsets, width)
        matrix.sum_duplicates()
        return matrix

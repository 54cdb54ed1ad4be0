"""Operations on ragged rows: flat values cut into groups by an array of offsets."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np


@numba.njit(nogil=True, cache=True)
def _ranks(values: np.ndarray, offsets: np.ndarray, share_ties: bool) -> np.ndarray:
    # Counting vectorises, and beats sorting at the lengths that slates have.
    ranks = np.empty(len(values), np.int32)
    for group in range(len(offsets) - 1):
        start = offsets[group]
        own = values[start : offsets[group + 1]]
        for row in range(len(own)):
            value, ahead = own[row], np.int32(1)
            for other in range(len(own)):
                ahead = np.int32(ahead + (own[other] > value))
            if not share_ties:
                for other in range(row):
                    ahead = np.int32(ahead + (own[other] == value))
            ranks[start + row] = ahead
    return ranks


@numba.njit(nogil=True, cache=True)
def _answer_ranks(scores: np.ndarray, labels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    ranks, found = np.empty(labels.sum(), np.int32), 0
    for group in range(len(offsets) - 1):
        start = offsets[group]
        own = scores[start : offsets[group + 1]]
        for row in range(len(own)):
            if labels[start + row]:
                ahead = np.int32(1)
                for other in range(len(own)):
                    ahead = np.int32(ahead + ((own[other] > own[row]) | ((own[other] == own[row]) & (other < row))))
                ranks[found] = ahead
                found += 1
    return ranks


def _comparable(values: np.ndarray) -> np.ndarray:
    return np.fmax(values, -np.inf, dtype=np.float32)


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The concatenation of `range(start, start + size)` for each pair."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


@dataclass(frozen=True)
class Groups:
    """Group `g` owns the rows `offsets[g]:offsets[g + 1]`."""

    offsets: np.ndarray

    @classmethod
    def of_sizes(cls, sizes: np.ndarray) -> Groups:
        return cls(np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    @classmethod
    def of_runs(cls, *keys: np.ndarray) -> Groups:
        """A group for each run of rows that are equal in all the `keys`."""
        starts = np.arange(len(keys[0])) == 0
        for key in keys:
            starts[1:] |= key[1:] != key[:-1]
        return cls(np.append(np.flatnonzero(starts), len(starts)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each row's group."""
        return self.spread(np.arange(len(self)))

    @cached_property
    def positions(self) -> np.ndarray:
        """Each row's place in its group, from 0."""
        return np.arange(self.offsets[-1]) - self.spread(self.offsets[:-1])

    @cached_property
    def from_end(self) -> np.ndarray:
        """Each row's place counted from its group's end; the last row is 1."""
        return self.spread(self.sizes) - self.positions

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Repeat one value a group into one value a row."""
        return np.repeat(values, self.sizes)

    def rows(self, chosen: np.ndarray | slice) -> np.ndarray:
        """The rows of the `chosen` groups, in that order."""
        return spans(self.offsets[:-1][chosen], self.sizes[chosen])

    def where(self, kept: np.ndarray) -> Groups:
        """The groups left when only the rows of a mask are kept; some may be empty."""
        return Groups(np.concatenate([[0], np.cumsum(kept)])[self.offsets])

    def first(self, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        return np.append(values, empty)[np.where(self.sizes > 0, self.offsets[:-1], -1)]

    def last(self, values: np.ndarray, empty: float = np.nan) -> np.ndarray:
        return np.append(values, empty)[np.where(self.sizes > 0, self.offsets[1:] - 1, -1)]

    def _reduce(self, how: np.ufunc, values: np.ndarray, empty: float) -> np.ndarray:
        result = np.full(len(self), empty, np.result_type(values, np.float32))
        filled = self.sizes > 0
        result[filled] = how.reduceat(values, self.offsets[:-1][filled], dtype=result.dtype)
        return result

    def sum(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.add, values, 0)

    def max(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.fmax, values, np.nan)

    def min(self, values: np.ndarray) -> np.ndarray:
        return self._reduce(np.fmin, values, np.nan)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean of each group's values that are not NaN."""
        known = ~np.isnan(values)
        return ratio(self.sum(np.where(known, values, 0)), self.sum(known))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Standard deviations above the group's mean; NaN where its values are all equal."""
        centred = values - self.spread(self.mean(values))
        deviation = np.sqrt(self.mean(centred**2)) * (self.max(values) > self.min(values))
        return ratio(centred, self.spread(deviation))

    def ranks(self, values: np.ndarray, *, share_ties: bool = False) -> np.ndarray:
        """Rank 1 is a group's highest value and NaN its lowest. Ties go to the earlier row, or share."""
        return _ranks(_comparable(values), self.offsets, share_ties)

    def order(self, values: np.ndarray) -> np.ndarray:
        """The row numbers that sort each group from its highest value down."""
        order = np.empty(len(values), np.int64)
        order[self.spread(self.offsets[:-1]) + self.ranks(values) - 1] = np.arange(len(values))
        return order

    def answer_ranks(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The rank of each labelled row within its group. Every metric of every model starts here."""
        return _answer_ranks(_comparable(scores), np.array(labels, bool), self.offsets)


def ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    """`top / bottom`, NaN where `bottom` is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)

"""Sparse products, top-k and look-ups. Each kernel runs on one thread and releases the GIL."""

import numba
import numpy as np
from scipy import sparse

from stages.prepare.next_item.sessions import csr

_BUCKET_BITS = 10
_LOW_BITS = (1 << 31) - 1


def _parts(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets, columns = (part.astype(np.int32, copy=False).view(np.uint32) for part in (matrix.indptr, matrix.indices))
    return offsets, columns, matrix.data.astype(np.float32, copy=False)


@numba.njit(nogil=True, cache=True)
def _multiply(left: tuple, right: tuple, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (left_offsets, left_columns, left_values), (right_offsets, right_columns, right_values) = left, right
    rows, capacity = len(left_offsets) - 1, 1
    for row in range(rows):
        touched = 0
        for inner in left_columns[left_offsets[row] : left_offsets[row + 1]]:
            touched += right_offsets[inner + 1] - right_offsets[inner]
        capacity += min(touched, width)
    values, columns, offsets = (
        np.empty(capacity, np.float32),
        np.empty(capacity, np.uint32),
        np.zeros(rows + 1, np.int64),
    )
    sums, seen, end = np.zeros(width, np.float32), np.zeros(width, np.uint8), np.uint64(0)
    for row in range(rows):
        start = end
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            inner, weight = left_columns[entry], left_values[entry]
            for other in range(np.uint64(right_offsets[inner]), np.uint64(right_offsets[inner + 1])):
                column = right_columns[other]
                sums[column] += weight * right_values[other]
                # Always written, kept only if new: a branch here is mispredicted half the time.
                columns[end] = column
                end += np.uint64(seen[column] == 0)
                seen[column] = 1
        for entry in range(start, end):
            column = columns[entry]
            values[entry], sums[column], seen[column] = sums[column], 0, 0
        offsets[row + 1] = end
    return values[:end], columns[:end], offsets


def multiply(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """`left @ right`, with each row's columns in no order."""
    values, columns, offsets = _multiply(_parts(left), _parts(right), right.shape[1])
    return csr(values, columns.view(np.int32), offsets, right.shape[1])


@numba.njit(nogil=True, cache=True)
def _threshold(keys: np.ndarray, wanted: int, counts: np.ndarray) -> int:
    """A bound that the `wanted` largest distinct keys reach, and few others do: a radix select."""
    low, high = keys[0], keys[0]
    for place in range(len(keys)):
        low, high = min(low, keys[place]), max(high, keys[place])
    while True:
        shift = 0
        while (high - low) >> shift >> _BUCKET_BITS:
            shift += 1
        counts[:] = 0
        for key in keys:
            if low <= key <= high:
                counts[np.uint64((key - low) >> shift)] += 1
        bucket = (high - low) >> shift
        while counts[bucket] < wanted:
            wanted -= counts[bucket]
            bucket -= 1
        low += bucket << shift
        high = low + min(high - low, (1 << shift) - 1)
        if counts[bucket] - wanted <= 32:
            return low


@numba.njit(nogil=True, cache=True)
def _top(
    scores: tuple, banned: tuple, allowed: np.ndarray, count: int, longest: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    (offsets, columns, values), (banned_offsets, banned_columns, _) = scores, banned
    rows, bits = len(offsets) - 1, values.view(np.uint32)
    capacity = min(rows * count, len(values))
    top_bits, top_columns, top_offsets = (
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.int32),
        np.zeros(rows + 1, np.int64),
    )
    keys, counts, usable = np.empty(longest + 1, np.int64), np.empty(1 << _BUCKET_BITS, np.int32), allowed.copy()
    for row in range(rows):
        own_banned = banned_columns[banned_offsets[row] : banned_offsets[row + 1]]
        for column in own_banned:
            usable[column] = False
        size = np.uint64(0)
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            # One integer that orders by score and then by the lower item code.
            raw = np.int64(bits[entry])
            ordered = raw ^ (0xFFFFFFFF if raw >> 31 else 0x80000000)
            keys[size] = ordered << 31 | (_LOW_BITS - np.int64(columns[entry]))
            size += np.uint64(usable[columns[entry]])
        for column in own_banned:
            usable[column] = allowed[column]
        if size > count + 32:
            bound, kept = _threshold(keys[:size], count, counts), np.uint64(0)
            for key in keys[:size]:
                keys[kept] = key
                kept += np.uint64(key >= bound)
            size = kept
        start = top_offsets[row]
        for key in keys[:size]:
            ahead = 0
            for other in range(size):
                ahead += keys[other] > key
            if ahead < count:
                top_bits[start + ahead] = (key >> 31) ^ (0x80000000 if key >> 62 else 0xFFFFFFFF)
                top_columns[start + ahead] = _LOW_BITS - (key & _LOW_BITS)
        top_offsets[row + 1] = start + min(np.int64(size), count)
    end = top_offsets[rows]
    return top_bits[:end].view(np.float32), top_columns[:end], top_offsets


def top(
    scores: sparse.csr_array, count: int, allowed: np.ndarray | None = None, banned: sparse.csr_array | None = None
) -> sparse.csr_array:
    """Each row's `count` highest entries, best first, among `allowed` columns and outside its `banned` ones."""
    width = scores.shape[1]
    allowed = np.ones(width, bool) if allowed is None else allowed
    banned = sparse.csr_array(scores.shape, dtype=np.float32) if banned is None else banned
    if len(allowed) != width or banned.shape != scores.shape:
        raise ValueError(
            f"scores have the shape {scores.shape}, but sessions x items is {banned.shape[0], len(allowed)}"
        )
    longest = int(np.diff(scores.indptr).max(initial=0))
    return csr(*_top(_parts(scores), _parts(banned), allowed, count, longest), width)


@numba.njit(nogil=True, cache=True)
def _look_up(scores: tuple, width: int, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    score_offsets, columns, values = scores
    found = np.empty(len(items), np.float32)
    dense, owner = np.empty(width + 1, np.float32), np.zeros(width + 1, np.int32)
    for row in range(len(offsets) - 1):
        for entry in range(np.uint64(score_offsets[row]), np.uint64(score_offsets[row + 1])):
            dense[columns[entry]], owner[columns[entry]] = values[entry], row + 1
        for place in range(offsets[row], offsets[row + 1]):
            item = min(items[place], width)
            found[place] = dense[item] if owner[item] == row + 1 else np.nan
    return found


def look_up(scores: sparse.csr_array, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each row's score for each item of its slate; NaN where it has none."""
    return _look_up(_parts(scores), scores.shape[1], offsets, items)


@numba.njit(nogil=True, cache=True)
def _pair_products(left: tuple, right: tuple, width: int, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
    (left_offsets, left_columns, left_values), (right_offsets, right_columns, right_values) = left, right
    products, dense = np.zeros(len(items), np.float32), np.zeros(width, np.float32)
    for row in range(len(offsets) - 1):
        if left_offsets[row] == left_offsets[row + 1]:
            continue
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            dense[left_columns[entry]] = left_values[entry]
        for place in range(offsets[row], offsets[row + 1]):
            item, total = items[place], np.float32(0)
            if item < len(right_offsets) - 1:
                for entry in range(np.uint64(right_offsets[item]), np.uint64(right_offsets[item + 1])):
                    total += dense[right_columns[entry]] * right_values[entry]
            products[place] = total
        for entry in range(left_offsets[row], left_offsets[row + 1]):
            dense[left_columns[entry]] = 0
    return products


def pair_products(
    left: sparse.csr_array, right: sparse.csr_array, offsets: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """For each slate row, the dot product of its query's row of `left` and its item's row of `right`."""
    return _pair_products(_parts(left), _parts(right), left.shape[1], offsets, items)

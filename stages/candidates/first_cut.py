"""Filter, first cut and fill: from retrievers' scores to each session's slate and the tail of its list."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from stages.candidates.settings import Candidates, CandidateSettings
from stages.core.errors import InputError
from stages.core.lists import find, text
from stages.core.settings import PARAMS
from stages.prepare.next_item.queries import listable
from stages.prepare.next_item.sessions import BASKET, Sessions
from stages.retrieve.shared.kernels import top
from stages.retrieve.shared.matrices import rows_of, scale_columns, summed, tiled, widened, with_values

RANK_OFFSET = 5
# Fused scores of proposals are above this, and those of filling items below.
_FILLING = 1e-6


def passes_rules(item_ids: pa.Array, settings: CandidateSettings) -> np.ndarray:
    """Which items a submission can hold, are off the block list and, if there is an allow list, on it."""
    rules = settings.candidates
    blocked, allowed = (find(item_ids, text(list(map(str, ids)))) < len(ids) for ids in (rules.block, rules.allow))
    return ~blocked & (allowed | (not rules.allow)) & listable(item_ids, spaced=settings.spaced)


def check_rules(item_ids: pa.Array, rules: Candidates) -> None:
    """Refuse a block or allow list that would miss the items it means, and count the ids that match nothing."""
    padded = item_ids.filter(pc.match_substring_regex(item_ids, r"^0\d+$")).to_pylist()
    for name, ids in (("block", rules.block), ("allow", rules.allow)):
        key, numbers = f"{PARAMS}: next_item.candidates.{name}", {item for item in ids if isinstance(item, int)}
        if meant := [item for item in padded if int(item) in numbers]:
            raise InputError(f"{key}: the number {int(meant[0])} does not match the id '{meant[0]}'; put ids in quotes")
        unknown = np.array(ids, str)[find(text(list(map(str, ids))), item_ids) == len(item_ids)]
        if ids and len(unknown) == len(ids):
            raise InputError(f"{key}: '{unknown[0]}' matches no item; ids here look like '{item_ids[0]}'")
        if len(unknown):
            print(f"{key}: {len(unknown):,} of {len(ids):,} ids match no item, such as '{unknown[0]}'")


def first(ranked: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """Only the entries of a mask, in their order."""
    parts = ranked.data[kept], ranked.indices[kept], rows_of(ranked).where(kept).offsets.astype(np.int32)
    return sparse.csr_array(parts, ranked.shape)


def _votes(ranked: sparse.csr_array, count: int) -> sparse.csr_array:
    positions = rows_of(ranked).positions
    return first(with_values(ranked, 1 / (RANK_OFFSET + positions)), positions < count)


def _viewed(sessions: Sessions, permitted: np.ndarray, count: int) -> sparse.csr_array:
    """The latest viewed items, scored above any proposal. Powers of two keep their order free of ties."""
    recency = sessions.matrix(0.5 ** np.minimum(sessions.groups.from_end, 100), len(permitted))
    latest = top(scale_columns(recency, permitted), count)
    return with_values(latest, 1000.0 * (count - rows_of(latest).positions))


def choose(
    ranked: Mapping[str, sparse.csr_array],
    sessions: Sessions,
    filling: np.ndarray,
    repeatable: np.ndarray | None,
    settings: CandidateSettings,
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each session's slate and tail, both in the order of reciprocal rank fusion.

    `ranked` holds filtered lists, and `filling` the allowed items from the most popular down.
    `repeatable` masks the items that may be recommended again once viewed; None if none may.
    """
    length, keep, viewed = settings.list_length, settings.candidates.keep, settings.candidates.viewed
    width = sessions.item_count if repeatable is None else len(repeatable)
    votes = [widened(_votes(ranked[name], count), width) for name, count in settings.candidates.propose.items()]
    spare = filling[: length + (sessions.groups.sizes.max(initial=0) if repeatable is None else 0)]
    fill = tiled(np.tile(_FILLING / np.arange(2, len(spare) + 2), (len(sessions), 1)), spare, width)
    if repeatable is None:
        votes.append(top(fill, length, banned=sessions.matrix()))
    else:
        votes.append(top(fill, length))
        # Baskets hold too many items for the latest to go first unasked.
        if BASKET not in sessions.columns:
            votes.append(
                _viewed(sessions, repeatable, min(viewed or max(min(keep, length) // 2, 1), max(keep // 2, 1)))
            )
    fused = top(summed(votes), max(keep, length))
    positions = rows_of(fused).positions
    in_slate = (positions < keep) & ((fused.data > _FILLING) | (positions < length))
    return first(fused, in_slate), first(fused, ~in_slate & (positions < length))

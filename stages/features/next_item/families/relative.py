"""A candidate against the rest of its slate."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import Groups, ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch

FLOOR = 0.005


def _log_share(scores: np.ndarray, groups: Groups, *, logarithmic: bool) -> np.ndarray:
    top = groups.spread(groups.max(scores))
    odds = np.exp(scores - top) if logarithmic else ratio(np.maximum(scores, 0), np.maximum(top, 0))
    odds = np.nan_to_num(odds) + FLOOR
    return np.log(odds / groups.spread(groups.sum(odds)))


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    groups, totals = batch.groups, np.zeros((2, len(batch.items)), np.float32)
    yield (
        Feature(
            "first_cut_rank",
            "The item's place in the slate, which is ordered by reciprocal rank fusion of the retrievers' lists",
        ),
        groups.positions + 1,
    )
    yield (
        Feature(
            "first_cut_score",
            "The item's reciprocal rank fusion score from the retrievers' lists, plus any bonus for a recent view",
        ),
        batch.fused,
    )
    for name, scores in batch.scores.items():
        standard, share = groups.standardised(scores), _log_share(scores, groups, logarithmic=name in batch.logarithmic)
        totals += np.nan_to_num(standard, nan=-0.5), share * (name in batch.proposers)
        yield (
            Feature(f"{name}_standardised", f"The item's {name} score, in standard deviations above the slate's mean"),
            standard,
        )
        if name in batch.proposers:
            yield Feature(f"{name}_log_share", f"The log of the item's share of the slate's total {name} score"), share
    yield (
        Feature(
            "standardised_total",
            "The sum over retrievers of the item's score, each in standard deviations above the slate's mean",
        ),
        totals[0],
    )
    yield (
        Feature(
            "log_share_mean",
            "The log of the item's share of the slate's total score, averaged over the retrievers that propose items",
        ),
        totals[1] / max(len(batch.proposers), 1),
    )

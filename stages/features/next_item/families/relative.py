"""A candidate against the rest of its slate."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    groups = batch.groups
    yield (
        Feature("first_cut_rank", "The candidate's place in the fusion of the retrievers' lists"),
        groups.positions + 1,
    )
    yield Feature("first_cut_score", "Its reciprocal rank fusion score"), batch.fused
    total = np.zeros(len(batch.items), np.float32)
    for name, scores in batch.scores.items():
        centred = scores - groups.spread(groups.mean(scores))
        standard = ratio(centred, groups.spread(np.sqrt(groups.mean(centred**2))))
        total += np.nan_to_num(standard, nan=-0.5)
        yield (
            Feature(f"{name}_standardised", f"Standard deviations of the {name} score above the slate's mean"),
            standard,
        )
    yield Feature("standardised_total", "The sum of the standardised scores"), total
    yield (
        Feature("standardised_total_gap", "That sum less the slate's highest"),
        total - groups.spread(groups.max(total)),
    )

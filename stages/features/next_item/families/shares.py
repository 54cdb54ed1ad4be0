"""Every retriever's score, and its share of the slate's best. Use it in place of `retrievers`."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    for name, scores in batch.scores.items():
        yield Feature(f"{name}_value", f"The item's score from the retriever {name}; empty where it gives none"), scores
        best = batch.groups.spread(batch.groups.max(scores))
        share = np.exp(scores - best) if name in batch.logarithmic else ratio(scores, best)
        yield Feature(f"{name}_share_of_best", f"The item's {name} score, divided by the highest in the slate"), share

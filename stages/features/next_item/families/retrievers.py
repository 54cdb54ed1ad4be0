"""Every retriever's score and rank for every candidate, whoever proposed it."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    for name, scores in batch.scores.items():
        ranks = np.where(np.isnan(scores), np.nan, batch.groups.ranks(scores, share_ties=True))
        yield Feature(f"{name}_score", f"The score from {name}; empty where it gives none"), scores
        yield Feature(f"{name}_rank", f"The rank of that {name} score within the slate"), ranks

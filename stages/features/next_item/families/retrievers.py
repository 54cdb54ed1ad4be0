"""Every retriever's score and rank for every candidate, whoever proposed it."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    for name, scores in batch.scores.items():
        ranks = np.where(np.isnan(scores), np.nan, batch.groups.ranks(scores, share_ties=True))
        yield (
            Feature(
                f"{name}_score", f"The item's score from the retriever {name}; empty where the retriever gives none"
            ),
            scores,
        )
        yield (
            Feature(
                f"{name}_rank", f"The item's rank in the slate by the score from the retriever {name}, highest first"
            ),
            ranks,
        )

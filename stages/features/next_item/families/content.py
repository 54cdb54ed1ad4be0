"""The thesis's attribute similarities (Kraus 2023, 3.5.2)."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    jaccards = batch.recent_jaccards
    mean = ratio(np.nansum(jaccards, 0), (~np.isnan(jaccards)).sum(0))
    yield Feature("jaccard_last_view", "Attribute Jaccard with the last view"), jaccards[0]
    yield Feature("jaccard_mean", "Mean attribute Jaccard with the last 10 views"), mean

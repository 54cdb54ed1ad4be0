"""The thesis's attribute similarities (Kraus 2023, 3.5.2)."""

from collections.abc import Iterator

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch, mean_over_views

NEEDS = ("sequences", "attributes")


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    jaccards = batch.recent_jaccards
    yield (
        Feature("jaccard_last_view", "Jaccard similarity of the attributes of the item and the session's last view"),
        jaccards[0],
    )
    yield (
        Feature(
            "jaccard_mean",
            "The mean Jaccard similarity of the attributes of the item and each of the session's last 10 views",
        ),
        mean_over_views(jaccards),
    )

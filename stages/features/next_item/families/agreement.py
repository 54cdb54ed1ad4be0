"""Agreement between a candidate's attributes and the session's, weighted by what tends to carry over."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.history import History
from stages.retrieve.shared.matrices import rows_of, scale_columns

NEEDS = ("sequences", "attributes")
CATEGORIES = 6
PRIOR_SESSIONS = 10


def _telling_categories(history: History) -> np.ndarray:
    """The categories whose values tell items apart best. From the catalogue, so equal in every window."""
    catalogue = history.catalogue
    shares = np.bincount(catalogue.attributes.indices, minlength=len(catalogue.categories)) / len(catalogue)
    entropy = np.bincount(catalogue.categories, -shares * np.log(shares), CATEGORIES)
    return np.argsort(-entropy, kind="stable")[:CATEGORIES]


def fit(history: History) -> Arrays:
    """How much likelier each attribute is in the next event if this event has it, as a log ratio."""
    sessions, attributes = history.sessions, history.catalogue.attributes
    steps = np.flatnonzero((sessions.groups.from_end > 1) & (sessions.items != np.roll(sessions.items, -1)))[-200_000:]
    before, after = attributes[sessions.items[steps]], attributes[sessions.items[steps + 1]]
    usual = (after.sum(0) + 1) / (len(steps) + 1)
    kept = (before.multiply(after).sum(0) + PRIOR_SESSIONS * usual) / (before.sum(0) + PRIOR_SESSIONS)
    return {"lift": np.log(kept / usual), "kept": kept, "categories": _telling_categories(history)}


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    views, jaccards = batch.sessions.groups, batch.recent_jaccards
    recency = 1 / views.from_end
    last, whole = (
        batch.attributes_of(views.from_end == 1),
        batch.attributes_of(recency / views.spread(views.sum(recency))),
    )
    yield (
        Feature(
            "jaccard_second_last_view",
            "Jaccard similarity of the attributes of the item and the session's second last view",
        ),
        jaccards[1],
    )
    yield (
        Feature("jaccard_first_view", "Jaccard similarity of the attributes of the item and the session's first view"),
        batch.jaccard(views.positions == 0),
    )
    yield (
        Feature(
            "jaccard_highest",
            "The highest Jaccard similarity of the attributes of the item and any of the session's last 10 views",
        ),
        np.fmax.reduce(jaccards),
    )
    for name, words, profile in (
        ("last_view", "the last view", last),
        ("session", "recent views", whole),
    ):
        lift, sticky = (
            batch.overlap(scale_columns(profile, statistics["lift"])),
            scale_columns(profile, statistics["kept"] ** 2),
        )
        missing = batch.groups.spread(rows_of(sticky).sum(sticky.data)) - batch.overlap(sticky)
        yield (
            Feature(
                f"agreement_with_{name}",
                f"Attributes that the item shares with {words}, each weighted by its view-to-view log lift",
            ),
            lift,
        )
        yield (
            Feature(
                f"agreement_gap_with_{name}",
                f"The item's lift-weighted attribute overlap with {words}, minus the highest in the slate",
            ),
            lift - batch.groups.spread(batch.groups.max(lift)),
        )
        yield (
            Feature(
                f"departure_from_{name}",
                f"Attributes of {words} that the item lacks, weighing more if they tend to last between views",
            ),
            missing,
        )
    for place, category in enumerate(statistics["categories"], 1):
        yield (
            Feature(
                f"agreement_in_category_{place}",
                f"The share of recent views that match the item in attribute category {place} (1 is the most varied)",
            ),
            batch.overlap(scale_columns(whole, batch.catalogue.categories == category)),
        )

"""The events' kept columns, such as a price, and their kinds."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch
from stages.prepare.next_item.catalogue import KIND
from stages.prepare.next_item.history import History
from stages.read.events import slugs
from stages.retrieve.shared.kernels import pair_products
from stages.retrieve.shared.matrices import inverse, rows_of, scale_rows

NEEDS = ("columns",)
RECENT_TICKS = 4


def _squashed(values: np.ndarray) -> np.ndarray:
    """Prices and quantities have long tails."""
    return np.sign(values) * np.log1p(np.abs(values))


def _shares(owners: np.ndarray, codes: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Owners x categories: the share of each owner's events that have each."""
    known = ~np.isnan(codes)
    counts = sparse.csr_array((np.ones(known.sum(), np.float32), (owners[known], codes[known].astype(int))), shape)
    return scale_rows(counts, inverse(rows_of(counts).sum(counts.data)))


def fit(history: History) -> Arrays:
    statistics, sessions = {}, history.sessions
    for name, categories in history.catalogue.traits.columns.items():
        values = sessions.columns[name]
        if categories is not None:
            statistics[name] = _shares(sessions.items, values, (history.item_count, len(categories)))
            continue
        for key, weights in ((name, history.decay(None)), (f"recent.{name}", 0.5 ** (history.ticks / RECENT_TICKS))):
            sums = history.count(weights, np.nan_to_num(_squashed(values)))
            statistics[key] = ratio(sums, history.count(weights, ~np.isnan(values)))
    return statistics


def _numbers(batch: Batch, statistics: Arrays, column: str) -> Iterator[Column]:
    events, name = batch.sessions, column.removeprefix("kept_")
    values, usual = _squashed(events.columns[column]), batch.of_item(statistics[column], np.nan)
    own_mean = events.groups.mean(values)
    on_item = ratio(batch.own(events, np.nan_to_num(values)), batch.own(events, ~np.isnan(values)))
    recent = batch.of_item(statistics[f"recent.{column}"], np.nan)
    yield Feature(f"item_mean_{name}", f"The mean log {name} of everyone's events on the item"), usual
    yield (
        Feature(
            f"item_change_in_{name}",
            f"The mean log {name} of the item's recent events, minus the mean of all the item's events",
        ),
        recent - usual,
    )
    yield Feature(f"query_mean_{name}", f"The mean log {name} of the query's events", per_query=True), own_mean
    yield (
        Feature(
            f"item_over_query_{name}",
            f"The mean log {name} of everyone's events on the item, minus the mean of the query's events",
        ),
        usual - batch.groups.spread(own_mean),
    )
    if batch.catalogue.repeats:
        yield (
            Feature(
                f"own_over_query_{name}",
                f"The mean log {name} of the query's events on the item, minus the mean of all the query's events",
            ),
            on_item - batch.groups.spread(own_mean),
        )
        yield (
            Feature(
                f"own_over_item_{name}",
                f"The mean log {name} of the query's events on the item, minus everyone's mean on the item",
            ),
            on_item - usual,
        )


def _categories(batch: Batch, statistics: Arrays, column: str, categories: list[str]) -> Iterator[Column]:
    events, name = batch.sessions, "event_kind" if column == KIND else column.removeprefix("kept_")
    codes = events.columns[column]
    own = _shares(events.groups.owners, codes, (len(events), len(categories)))
    yield (
        Feature(
            f"last_value_of_{name}",
            f"The {name} of the query's last event, as a code; 0 is the commonest value",
            "category",
            per_query=True,
        ),
        events.groups.last(codes),
    )
    meaning = f"The chance that a random event of the query and a random event on the item agree in {name}"
    yield (
        Feature(f"same_value_of_{name}", meaning),
        pair_products(own, statistics[column], batch.groups.offsets, batch.items),
    )


def _kinds(batch: Batch, statistics: Arrays, kinds: list[str]) -> Iterator[Column]:
    events, shares = batch.sessions, statistics[KIND].toarray()
    for code, (kind, slug) in enumerate(zip(kinds, slugs(kinds), strict=True)):
        name, chosen = f"kind_{slug}", events.columns[KIND] == code
        yield (
            Feature(f"query_{name}", f"The number of '{kind}' events in the query", per_query=True),
            events.groups.sum(chosen),
        )
        yield (
            Feature(f"item_{name}", f"The share of '{kind}' events among everyone's events on the item"),
            batch.of_item(shares[:, code], np.nan),
        )
        if batch.catalogue.repeats:
            yield (
                Feature(f"own_{name}", f"The query's '{kind}' events on the item, recent ones weighing more"),
                batch.own(events, chosen / events.places),
            )


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    for column, categories in batch.catalogue.traits.columns.items():
        if categories is None:
            yield from _numbers(batch, statistics, column)
        else:
            yield from _categories(batch, statistics, column, categories)
    yield from _kinds(batch, statistics, kinds) if (kinds := batch.catalogue.traits.columns.get(KIND)) else ()

"""The list as a whole, and the item against it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc

from stages.core.groups import ratio
from stages.core.lists import find, text
from stages.core.slates import Column, Feature
from stages.features.shown_list.batch import ClickoutBatch, pick
from stages.prepare.shown_list.events import NO_ITEM
from stages.prepare.shown_list.properties import bit_sets, sizes

Summary = partial(Feature, per_query=True)


def _prices(batch: ClickoutBatch) -> Iterator[Column]:
    groups, prices = batch.groups, batch.log_prices
    mean, spread = groups.mean(prices), groups.spread
    deviation = np.sqrt(groups.mean((prices - spread(mean)) ** 2))
    yield Summary("list_length", "Items in the list"), groups.sizes
    yield Summary("list_mean_price", "The list's mean log price"), mean
    yield Summary("list_price_spread", "The standard deviation of its log prices"), deviation
    yield (
        Summary("list_price_order", "The share of its items that cost no less than the one above"),
        groups.mean(np.sign(prices - pick(prices, batch.neighbour(-1)) + 1e-6) / 2 + 0.5),
    )
    yield Feature("price_over_list_mean", "Log price less the list's mean"), prices - spread(mean)
    yield (
        Feature("price_standardised", "That difference in standard deviations"),
        groups.standardised(prices),
    )
    yield Feature("price_over_cheapest", "Log price less the list's lowest"), prices - spread(groups.min(prices))
    yield (
        Feature("price_over_top_item", "Log price less that of the first item"),
        prices - spread(prices[groups.offsets[:-1]]),
    )
    yield (
        Feature("price_rank_share", "Price rank over the list's length"),
        batch.shown.price_ranks / spread(groups.sizes),
    )
    for name, step in (("above", -1), ("below", 1)):
        yield (
            Feature(f"price_over_item_{name}", f"Log price less that of the item just {name}"),
            prices - pick(prices, batch.neighbour(step)),
        )
    nearby = [pick(prices, batch.neighbour(step)) for step in (-2, -1, 1, 2)]
    yield (
        Feature("cheaper_neighbours", "Cheaper items within two places, less dearer ones"),
        np.nansum(np.sign(prices - nearby), 0),
    )
    yield (
        Feature("price_over_top_five", "Log price less the mean of the first five"),
        prices - spread(groups.mean(np.where(groups.positions < 5, prices, np.nan))),
    )
    cheaper, cheapest = batch.against_above(prices)
    yield (
        Feature("price_rank_among_items_above", "Its price rank among itself and the items above it", "ordinal"),
        cheaper + 1,
    )
    yield Feature("price_over_cheapest_above", "Log price less the lowest above it"), prices - cheapest


def _levels(batch: ClickoutBatch) -> Iterator[Column]:
    groups, ranks = batch.groups, batch.shown.price_ranks
    for name, values in (("stars", batch.stars), ("rating", batch.rating)):
        levels = np.nan_to_num(values).astype(np.int64)
        kin = groups.owners * 8 + levels
        count = np.bincount(kin)[kin]
        # Ranking on level first and price second leaves the price rank within the level.
        level_ranks = groups.ranks(levels, share_ties=True)
        within = groups.ranks(levels * 1024 - ranks, share_ties=True) - level_ranks + 1
        yield Feature(f"{name}_rank", f"Its rank by {name} in the list", "ordinal"), level_ranks
        yield Feature(f"same_{name}_count", f"Items of the list with the same {name}"), count
        yield (
            Feature(f"price_rank_within_{name}", f"Its price rank among those with the same {name}", "ordinal"),
            within,
        )
        yield (
            Feature(f"mean_price_rank_of_same_{name}", f"The mean price rank of those with the same {name}"),
            np.bincount(kin, ranks)[kin] / count,
        )
        yield Summary(f"list_mean_{name}", f"The list's mean {name}"), groups.mean(values)


def _likeness(batch: ClickoutBatch) -> Iterator[Column]:
    bits, groups = batch.bits, batch.groups

    def jaccard(others: np.ndarray) -> np.ndarray:
        return ratio(sizes(bits & others), sizes(bits | others))

    touched = batch.properties.of(np.append(batch.events.item, NO_ITEM)[batch.touches[0]])
    above = batch.neighbour(-1)
    yield (
        Feature("likeness_to_last_touched", "Jaccard of its properties and the last touched item's"),
        jaccard(touched[groups.owners]),
    )
    yield (
        Feature("likeness_to_top_item", "Jaccard of its properties and the first item's"),
        jaccard(bits[groups.spread(groups.offsets[:-1])]),
    )
    yield (
        Feature("likeness_to_item_above", "Jaccard of its properties and those of the item above"),
        np.where(above >= 0, jaccard(bits[above]), np.nan),
    )
    yield (
        Summary("list_mean_property_count", "The mean number of properties of the list's items"),
        groups.mean(sizes(bits)),
    )
    names = batch.properties.names
    codes, queries = (
        find(text(pc.list_flatten(batch.filters)), text(names)),
        np.array(pc.list_parent_indices(batch.filters)),
    )
    wanted = bit_sets(queries[codes < len(names)], codes[codes < len(names)], len(groups), len(names))[groups.owners]
    yield (
        Feature("filters_met", "The share of the property filters in force that the item meets"),
        ratio(sizes(bits & wanted), sizes(wanted)),
    )


def _popularity(batch: ClickoutBatch) -> Iterator[Column]:
    groups = batch.groups
    across = {feature.name: values for feature, values in batch.family("item_across_sessions")}
    for name in ("global_clickout_count", "global_clicks_over_expected", "global_times_shown"):
        mean = groups.mean(across[name])
        yield Summary(f"list_mean_{name}", f"The list's mean of {name}"), mean
        yield Feature(f"{name}_share", f"The item's {name} over that mean"), ratio(across[name], groups.spread(mean))


def features(batch: ClickoutBatch) -> Iterator[Column]:
    for part in (_prices, _levels, _likeness, _popularity):
        yield from part(batch)

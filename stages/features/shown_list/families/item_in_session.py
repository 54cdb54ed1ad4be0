"""The item in this session: its place and price, and what the visitor did with it."""

from collections.abc import Iterator

import numpy as np

from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.shown_list.batch import ClickoutBatch, Earlier, pick
from stages.prepare.shown_list.events import ACTION_CODES, CLICKOUT, ITEM_ACTIONS
from stages.prepare.shown_list.properties import sizes

MAX_DWELL = 600
ORDINALS = ("last", "second_last", "third_last")


def _place(batch: ClickoutBatch) -> Iterator[Column]:
    groups, shown = batch.groups, batch.shown
    yield Feature("is_top_position", "Whether the item is first in the list"), groups.positions == 0
    yield Feature("position", "The item's place in the list", "ordinal"), groups.positions + 1
    yield Feature("position_from_end", "Its place counted from the bottom"), groups.from_end
    yield Feature("price", "The price shown"), shown.prices
    yield Feature("price_rank", "Its rank by price in the list, cheapest first", "ordinal"), shown.price_ranks
    yield Feature("stars", "The item's stars", "ordinal"), batch.stars
    yield Feature("rating", "Its users' rating, from satisfactory (1) to excellent (4)", "ordinal"), batch.rating
    yield Feature("item_number", "The item's id, which is lower for hotels listed longer"), shown.items
    yield Feature("item_number_rank", "The rank of that id in the list, lowest first"), groups.ranks(-shown.items)
    yield Feature("property_count", "How many properties it has"), sizes(batch.bits)


def _against_touches(batch: ClickoutBatch) -> Iterator[Column]:
    groups, positions = batch.groups, batch.groups.positions
    for name, touch in zip(ORDINALS, batch.touches, strict=True):
        offset = positions - groups.spread(pick(positions, batch.rows_of(touch)))
        yield (
            Feature(
                f"offset_from_{name}_touched", f"Places below the item touched {name.replace('_', ' ')}", "ordinal"
            ),
            offset,
        )
    last, ranks = batch.last_touched, batch.shown.price_ranks
    offset = positions - pick(positions, last)
    elapsed = groups.spread(batch.times - pick(batch.events.time, batch.touches[0]))
    yield Feature("is_last_touched", "Whether it is the item touched last"), offset == 0
    yield Feature("scroll_speed", "Places below the last touched item, per second since then"), offset / (elapsed + 1)
    yield (
        Feature("offset_against_time", "The log of that distance less the log of the time"),
        np.log1p(np.abs(offset)) - np.log1p(elapsed),
    )
    yield (
        Feature("price_rank_from_last_touched", "Its price rank less that of the last touched item", "ordinal"),
        ranks - pick(ranks, last),
    )
    yield (
        Feature("price_over_last_touched", "Log price less that of the last touched item"),
        batch.log_prices - pick(batch.log_prices, last),
    )
    yield (
        Feature("stars_over_last_touched", "Stars less those of the last touched item", "ordinal"),
        batch.stars - pick(batch.stars, last),
    )
    previous = groups.spread(batch.times - pick(batch.events.time, np.where(batch.at > batch.starts, batch.at - 1, -1)))
    yield (
        Feature("seconds_per_position", "Seconds since the last action, per place from the top"),
        previous / (positions + 1),
    )
    earlier = batch.earlier_events
    touched = earlier.sum() > 0
    nearest = np.maximum.accumulate(np.where(touched, np.arange(len(touched)), -1))
    above = np.arange(len(touched)) - nearest
    yield (
        Feature("places_below_a_touched_item", "Places below the nearest touched item at or above it"),
        np.where((nearest >= 0) & (above <= positions), above, np.nan),
    )
    for name, places in (("deepest", groups.max), ("highest", groups.min), ("mean", groups.mean)):
        reference = groups.spread(places(np.where(touched, positions, np.nan)))
        yield (
            Feature(f"offset_from_{name}_touched", f"Places below the {name} place of the touched items"),
            positions - reference,
        )
    usual = groups.spread(groups.mean(np.where(touched, batch.log_prices, np.nan)))
    yield Feature("price_over_touched", "Log price less the mean of the touched items"), batch.log_prices - usual


def _actions(batch: ClickoutBatch) -> Iterator[Column]:
    events, earlier, groups = batch.events, batch.earlier_events, batch.groups
    actions, latest = events.action[earlier.at], earlier.latest()
    ages = earlier.groups.spread(batch.times) - events.time[earlier.at]
    dwell = np.minimum(events.time[earlier.at + 1] - events.time[earlier.at], MAX_DWELL)
    count = earlier.sum()
    yield Feature("item_action_count", "The session's actions on the item"), count
    yield (
        Feature("item_action_share", "Its share of the actions on the list's items"),
        ratio(count, groups.spread(groups.sum(count))),
    )
    for name in ITEM_ACTIONS.values():
        yield (
            Feature(f"item_{name}_count", f"The session's {name} actions on the item"),
            earlier.sum(actions == ACTION_CODES[name]),
        )
    yield Feature("item_visits", "How often the session turned to the item"), earlier.sum(events.new_item[earlier.at])
    yield Feature("item_dwell", "Seconds spent after actions on the item"), earlier.sum(dwell)
    yield Feature("item_last_dwell", "Seconds spent after the latest of them"), pick(dwell, latest)
    yield Feature("item_last_action", "The kind of the latest action on the item", "category"), pick(actions, latest)
    yield Feature("seconds_since_item", "Seconds since that action"), pick(ages, latest)
    yield Feature("steps_since_item", "Events since that action"), pick(earlier.groups.from_end, latest)
    yield (
        Feature("seconds_since_item_clickout", "Seconds since the session clicked the item"),
        pick(ages, earlier.latest(actions == CLICKOUT)),
    )
    yield (
        Feature("item_recency_rank", "Its rank among the list's touched items, latest first", "ordinal"),
        np.where(latest >= 0, groups.ranks(pick(-earlier.groups.from_end, latest)), np.nan),
    )
    yield (
        Feature("item_recent_interest", "Its actions, each weighted by 1 / events since"),
        earlier.sum(1 / earlier.groups.from_end),
    )


def _scrolling(batch: ClickoutBatch) -> Iterator[Column]:
    """Visitors move down the list from where they were, at a pace of their own."""
    groups, earlier, times = batch.groups, batch.earlier_events, batch.events.time
    offset = groups.positions - pick(groups.positions, batch.last_touched)
    places, moments = pick(groups.positions, earlier.rows), np.where(earlier.rows >= 0, times[earlier.at], np.nan)
    pace = (earlier.groups.max(places) - earlier.groups.min(places) + 1) / (
        earlier.groups.max(moments) - earlier.groups.min(moments) + 10
    )
    expected = groups.spread(pace * (batch.times - pick(times, batch.touches[0])))
    yield (
        Feature(
            "offset_over_own_pace", "Places below the last touched item, less those that the session's pace predicts"
        ),
        offset - expected,
    )
    onward = np.where(offset > 0, batch.log_prices, np.nan)
    yield (
        Feature("price_rank_below_last_touched", "Its price rank among the items below the last touched"),
        np.where(offset > 0, groups.ranks(-onward, share_ties=True), np.nan),
    )
    cheaper, cheapest = batch.against_above(onward)
    yield (
        Feature("cheaper_items_scrolled_past", "Cheaper items between the last touched and it"),
        np.where(offset > 0, cheaper, np.nan),
    )
    yield Feature("price_over_cheapest_scrolled_past", "Log price less the lowest of those between"), onward - cheapest
    touched = earlier.sum() > 0
    passed: np.ndarray = np.cumsum(touched) - touched
    passed = passed - groups.spread(passed[groups.offsets[:-1]])
    yield (
        Feature("place_among_untouched", "Its place when the touched items above it are not counted"),
        groups.positions - passed + 1,
    )
    yield (
        Feature("touched_items_below", "Touched items below it"),
        groups.spread(groups.sum(touched)) - passed - touched,
    )
    distance = np.abs(batch.log_prices - groups.spread(groups.mean(np.where(touched, batch.log_prices, np.nan))))
    yield Feature("price_distance_to_touched", "The distance of its log price from the touched items' mean"), distance
    interest = earlier.sum(1 / earlier.groups.from_end)
    for name, step in (("above", -1), ("below", 1)):
        yield (
            Feature(f"interest_in_item_{name}", f"The recent interest in the item just {name}"),
            pick(interest, batch.neighbour(step)),
        )


def _earlier_lists(batch: ClickoutBatch) -> Iterator[Column]:
    events, (queries, lists) = batch.events, batch.earlier_lists
    past = events.shown.take(lists)
    owners = past.groups.spread(queries.owners)
    seen = Earlier(
        past.groups, past.groups.spread(lists), batch.shown.rows_of(owners, past.items), len(batch.shown.items)
    )
    clicked = events.clicked_rows[lists]
    above = past.groups.spread(pick(events.shown.groups.positions, clicked)) - past.groups.positions
    latest = seen.latest()
    yield Feature("times_shown_in_session", "The session's earlier lists that held the item"), seen.sum()
    yield Feature("times_skipped_in_session", "Those in which an item below it was clicked"), seen.sum(above > 0)
    yield (
        Feature("places_below_earlier_click", "Places below the click, in the latest list that held it"),
        -pick(above, latest),
    )
    yield (
        Feature("position_change", "Its place less its place in that list"),
        batch.groups.positions - pick(past.groups.positions, latest),
    )
    yield (
        Feature("price_change", "Its log price less that in that list"),
        batch.log_prices - pick(np.log1p(past.prices), latest),
    )
    paid = batch.groups.spread(queries.mean(pick(np.log1p(events.shown.prices), clicked)))
    yield (
        Feature("price_over_session_clicks", "Log price less the mean of the session's earlier clicks"),
        batch.log_prices - paid,
    )


def features(batch: ClickoutBatch) -> Iterator[Column]:
    for part in (_place, _against_touches, _actions, _scrolling, _earlier_lists):
        yield from part(batch)

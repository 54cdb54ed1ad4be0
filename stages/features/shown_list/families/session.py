"""Session context: what the visitor did before the clickout, whatever the item."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow.compute as pc

from stages.core.groups import Groups, ratio
from stages.core.lists import find, text
from stages.core.slates import Column, Feature
from stages.features.shown_list.batch import ClickoutBatch, pick
from stages.prepare.shown_list.events import ACTION_CODES, ITEM_ACTIONS, SORT_ORDERS
from stages.prepare.shown_list.ledger import HOUR

FILTERS = {
    "price_sort": "Sort by Price",
    "distance_sort": "Sort By Distance",
    "distance_focus": "Focus on Distance",
    "rating_sort": "Sort By Rating",
    "best_value": "Best Value",
}
PLATFORM_CODES = 251
Context = partial(Feature, per_query=True)


def _so_far(batch: ClickoutBatch, counted: np.ndarray) -> np.ndarray:
    totals = np.append(0, np.cumsum(counted))
    return totals[batch.at] - totals[batch.starts]


def _seconds_since(batch: ClickoutBatch, events: np.ndarray) -> np.ndarray:
    return batch.times - pick(batch.events.time, events)


def _activity(batch: ClickoutBatch) -> Iterator[Column]:
    events, steps = batch.events, batch.at - batch.starts
    yield (
        Context("is_look", "Whether the query is a look and not a clickout; only in training"),
        batch.at != batch.clickouts,
    )
    yield Context("session_steps", "Events before the clickout"), steps
    yield (
        Context("step_number", "The clickout's step, which can restart within a session"),
        events.column("step")[batch.at],
    )
    yield Context("session_seconds", "Seconds since the session began"), _seconds_since(batch, batch.starts)
    yield Context("items_touched", "How often the session turned to another item"), _so_far(batch, events.new_item)
    for name, code in ACTION_CODES.items():
        yield (
            Context(f"session_{name}_count", f"Earlier {name} actions in the session"),
            _so_far(batch, events.action == code),
        )
    for back in (1, 2, 3):
        event = np.where(steps >= back, batch.at - back, -1)
        yield (
            Context(f"action_{back}_back", f"The kind of action {back} before the clickout", "category"),
            pick(events.action, event),
        )
        yield (
            Context(f"seconds_since_action_{back}_back", f"Seconds since the action {back} before"),
            _seconds_since(batch, event),
        )
    for name in ("clickout", "sort", "filter", "destination_search", "poi_search"):
        event = events.previous(events.action == ACTION_CODES[name])[batch.at]
        yield Context(f"seconds_since_{name}", f"Seconds since the last {name} action"), _seconds_since(batch, event)
    change = events.previous(events.action >= len(ITEM_ACTIONS))[batch.at]
    yield (
        Context("steps_since_list_change", "Events since the last search, sort or filter"),
        batch.at - pick(np.arange(len(events.time)), change),
    )
    yield (
        Context("seconds_since_list_change", "Seconds since the last search, sort or filter"),
        _seconds_since(batch, change),
    )


def _last_touch(batch: ClickoutBatch) -> Iterator[Column]:
    events, touch = batch.events, batch.touches[0]
    yield (
        Context("steps_since_item_action", "Actions between the last item action and the clickout"),
        np.where(touch >= 0, batch.at - touch - 1, np.nan),
    )
    yield (
        Context("seconds_since_item_action", "Seconds between the last item action and the clickout"),
        _seconds_since(batch, touch),
    )
    yield Context("last_item_action", "The kind of the last item action", "category"), pick(events.action, touch)
    places = [pick(batch.groups.positions + 1, batch.rows_of(touch)) for touch in batch.touches]
    yield Context("last_touched_position", "The place in the list of the item touched last", "ordinal"), places[0]
    yield (
        Context("scroll_direction", "Places from the item touched before that to the last one", "ordinal"),
        places[0] - places[1],
    )
    earlier = batch.earlier_events
    yield (
        Context("deepest_touched_position", "The lowest place in the list of any touched item"),
        earlier.groups.max(pick(batch.groups.positions + 1, earlier.rows)),
    )
    yield (
        Context("share_of_actions_in_list", "The share of earlier events that are on this list's items"),
        ratio(earlier.groups.sum(earlier.rows >= 0), earlier.groups.sizes),
    )


def _setting(batch: ClickoutBatch) -> Iterator[Column]:
    events = batch.events
    sort = events.previous(
        (events.action == ACTION_CODES["sort"]) & (events.column("sort_order") < len(SORT_ORDERS) - 1)
    )[batch.at]
    yield Context("device", "Mobile, desktop or tablet", "category"), batch.context("device")
    yield Context("platform", "A code for the country site", "category"), batch.context("platform") % PLATFORM_CODES
    yield Context("sort_order", "The sort order chosen last", "category"), pick(events.column("sort_order"), sort)
    yield Context("hour", "The hour of the day, in UTC"), batch.times // HOUR % 24
    filters = Groups.of_sizes(np.array(pc.list_value_length(batch.filters).fill_null(0)))
    yield Context("filter_count", "Filters in force"), filters.sizes
    active = find(text(pc.list_flatten(batch.filters)), text(list(FILTERS.values())))
    for code, (name, label) in enumerate(FILTERS.items()):
        yield Context(f"has_{name}", f"Whether '{label}' is in force"), filters.sum(active == code)


def _earlier_lists(batch: ClickoutBatch) -> Iterator[Column]:
    events, (groups, lists) = batch.events, batch.earlier_lists
    same = events.shown.signatures[lists] == groups.spread(batch.shown.signatures)
    places = pick(events.shown.groups.positions + 1, events.clicked_rows[lists])
    yield Context("same_list_count", "Earlier lists of the session that match this one exactly"), groups.sum(same)
    yield (
        Context("same_as_previous_list", "Whether the previous clickout had this list"),
        groups.max(np.where(groups.from_end == 1, same, np.nan)),
    )
    yield Context("mean_clicked_position", "The mean place of the session's earlier clicks"), groups.mean(places)
    yield (
        Context("previous_clicked_position", "The place of the previous click in its own list"),
        groups.max(np.where(groups.from_end == 1, places, np.nan)),
    )


def features(batch: ClickoutBatch) -> Iterator[Column]:
    for part in (_activity, _last_touch, _setting, _earlier_lists):
        yield from part(batch)

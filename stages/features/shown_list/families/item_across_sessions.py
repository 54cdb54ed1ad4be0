"""The item, the list and the visitor across sessions, from the ledger of strictly earlier events."""

from collections.abc import Iterator

import numpy as np

from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.shown_list.batch import ClickoutBatch
from stages.prepare.shown_list.events import ITEM_ACTIONS, NO_ITEM, mix
from stages.prepare.shown_list.ledger import HOUR, click_chance, pair_key

PRIOR = 2.0


def _impressions(batch: ClickoutBatch) -> Iterator[Column]:
    shown, positions = batch.shown, batch.groups.positions
    past = batch.counted("shown", shown.items)
    times, clicks = past["times"], past["clicks"]
    yield Feature("global_times_shown", "Earlier lists that held the item"), times
    yield Feature("global_click_rate", "Its clicks per showing"), ratio(clicks, times)
    appeal = (clicks + PRIOR) / (past["expected"] + PRIOR)
    yield Feature("global_clicks_over_expected", "Its clicks over those that its places would get, smoothed"), appeal
    chance = appeal * click_chance(positions)
    yield (
        Feature("expected_click_share", "That appeal at its present place, as a share of the list's"),
        chance / batch.groups.spread(batch.groups.sum(chance)),
    )
    yield (
        Feature("global_win_rate", "Its clicks over its clicks and the times it was scrolled past, smoothed"),
        (clicks + 0.5) / (clicks + past["skips"] + PRIOR),
    )
    for key, words, now in (
        ("position", "place", positions + 1),
        ("price_rank", "price rank", shown.price_ranks),
        ("log_price", "log price", batch.log_prices),
    ):
        usual = ratio(past[key], times)
        yield Feature(f"global_mean_{key}", f"Its mean {words} in earlier lists"), usual
        yield Feature(f"{key}_over_global_mean", f"Its present {words} less that mean"), now - usual
    hour_ago = batch.counted("shown", shown.items, ago=HOUR)
    yield Feature("global_times_shown_last_hour", "Lists that held it in the last hour"), times - hour_ago["times"]
    yield Feature("global_clicks_last_hour", "Its clicks in the last hour"), clicks - hour_ago["clicks"]
    places = batch.counted("positions", positions)
    yield (
        Feature("global_price_rank_at_position", "The mean price rank of all items shown at this place"),
        ratio(places["price_rank"], places["times"]),
    )


def _actions(batch: ClickoutBatch) -> Iterator[Column]:
    items, spread = batch.shown.items, batch.groups.spread
    past = batch.counted("actions", items)
    for name in ITEM_ACTIONS.values():
        yield Feature(f"global_{name}_count", f"Everyone's runs of {name} actions on the item"), past[name]
    yield (
        Feature("global_clicks_per_visit", "Its clickouts per time that a visitor turned to it, smoothed"),
        (past["clickout"] + 1) / (past["visits"] + PRIOR),
    )
    yield Feature("global_users", "Different users who acted on it"), batch.counted("users_of_items", items)["users"]
    yield (
        Feature("platform_clicks", "Its clicks from this country site"),
        batch.counted("platform_items", mix(spread(batch.context("platform")), items))["clicks"],
    )
    similarity = np.zeros(len(items))
    for back, touch in enumerate(batch.touches, 1):
        touched = np.append(batch.events.item, NO_ITEM)[touch]
        visits = spread(batch.counted("actions", touched, per_query=True)["visits"])
        similarity += (
            batch.counted("neighbours", pair_key(items, spread(touched)))["transitions"]
            / np.sqrt((visits + 1) * (past["visits"] + 1))
            / back
        )
    yield (
        Feature(
            "neighbour_similarity",
            "Item-based cosine to the last three touched items, from visitors' transitions between items",
        ),
        similarity,
    )


def _rivals(batch: ClickoutBatch) -> Iterator[Column]:
    items = batch.shown.items
    tops = batch.groups.spread(batch.groups.offsets[:-1])
    for name, rows in {"top_item": tops, "item_above": batch.neighbour(-1), "item_below": batch.neighbour(1)}.items():
        rivals = np.append(items, NO_ITEM)[rows]
        wins, losses = (batch.counted("wins", mix(*pair))["wins"] for pair in ((items, rivals), (rivals, items)))
        yield (
            Feature(f"wins_over_{name}", f"Its smoothed share of clicks when shown with the {name.replace('_', ' ')}"),
            (wins + 1) / (wins + losses + 2),
        )


def _lists(batch: ClickoutBatch) -> Iterator[Column]:
    signatures = batch.shown.signatures
    yield (
        Feature("global_same_list_count", "Earlier clickouts on exactly this list", per_query=True),
        batch.counted("lists", signatures, per_query=True)["lists"],
    )
    yield (
        Feature("global_same_list_clicks", "Those that chose the item"),
        batch.counted("list_items", mix(batch.groups.spread(signatures), batch.shown.items))["clicks"],
    )
    yield (
        Feature("global_same_length_count", "Earlier lists of this length", per_query=True),
        batch.counted("lengths", batch.groups.sizes, per_query=True)["lists"],
    )


def _visitors(batch: ClickoutBatch) -> Iterator[Column]:
    spread = batch.groups.spread
    own = batch.counted("user_items", mix(spread(batch.context("user")), batch.shown.items))
    yield Feature("user_item_actions", "The user's runs of actions on the item, in any session"), own["actions"]
    yield Feature("user_item_clicks", "The user's clicks on it, in any session"), own["clicks"]
    for name, counter in (("user", "users"), ("city", "cities"), ("platform", "platforms")):
        past = batch.counted(counter, batch.context(name), per_query=True)
        count = past["clickouts"]
        yield (
            Feature(f"{name}_mean_clicked_position", f"The mean place clicked, for this {name}", per_query=True),
            ratio(past["position"], count),
        )
        yield (
            Feature(f"price_over_{name}_clicks", f"Log price less the mean clicked, for this {name}"),
            batch.log_prices - spread(ratio(past["log_price"], count)),
        )
        if name == "user":
            yield Feature("user_clickouts", "The user's earlier clickouts", per_query=True), count
            yield (
                Feature("user_last_touched_rate", "The share of them on the item touched last", per_query=True),
                ratio(past["on_last_touched"], count),
            )
            yield (
                Feature("price_rank_over_user_clicks", "Price rank less the mean that the user clicked"),
                batch.shown.price_ranks - spread(ratio(past["price_rank"], count)),
            )


def features(batch: ClickoutBatch) -> Iterator[Column]:
    for part in (_impressions, _actions, _rivals, _lists, _visitors):
        yield from part(batch)

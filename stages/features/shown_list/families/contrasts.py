"""Item features set against the list: as a rank, and less the mean, the item above and the last touched."""

from collections.abc import Iterator

from stages.core.slates import Column, Feature
from stages.features.shown_list.batch import ClickoutBatch, pick

CONTRASTED = {
    "item_in_session": (
        "property_count", "rating", "item_action_count", "item_clickout_count", "item_image_count", "item_info_count",
        "item_deals_count", "item_visits", "item_dwell", "item_recent_interest", "times_shown_in_session",
        "times_skipped_in_session", "price_change",
    ),
    "item_across_sessions": (
        "global_times_shown", "global_click_rate", "global_clicks_over_expected", "global_win_rate",
        "global_mean_position",
        "global_mean_price_rank", "log_price_over_global_mean", "global_clicks_last_hour",
        "global_clickout_count", "global_image_count",
        "global_info_count", "global_rating_count", "global_deals_count", "global_clicks_per_visit",
        "global_users", "platform_clicks", "neighbour_similarity", "user_item_actions",
    ),
}  # fmt: skip


def features(batch: ClickoutBatch) -> Iterator[Column]:
    groups, above = batch.groups, batch.neighbour(-1)
    for family, names in CONTRASTED.items():
        columns = {feature.name: values for feature, values in batch.family(family)}
        for name in names:
            values = columns[name]
            yield (
                Feature(f"{name}_rank_in_list", f"The rank of {name} in the list", "ordinal"),
                groups.ranks(values, share_ties=True),
            )
            yield (
                Feature(f"{name}_over_list_mean", f"{name} less the list's mean"),
                values - groups.spread(groups.mean(values)),
            )
            yield (
                Feature(f"{name}_over_item_above", f"{name} less that of the item above"),
                values - pick(values, above),
            )
            yield (
                Feature(f"{name}_over_last_touched", f"{name} less that of the last touched item"),
                values - pick(values, batch.last_touched),
            )

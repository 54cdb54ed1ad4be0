"""A few words on an item, for places where a bare id would say nothing."""

from collections.abc import Iterable
from textwrap import shorten

import pandas as pd
import pyarrow.compute as pc

from stages.core.lists import text
from stages.frames.frames import Log

MAX_ATTRIBUTES = 3
MAX_LENGTH = 70
_TITLES = r"(?i)title|name|description"


def _label(attributes: pd.Series) -> str:
    known = attributes.dropna()
    titles = known[known.index.str.contains(_TITLES) & (known.map(type) == str)]  # noqa: E721
    if len(titles):
        return titles.iloc[0]
    values = known.head(MAX_ATTRIBUTES).map(lambda value: f"{value:g}" if isinstance(value, float) else value)
    return "; ".join(
        f"{'attribute ' * name.isdigit()}{name}: {value.replace('|', ', ')}" for name, value in values.items()
    )


def labels_of(log: Log, item_ids: Iterable[str]) -> dict[str, str]:
    """Each item's title, or else some attributes, those first in which these items differ. Empty if it has neither."""
    ids = list(dict.fromkeys(item_ids))
    items = log.attributes("item", pc.field("item_id").isin(text(ids))).set_index("item_id")
    items = items[items.nunique(dropna=False).sort_values(ascending=False, kind="stable").index].astype(object)
    found = {item: shorten(_label(own), MAX_LENGTH, placeholder="…") for item, own in items.iterrows() if own.count()}
    return {item: found.get(item, "") for item in ids}

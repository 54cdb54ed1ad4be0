"""First looks at a prepared data set, for the exploration notebooks."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from stages.core.folders import Folders
from stages.prepare.next_item.history import SESSION_IDS, TEST, History
from stages.prepare.shown_list.events import ACTION_CODES, Events


def session_events(dataset: str) -> pd.DataFrame:
    """The events that the test window's retrievers learn from."""
    prepared = Folders.of(dataset).prepared
    history = History.read(prepared, TEST)
    sessions, ids = history.sessions, pq.ParquetFile(prepared / SESSION_IDS).read()["session_id"]
    return pd.DataFrame(
        {
            "session": ids.take(sessions.groups.owners),
            "item": history.catalogue.ids.take(sessions.items),
            "time": pd.to_datetime(sessions.times, unit="ms"),
            "dwell": sessions.dwell,
            "viewed": history.viewed,
            "bought": history.bought,
        }
    )


def clickouts(dataset: str) -> pd.DataFrame:
    """The visible clickouts of the first shard."""
    events = Events(pq.read_table(min((Folders.of(dataset).prepared / "events").iterdir())))
    visible = events.clicked_rows >= 0
    at, rows = events.clickouts[visible], events.clicked_rows[visible]
    before = np.append(events.action, -1)[events.previous(np.ones(len(events.action), bool))[at]]
    return pd.DataFrame(
        {
            "position": events.shown.groups.positions[rows] + 1,
            "price_rank": events.shown.price_ranks[rows],
            "on_last_touched": np.append(events.item, -1)[events.previous_touch[at]] == events.item[at],
            "action_before": pd.Series(before).map({code: name for name, code in ACTION_CODES.items()}).fillna("none"),
        }
    )

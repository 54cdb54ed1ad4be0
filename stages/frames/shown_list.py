"""Shown lists as DataFrames."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq

from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.groups import Groups, spans
from stages.core.metrics import Metric
from stages.core.slates import Feature, Slates
from stages.features.shown_list.batch import ClickoutBatch
from stages.features.shown_list.lists import batches, slates_of
from stages.frames.frames import WINDOWS, Frames, Log, Piece
from stages.prepare.shown_list.events import MAX_EARLIER_EVENTS, Events
from stages.prepare.shown_list.export import event_table


def bare_slates(batch: ClickoutBatch, part: str) -> tuple[Slates, np.ndarray]:
    """The rows of the batch's slates, with only their position and price; and each slate's number in the batch."""
    own = {"position": batch.groups.positions + 1, "price": batch.shown.prices, "number": batch.groups.owners}
    slates = slates_of(batch, [(Feature(name, ""), values) for name, values in own.items()], Metric(), part)
    return slates, slates.values[-1, slates.groups.offsets[:-1]].astype(int)


def frames_of(log: Log, window: str, batch: ClickoutBatch, slates: Slates, numbers: np.ndarray) -> Frames:
    events, at, ids = event_table(batch.events), batch.at[numbers], slates.lists.query_ids
    queries = events.select(["session_id", "user_id", "device", "platform", "city", "filters"]).take(
        batch.clickouts[numbers]
    )
    queries = queries.add_column(0, "query_id", ids).append_column("time", events["time"].take(at))
    earlier = Groups.of_sizes(np.minimum(at - batch.starts[numbers], MAX_EARLIER_EVENTS))
    visible = events.select(["user_id", "item_id", "time", "event"]).take(spans(at - earlier.sizes, earlier.sizes))
    visible = visible.add_column(0, "query_id", ids.take(earlier.owners)).append_column("from_end", [earlier.from_end])
    candidates = slates.lists.table().drop_columns("score").to_pandas()
    candidates = candidates.assign(position=slates.values[0].astype(int), price=slates.values[1])
    return replace(log.frames(window, queries.to_pandas(), visible.to_pandas()), candidates=candidates)


def pieces(
    folders: Folders, wanted: Callable[[str, str], bool] = lambda part, shard: True
) -> Iterator[tuple[Frames, Piece]]:
    """Window by window, the lists of each `wanted` shard that lie in it. The test file is the test window."""
    log, starts = Log(folders.log), read_json(folders.log / WINDOWS)
    for place, window in enumerate(starts):
        for path in sorted((folders.prepared / "events").iterdir()):
            events = Events(pq.ParquetFile(path).read())
            windows = np.searchsorted(list(starts.values())[:-1], events.time, "right") - 1
            inside = np.where(events.column("file") == 1, len(starts) - 1, windows) == place
            for part, batch in batches(events, folders.prepared / "catalogue"):
                if wanted(part, path.stem) and inside[batch.at].any():
                    slates, numbers = bare_slates(batch, part)
                    if (own := inside[batch.at[numbers]]).any():
                        frames = frames_of(log, window, batch, slates.where_queries(own), numbers[own])
                        yield frames, Piece(window, part, path.stem, np.flatnonzero(slates.groups.spread(own)))

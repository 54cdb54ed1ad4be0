"""Reading, checking and splitting shown-list data."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.parallel import in_threads, progress
from stages.core.settings import parse
from stages.prepare.shown_list.events import CLICKOUT, Events, encode, ordered
from stages.prepare.shown_list.ledger import Entries, entries_of
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.split import Settings, with_roles
from stages.read.checks import check_matches
from stages.read.database import connect

SHARD_CLICKOUTS = 8000


@dataclass(frozen=True)
class Prepared:
    events: pa.Table
    properties: Properties
    items: pa.Table


def load(folder: Path, settings: Settings, *, new: bool = False) -> Prepared:
    """Read, check and split a data set. Test labels are never opened. A `new` one's files must also share their ids."""
    with connect() as database:
        competitions.of_folder(folder).read(database)
        if new:
            shown = "SELECT unnest(shown) AS item_id FROM train_events"
            check_matches(database, "SELECT item_id FROM properties", shown, "items with properties")
        properties = Properties.of_table(database)
        items = database.sql(
            """SELECT item_id::VARCHAR AS item_id, string_agg(property, '|' ORDER BY property) AS properties
            FROM properties WHERE property != '' GROUP BY 1 ORDER BY 1"""
        ).to_arrow_table()
        encode(
            database, "(SELECT 0::TINYINT AS file, * FROM train_events UNION ALL SELECT 1::TINYINT, * FROM test_events)"
        )
        database.execute("DROP TABLE train_events; DROP TABLE test_events")
        events = ordered(database)
    return Prepared(with_roles(events, settings), properties, items)


def check(folder: Path, params: Mapping[str, Any], labels: pa.Array, *, new: bool) -> None:
    """Refuse now all that the pipeline would refuse later. `params` is this task's section."""
    load(folder, parse(Settings, params["prepare"], "shown_list.prepare"), new=new)


def shards_of(events: pa.Table) -> list[pa.Table]:
    """Runs of whole sessions with about equal numbers of clickouts."""
    sessions = np.array(events["session"])
    cuts = np.searchsorted(sessions, sessions[np.array(events["action"]) == CLICKOUT][SHARD_CLICKOUTS::SHARD_CLICKOUTS])
    return [events.slice(start, stop - start) for start, stop in pairwise(np.unique([0, *cuts, len(events)]))]


def write_shards(shards: list[pa.Table], folder: Path) -> list[dict[str, Entries]]:
    """Store those that hold a query; return what each adds to the ledger."""
    folder.mkdir()

    def store(job: tuple[int, pa.Table]) -> dict[str, Entries]:
        number, shard = job
        if np.array(shard["role"]).any():
            pq.write_table(shard.combine_chunks(), folder / f"{number:05}.parquet", compression="zstd")
        return entries_of(Events(shard))

    return list(progress(in_threads(store, enumerate(shards)), "shards", len(shards)))

"""The prepare step for shown-list data."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import replacing_folder
from stages.core.folders import Folders
from stages.core.parallel import in_threads, progress
from stages.core.settings import parse, section
from stages.prepare.shown_list.events import CLICKOUT, Events, encode, ordered
from stages.prepare.shown_list.ledger import Entries, entries_of, write_ledger
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.split import Role, Settings, with_roles
from stages.read.checks import check_matches
from stages.read.database import connect

SHARD_CLICKOUTS = 8000


@dataclass(frozen=True)
class Prepared:
    events: pa.Table
    properties: Properties


def load(folder: Path, settings: Settings, *, new: bool = False) -> Prepared:
    """Read, check and split a data set. Test labels are never opened. A `new` one's files must also share their ids."""
    with connect() as database:
        competitions.of_folder(folder).read(database)
        if new:
            shown = "SELECT unnest(shown) AS item_id FROM train_events"
            check_matches(database, "SELECT item_id FROM properties", shown, "items with properties")
        properties = Properties.of_table(database)
        encode(
            database, "(SELECT 0::TINYINT AS file, * FROM train_events UNION ALL SELECT 1::TINYINT, * FROM test_events)"
        )
        database.execute("DROP TABLE train_events; DROP TABLE test_events")
        events = ordered(database)
    return Prepared(with_roles(events, settings), properties)


def load_with_params(folder: Path) -> Prepared:
    return load(folder, section(Settings, "shown_list.prepare"))


def check(folder: Path, params: Mapping[str, Any], labels: pa.Array, *, new: bool) -> None:
    """Refuse now all that the pipeline would refuse later. `params` is this task's section."""
    load(folder, parse(Settings, params["prepare"], "shown_list.prepare"), new=new)


def shards_of(events: pa.Table) -> list[pa.Table]:
    """Runs of whole sessions with about equal numbers of clickouts."""
    sessions = np.array(events["session"])
    cuts = np.searchsorted(sessions, sessions[np.array(events["action"]) == CLICKOUT][SHARD_CLICKOUTS::SHARD_CLICKOUTS])
    return [events.slice(start, stop - start) for start, stop in pairwise(np.unique([0, *cuts, len(events)]))]


def prepare(dataset: str) -> dict[str, dict[str, int]]:
    """Write the shards of events, the ledger and the properties; return the clickouts in each role."""
    prepared = load_with_params(competitions.data_folder(dataset))
    counts = np.bincount(prepared.events["role"], minlength=len(Role))
    training_sessions = len(np.unique(np.array(prepared.events["session"])[np.array(prepared.events["file"]) == 0]))
    with replacing_folder(Folders.of(dataset).prepared) as folder:
        prepared.properties.write(folder / "catalogue")
        facts = competitions.facts_of(competitions.of_folder(competitions.data_folder(dataset)), training_sessions)
        facts.write(folder / "catalogue" / "facts.json")
        (folder / "events").mkdir()

        def store(job: tuple[int, pa.Table]) -> dict[str, Entries]:
            number, shard = job
            if np.array(shard["role"]).any():
                pq.write_table(shard.combine_chunks(), folder / "events" / f"{number:05}.parquet", compression="zstd")
            return entries_of(Events(shard))

        shards = shards_of(prepared.events)
        entries = list(progress(in_threads(store, enumerate(shards)), "shards", len(shards)))
        del prepared, shards
        write_ledger(folder / "catalogue" / "ledger", entries)
    return {role.name.lower(): {"clickouts": int(counts[role])} for role in Role if role}

"""Making every window's slates, shard by shard."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages.candidates.rows import FILTER, Shard, read_shards
from stages.core.files import read_arrays, read_json
from stages.core.folders import PARTS, Folders
from stages.core.lists import text
from stages.core.parallel import map_shards
from stages.core.query_files import with_answers
from stages.features.next_item.builder import SlateBuilder
from stages.features.next_item.settings import SlateSettings
from stages.ideas.stored import stored_columns
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.queries import Queries

# Without it, every thread would load its own copy of the statistics.
_LOADING = Lock()


@dataclass(frozen=True)
class Job:
    folders: Folders
    target: Path
    shard: Shard


@lru_cache(maxsize=1)
def _load(folders: Folders, window: str) -> tuple[SlateBuilder, Queries, np.ndarray]:
    settings, catalogue = SlateSettings(**read_json(folders.slate_settings)), Catalogue.read(folders.prepared)
    seen = read_arrays(folders.candidates / window / FILTER)["seen"]
    return SlateBuilder.read(folders, window, settings, catalogue), Queries.read(folders, window, catalogue), seen


def _describe(queries: Queries, seen: np.ndarray) -> pa.Table:
    sessions, latest = queries.sessions, queries.sessions.last(5)
    described = {
        "query_id": queries.ids,
        "split": text(queries.splits),
        "length": sessions.groups.sizes,
        "cold": sessions.among(seen).groups.sizes < sessions.groups.sizes,
        "recent_items": pa.LargeListArray.from_arrays(latest.groups.offsets, queries.item_ids.take(latest.items)),
    }
    return with_answers(pa.table(described), queries.answers)


def make_shard(job: Job) -> pa.Table:
    """Write one shard of slates; return its queries."""
    folders, shard = job.folders, job.shard
    with _LOADING:
        builder, queries, seen = _load(folders, shard.window)
    numbers, rows = shard.read(folders.candidates)
    ideas = stored_columns(
        folders.idea_features, builder.settings.idea_features, shard.part, shard.name, len(rows.items)
    )
    builder.build(queries := queries.take(numbers), rows, ideas).write(
        job.target / shard.part / f"{shard.name}.parquet"
    )
    return _describe(queries, seen)


def write_slates(folders: Folders, target: Path) -> None:
    """From the stored candidates, statistics and ideas. One window's statistics are in memory at a time."""
    shards, described = read_shards(folders), list[pa.Table]()
    for window, own in groupby(shards, lambda shard: shard.window):
        _load.cache_clear()
        described += map_shards(make_shard, [Job(folders, target, shard) for shard in own], f"slates of {window}")
    (target / "queries").mkdir()
    for part in PARTS:
        tables = [table for shard, table in zip(shards, described, strict=True) if shard.part == part]
        pq.write_table(pa.concat_tables(tables), target / "queries" / f"{part}.parquet")

"""Making the slates of shown lists, shard by shard."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages.core.facts import Facts
from stages.core.files import read_json
from stages.core.folders import PARTS, Folders
from stages.core.lists import Lists, text, writing
from stages.core.parallel import map_shards
from stages.core.query_files import with_answers
from stages.core.slates import Slates
from stages.features.shown_list.batch import ClickoutBatch
from stages.features.shown_list.lists import answers_of, batches, columns_of, slates_of
from stages.ideas.stored import stored_columns
from stages.prepare.shown_list.events import DEVICES, NO_ITEM, Events

SHOWN_ORDER = "shown_order"


def _describe(batch: ClickoutBatch, slates: Slates, part: str) -> pa.Table:
    touches = np.stack(batch.touches[::-1], 1)
    items = np.append(batch.events.item, NO_ITEM)[touches[touches >= 0]]
    queries = pa.table(
        {
            "query_id": slates.lists.query_ids,
            "split": text(np.full(len(slates), part)),
            "length": batch.at - batch.starts,
            "cold": batch.groups.min(batch.counted("shown", batch.shown.items)["times"]) == 0,
            "device": text([*DEVICES, "other"]).take(batch.context("device")),
            "recent_items": pa.LargeListArray.from_arrays(np.append(0, np.cumsum((touches >= 0).sum(1))), text(items)),
        }
    )
    return with_answers(queries, answers_of(batch, slates.lists.query_ids))


@dataclass(frozen=True)
class Job:
    folders: Folders
    events: Path
    target: Path


def make_shard(job: Job) -> dict[str, tuple[Lists, pa.Table]]:
    """Write the slates of one shard's parts; return its validation and test lists and queries."""
    folders, found = job.folders, {}
    settings, metric = read_json(folders.slate_settings), Facts.read(folders.facts).metric
    for part, batch in batches(Events(pq.ParquetFile(job.events).read()), folders.prepared / "catalogue"):
        slates = slates_of(batch, columns_of(batch, settings["features"]), metric, part)
        ideas = stored_columns(
            folders.idea_features, settings["idea_features"], part, job.events.stem, len(slates.labels)
        )
        slates.joined(ideas).write(job.target / part / job.events.name)
        if part in PARTS:
            found[part] = slates.lists, _describe(batch, slates, part)
    return found


def write_slates(folders: Folders, target: Path, retrieved: Path) -> None:
    """The order that was shown goes to `retrieved`, as a retriever's lists would."""
    jobs = [Job(folders, path, target) for path in sorted((folders.prepared / "events").iterdir())]
    built = list(map_shards(make_shard, jobs, "slates"))
    (target / "queries").mkdir()
    for part in PARTS:
        own = [shard[part] for shard in built if part in shard]
        pq.write_table(pa.concat_tables(queries for _, queries in own), target / "queries" / f"{part}.parquet")
        with writing(retrieved / SHOWN_ORDER / f"{part}.parquet") as writer:
            for lists, _ in own:
                writer.write(lists)

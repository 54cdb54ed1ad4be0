"""The features step for shown lists: slates for every role, shard by shard."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stages.core.facts import Facts
from stages.core.files import replacing_folder, write_json
from stages.core.folders import PARTS, Folders
from stages.core.groups import Groups
from stages.core.lists import Lists, text, writing
from stages.core.metrics import Metric
from stages.core.parallel import map_shards
from stages.core.query_files import with_answers
from stages.core.settings import param
from stages.core.slates import Slates
from stages.features.shown_list.batch import ClickoutBatch
from stages.prepare.shown_list.events import DEVICES, NO_ITEM, Events
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.split import Role

SHOWN_ORDER = "shown_order"
_read_properties = lru_cache(maxsize=1)(Properties.read)


def _as_lists(ids: pa.Array, answers: pa.Array) -> Lists:
    return Lists.unscored(ids, Groups(np.arange(len(ids) + 1)), answers)


def slates_of(batch: ClickoutBatch, families: list[str], metric: Metric, answers: pa.Array) -> Slates:
    """The pipeline and `recommend` both make slates here. Each query has one of the `answers`, or a null."""
    ids, ahead = text(batch.events.table["query_id"].take(batch.clickouts)), batch.clickouts - batch.at
    ids = pc.if_else(ahead > 0, pc.binary_join_element_wise(ids, text(ahead), " look "), ids)
    lists = Lists(ids, batch.groups, text(batch.shown.items), -batch.groups.positions.astype(np.float32))
    columns = (column for name in families for column in batch.family(name))
    slates = Slates.build(lists, columns, _as_lists(ids, answers), metric)
    # A look is by definition at another item than the last touched, so that one is no option.
    return slates.where(batch.groups.spread(ahead == 0) | (batch.last_touched != np.arange(len(slates.labels))))


def _describe(batch: ClickoutBatch, slates: Slates, answers: pa.Array, part: str) -> pa.Table:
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
    return with_answers(queries, _as_lists(slates.lists.query_ids, answers))


@dataclass(frozen=True)
class Shard:
    events: Path
    catalogue: Path
    families: list[str]
    metric: Metric
    slates: Path


def make_shard(shard: Shard) -> dict[str, tuple[Lists, pa.Table]]:
    """Write the slates of one shard's roles; return its validation and test lists and queries."""
    events, found = Events(pq.ParquetFile(shard.events).read()), {}
    roles = events.column("role").copy()
    roles[events.looks] = events.column("look_role")[events.clickouts[np.searchsorted(events.clickouts, events.looks)]]
    for role in np.unique(roles[roles > 0]):
        part, properties = Role(role).name.lower(), _read_properties(shard.catalogue)
        batch = ClickoutBatch(events, np.flatnonzero(roles == role), properties, (shard.catalogue / "ledger",))
        answers = text(events.table["answer"].take(batch.at))
        slates = slates_of(batch, shard.families, shard.metric, answers)
        (slates if part in PARTS else slates.answered()).write(shard.slates / part / shard.events.name)
        if part in PARTS:
            found[part] = slates.lists, _describe(batch, slates, answers, part)
    return found


def make_slates(dataset: str) -> None:
    folders, families = Folders.of(dataset), param("shown_list.use.features")
    metric = Facts.read(folders.facts).metric
    _read_properties.cache_clear()
    with replacing_folder(folders.statistics) as statistics:
        write_json(statistics / folders.slate_settings.name, {"features": families})
    with replacing_folder(folders.retrieved) as retrieved, replacing_folder(folders.slates) as slates:
        shards = [
            Shard(path, folders.prepared / "catalogue", families, metric, slates)
            for path in sorted((folders.prepared / "events").iterdir())
        ]
        built = list(map_shards(make_shard, shards, "slates"))
        (slates / "queries").mkdir()
        for part in PARTS:
            own = [shard[part] for shard in built if part in shard]
            pq.write_table(pa.concat_tables(queries for _, queries in own), slates / "queries" / f"{part}.parquet")
            with writing(retrieved / SHOWN_ORDER / f"{part}.parquet") as writer:
                for lists, _ in own:
                    writer.write(lists)

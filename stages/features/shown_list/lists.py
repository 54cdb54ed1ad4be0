"""From a shard of events to the lists that are ranked. The pipeline, ideas and `recommend` all use this."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stages.core.folders import PARTS
from stages.core.groups import Groups
from stages.core.lists import Lists, text
from stages.core.metrics import Metric
from stages.core.slates import Column, Slates
from stages.features.shown_list.batch import ClickoutBatch
from stages.prepare.shown_list.events import Events
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.split import Role


@lru_cache(maxsize=1)
def _properties(catalogue: Path, written: int) -> Properties:
    return Properties.read(catalogue)


def batches(events: Events, catalogue: Path) -> Iterator[tuple[str, ClickoutBatch]]:
    """The clickouts and looks of each part."""
    roles, properties = events.column("role").copy(), _properties(catalogue, catalogue.stat().st_mtime_ns)
    roles[events.looks] = events.column("look_role")[events.clickouts[np.searchsorted(events.clickouts, events.looks)]]
    for role in np.unique(roles[roles > 0]):
        batch = ClickoutBatch(events, np.flatnonzero(roles == role), properties, (catalogue / "ledger",))
        yield Role(role).name.lower(), batch


def answers_of(batch: ClickoutBatch, ids: pa.Array) -> Lists:
    """One for each query, unless it is hidden or the events are new."""
    table = batch.events.table
    items = table["answer"].take(batch.at) if "answer" in table.column_names else pa.nulls(len(ids))
    return Lists.unscored(ids, Groups(np.arange(len(ids) + 1)), text(items))


def columns_of(batch: ClickoutBatch, families: list[str]) -> Iterator[Column]:
    return (column for name in families for column in batch.family(name))


def slates_of(batch: ClickoutBatch, columns: Iterable[Column], metric: Metric, part: str) -> Slates:
    """Those that are only trained on are left out if they lack their answer."""
    ids, ahead = text(batch.events.table["query_id"].take(batch.clickouts)), batch.clickouts - batch.at
    ids = pc.if_else(ahead > 0, pc.binary_join_element_wise(ids, text(ahead), " look "), ids)
    lists = Lists(ids, batch.groups, text(batch.shown.items), -batch.groups.positions.astype(np.float32))
    slates = Slates.build(lists, columns, answers_of(batch, ids), metric)
    # A look is by definition at another item than the last touched, so that one is no option.
    slates = slates.where(batch.groups.spread(ahead == 0) | (batch.last_touched != np.arange(len(slates.labels))))
    return slates if part in PARTS else slates.answered()

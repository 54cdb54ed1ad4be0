"""Ranking new shown lists."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from stages import competitions
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.core.lists import Lists
from stages.core.parallel import in_threads
from stages.features.shown_list.batch import ClickoutBatch
from stages.features.shown_list.step import slates_of
from stages.prepare.shown_list.events import Events, encode, ordered
from stages.prepare.shown_list.ledger import entries_of, write_ledger
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.step import shards_of
from stages.read.database import connect
from stages.serve.models import Models


def rank(models: Models, parts: list[Path]) -> Iterator[Lists]:
    """A clickout in training saw every earlier event, so the file's own go into a second ledger."""
    catalogue = models.folders.prepared / "catalogue"
    properties, families = Properties.read(catalogue), read_json(models.folders.slate_settings)["features"]
    if len(parts) > 1:
        raise InputError(f"{parts[0].parent.name}: shown lists must come as one file")
    with connect() as database:
        competitions.named(models.facts.competition).read_impressions(database, parts[0])
        encode(database, "(SELECT 1 AS file, * FROM test_events)")
        shards = shards_of(ordered(database))
    ledgers = catalogue / "ledger", models.scratch / "ledger"
    write_ledger(ledgers[1], list(in_threads(lambda shard: entries_of(Events(shard), ledgers[0]), shards)))

    def rank_shard(shard: pa.Table) -> Lists:
        events = Events(shard)
        batch = ClickoutBatch(events, np.flatnonzero(events.column("masked")), properties, ledgers)
        return models.finish(slates_of(batch, families, models.facts.metric, pa.nulls(len(batch.at), pa.string())))

    return in_threads(rank_shard, [shard for shard in shards if shard["masked"].to_numpy().any()])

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
from stages.features.shown_list.lists import columns_of, slates_of
from stages.frames.frames import Log
from stages.frames.shown_list import bare_slates, frames_of
from stages.ideas.features import trained_columns
from stages.ideas.idea import Idea
from stages.prepare.shown_list.events import Events, encode, ordered
from stages.prepare.shown_list.ledger import entries_of, write_ledger
from stages.prepare.shown_list.load import shards_of
from stages.prepare.shown_list.properties import Properties
from stages.read.database import connect
from stages.serve.models import Models


def rank(models: Models, parts: list[Path]) -> Iterator[Lists]:
    """A clickout in training saw every earlier event, so the file's own go into a second ledger."""
    catalogue = models.folders.prepared / "catalogue"
    properties, settings = Properties.read(catalogue), read_json(models.folders.slate_settings)
    ideas = [Idea.as_trained(models.folders, name, "features") for name in settings.get("idea_features", ())]
    log = Log(models.folders.log)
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
        slates = slates_of(batch, columns_of(batch, settings["features"]), models.facts.metric, "test")
        columns = trained_columns(ideas, lambda: frames_of(log, "test", batch, *bare_slates(batch, "test")))
        return models.finish(slates.joined(columns))

    return in_threads(rank_shard, [shard for shard in shards if shard["masked"].to_numpy().any()])

"""`shortlist recommend`: rank new sessions or shown lists with the stored models, without a refit."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from stages import competitions
from stages.commands.shared.datasets import only_one
from stages.competitions.shared.session_files import read_views
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.parallel import blocks, in_threads, progress
from stages.core.slates import Slates
from stages.ensemble.step import Ensemble
from stages.features.next_item.maker import Maker
from stages.features.next_item.settings import Recipe
from stages.features.next_item.step import shard_queries
from stages.features.shown_list.batch import Batch
from stages.features.shown_list.step import slates_of
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.history import TEST
from stages.prepare.next_item.queries import Queries, ordered_views
from stages.prepare.shown_list.events import Events, encode, ordered
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.step import shards_of
from stages.rank.shared.interface import Bag
from stages.read.tables import connect, has_columns
from stages.submit.bundle import MODELS, read_bundle
from stages.submit.step import write_submission

Finish = Callable[[Slates, Lists | None, Catalogue | None], Lists]


def _next_item(path: Path, folders: Folders, description: dict[str, Any], finish: Finish) -> Iterator[Lists]:
    maker = Maker.read(folders, TEST, Recipe(**read_json(folders.statistics / "recipe.json")))
    with connect() as database:
        own = description.get("headers")
        read_views(database, "views", path, own if own and has_columns(database, path, own.values()) else None)
        queries = Queries.of_table(ordered_views(database, "(SELECT '' AS split, * FROM views)"), maker.catalogue)

    def rank(block: slice) -> Lists:
        made = maker.make(queries.take(block))
        return finish(made.slates, made.tails, maker.catalogue)

    return in_threads(rank, blocks(len(queries), shard_queries(maker.recipe)))


def _shown_list(path: Path, folders: Folders, description: dict[str, Any], finish: Finish) -> Iterator[Lists]:
    catalogue, families = folders.prepared / "catalogue", read_json(folders.statistics / "recipe.json")["features"]
    properties = Properties.read(catalogue)
    with connect() as database:
        competitions.named(description["competition"]).read_targets(database, path)
        encode(database, "(SELECT 1 AS file, * FROM test_events)")
        shards = [shard for shard in shards_of(ordered(database)) if shard["masked"].to_numpy().any()]

    def rank(shard: pa.Table) -> Lists:
        events = Events(shard)
        batch = Batch(events, np.flatnonzero(events.column("masked")), properties, catalogue / "ledger")
        return finish(slates_of(batch, families), None, None)

    return in_threads(rank, shards)


def _recommend(path: Path, name: str | None) -> tuple[ModuleType, Iterator[Lists]]:
    folders, description = read_bundle(MODELS / only_one(name, "--name"))
    competition, ensemble = (
        competitions.named(description["competition"]),
        Ensemble(**read_json(folders.ensemble / "ensemble.json")),
    )
    if guests := [member for member in ensemble.weights if member not in description["rankers"]]:
        raise InputError(
            f"the ensemble has the guest '{guests[0]}', whose model is not here; "
            f"take it out of ensemble.guests and run 'dvc repro'"
        )
    bags = [Bag.read(folders.ranker(description["rankers"][member], member) / TEST) for member in ensemble.weights]

    def finish(slates: Slates, tails: Lists | None, catalogue: Catalogue | None) -> Lists:
        return ensemble.finish(
            ensemble.combined([slates.lists.scored(bag.predict(slates)) for bag in bags]), tails, catalogue
        )

    ranked = (_next_item if competition.TASK == "next_item" else _shown_list)(path, folders, description, finish)
    return competition, iter(progress(ranked, "shards"))


def recommend_frame(sessions: Path | pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Ids come back as text."""
    with TemporaryDirectory() as scratch:
        if isinstance(sessions, pd.DataFrame):
            sessions.to_csv(path := Path(scratch, "sessions.csv"), index=False)
        competition, ranked = _recommend(path if isinstance(sessions, pd.DataFrame) else sessions, name)
        return pa.concat_tables(competition.submission_table(lists) for lists in ranked).to_pandas()


def main(arguments: Namespace) -> None:
    if arguments.output and arguments.output.exists():
        raise InputError(f"{arguments.output}: exists; name a new file")
    with TemporaryDirectory() as scratch:
        path = arguments.output or Path(scratch, "lists.csv")
        with redirect_stdout(sys.stderr):
            write_submission(*_recommend(arguments.sessions, arguments.name), path)
        if not arguments.output:
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)

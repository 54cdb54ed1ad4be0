"""`shortlist recommend`: rank new sessions or shown lists with the stored models, without a refit."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages import competitions
from stages.commands.shared.datasets import only_one
from stages.commands.shared.sources import parts_of
from stages.competitions.shared.session_files import layout_of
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
from stages.prepare.shown_list.ledger import entries_of, write_ledger
from stages.prepare.shown_list.properties import Properties
from stages.prepare.shown_list.step import shards_of
from stages.rank.shared.interface import Bag
from stages.read.database import connect
from stages.read.events import EVENT, ROWS, Layout, read_events
from stages.read.headers import has_columns
from stages.submit.bundle import MODELS, read_bundle
from stages.submit.step import write_submission

Finish = Callable[[Slates, Lists | None, Catalogue | None], Lists]


@dataclass(frozen=True)
class Request:
    """The file to rank, a folder for scratch files, and the stored models with their description."""

    parts: list[Path]
    scratch: Path
    folders: Folders
    description: dict[str, Any]


def _layout(database: DuckDBPyConnection, path: Path, description: dict[str, Any]) -> Layout:
    """That of the test file or, for a log of one's own, that of the log."""
    own = Layout(description.get("headers", {}), description.get("order"), description.get("missing", ()))
    names = [*own.headers.values(), *[own.order] * (own.order not in (None, ROWS))]
    if own.headers and (has_columns(database, path, list(map(str, names))) or not has_columns(database, path, EVENT)):
        return own
    return Layout({}, layout_of(database, path).order or (ROWS if own.order == ROWS else None), own.missing)


def _next_item(request: Request, finish: Finish) -> Iterator[Lists]:
    folders, file = request.folders, request.parts[0]
    maker = Maker.read(folders, TEST, Recipe(**read_json(folders.statistics / "recipe.json")))
    with connect() as database:
        read_events(
            database, "views", request.parts, _layout(database, file, request.description), file.name, lenient=True
        )
        queries = Queries.of_table(ordered_views(database, "(SELECT '' AS split, * FROM views)"), maker.catalogue)
    if len(unknown := queries.sessions.items[queries.sessions.items >= len(maker.catalogue)]):
        print(
            f"{file.name}: {len(unknown):,} of {len(queries.sessions.items):,} views are of items that the models do "
            f"not know, such as '{queries.item_ids[unknown[0]]}'; they know ids like '{maker.catalogue.ids[0]}'"
        )

    def rank(block: slice) -> Lists:
        made = maker.make(queries.take(block))
        return finish(made.slates, made.tails, maker.catalogue)

    return in_threads(rank, blocks(len(queries), shard_queries(maker.recipe)))


def _shown_list(request: Request, finish: Finish) -> Iterator[Lists]:
    """A clickout in training saw every earlier event, so the file's own go into a second ledger."""
    catalogue = request.folders.prepared / "catalogue"
    properties, families = Properties.read(catalogue), read_json(request.folders.statistics / "recipe.json")["features"]
    if len(request.parts) > 1:
        raise InputError(f"{request.parts[0].parent.name}: shown lists must come as one file")
    with connect() as database:
        competitions.named(request.description["competition"]).read_targets(database, request.parts[0])
        encode(database, "(SELECT 1 AS file, * FROM test_events)")
        shards = shards_of(ordered(database))
    ledgers = catalogue / "ledger", request.scratch / "ledger"
    write_ledger(ledgers[1], list(in_threads(lambda shard: entries_of(Events(shard), ledgers[0]), shards)))

    def rank(shard: pa.Table) -> Lists:
        events = Events(shard)
        batch = Batch(events, np.flatnonzero(events.column("masked")), properties, ledgers)
        return finish(slates_of(batch, families), None, None)

    return in_threads(rank, [shard for shard in shards if shard["masked"].to_numpy().any()])


def _recommend(path: Path, name: str | None, encoding: str | None, scratch: Path) -> tuple[ModuleType, Iterator[Lists]]:
    folders, description = read_bundle(MODELS / only_one(name, "--name"))
    competition = competitions.named(description["competition"])
    ensemble = Ensemble(**read_json(folders.ensemble / "ensemble.json"))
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

    request = Request(parts_of(path, scratch / "parts", encoding), scratch, folders, description)
    ranked = (_next_item if competition.TASK == "next_item" else _shown_list)(request, finish)
    return competition, iter(progress(ranked, "shards"))


def recommend_frame(sessions: Path | pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Ids come back as text."""
    with TemporaryDirectory() as scratch:
        if isinstance(sessions, pd.DataFrame):
            sessions.to_csv(path := Path(scratch, "sessions.csv"), index=False)
        competition, ranked = _recommend(
            path if isinstance(sessions, pd.DataFrame) else sessions, name, None, Path(scratch)
        )
        return pa.concat_tables(competition.submission_table(lists) for lists in ranked).to_pandas()


def main(arguments: Namespace) -> None:
    if arguments.output and arguments.output.exists():
        raise InputError(f"{arguments.output}: exists; name a new file")
    with TemporaryDirectory() as scratch:
        path = arguments.output or Path(scratch, "lists.csv")
        with redirect_stdout(sys.stderr):
            write_submission(*_recommend(arguments.sessions, arguments.name, arguments.encoding, Path(scratch)), path)
        if not arguments.output:
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)

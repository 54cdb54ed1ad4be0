"""The features step for next-item data: slates for every window, shard by shard."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages.core.files import Arrays, prune, read_json, replacing_folder, write_json
from stages.core.folders import PARTS, Folders
from stages.core.lists import writing
from stages.core.metrics import CUTOFFS
from stages.core.parallel import blocks, map_shards
from stages.features.next_item.candidates import check_rules
from stages.features.next_item.maker import Made, Maker, fit_statistics
from stages.features.next_item.settings import Recipe, read_recipe
from stages.prepare.next_item.history import TEST, History, window_names
from stages.prepare.next_item.queries import Queries, check_enough_candidates
from stages.read.ids import PLACEHOLDERS

SHARD_ROWS = 200_000
# Without it, every thread would load its own copy of the models.
_LOADING = Lock()


@dataclass(frozen=True)
class Shard:
    folders: Folders
    recipe: str
    window: str
    part: str
    queries: np.ndarray
    path: Path


def shard_queries(recipe: Recipe) -> int:
    size = min(recipe.candidates.keep, sum(recipe.candidates.propose.values()))
    return max(SHARD_ROWS // max(size, recipe.list_length), 1)


def _queries_file(folders: Folders, window: str) -> Path:
    return (folders.test_queries if window == TEST else folders.prepared) / f"{window}.parquet"


@lru_cache(maxsize=1)
def _load(folders: Folders, window: str, recipe: str) -> tuple[Maker, Queries]:
    maker = Maker.read(folders, window, Recipe.model_validate_json(recipe))
    return maker, Queries.read(_queries_file(folders, window), maker.catalogue)


def make_shard(shard: Shard) -> Made:
    """Write one shard of slates; return all else that was made."""
    with _LOADING:
        maker, queries = _load(shard.folders, shard.window, shard.recipe)
    length = maker.recipe.list_length
    made = maker.make(
        queries.take(shard.queries), {"train": 0, "validation": max(length, *CUTOFFS), "test": length}[shard.part]
    )
    slates = made.slates.answered() if shard.part == "train" else made.slates
    slates.write(shard.path)
    return replace(made, slates=replace(slates, values=np.empty(0)))


def _make_all(shards: list[Shard]) -> Iterator[Made]:
    """Window by window, so that only one window's models are in memory."""
    for window, own in groupby(shards, lambda shard: shard.window):
        _load.cache_clear()
        yield from map_shards(make_shard, list(own), f"slates of {window}")


def _repeatable(history: History, queries: Queries, has_list: bool) -> Arrays:
    """What a session may be given for having viewed it: the candidates, or else any item of the data set."""
    new = queries.item_ids[history.item_count :].to_pylist() if history.catalogue.repeats and not has_list else []
    return {
        "repeatable": history.allowed | (not has_list),
        "new_items": np.array([item for item in new if item.lower() not in PLACEHOLDERS], str),
    }


def _plan(folders: Folders, recipe: Recipe, slates: Path) -> list[Shard]:
    """Fit each window's statistics and cut its queries into shards."""
    shards: list[Shard] = []
    with replacing_folder(folders.statistics) as statistics:
        write_json(statistics / "recipe.json", recipe.model_dump())
        for window in window_names(folders.prepared):
            history = History.read(folders.prepared, window)
            queries = Queries.read(_queries_file(folders, window), history.catalogue)
            if window == TEST:
                check_rules(queries.item_ids, recipe.candidates)
            repeatable = _repeatable(history, queries, read_json(folders.source)["candidate_list"])
            allowed = fit_statistics(history, recipe, repeatable, statistics / window)
            if window == TEST:
                check_enough_candidates(queries, allowed, history.catalogue.repeats, recipe.list_length)
            parts = np.full(len(queries), "test") if window == TEST else queries.splits
            for part in ["test"] if window == TEST else np.unique(parts):
                members = np.flatnonzero(parts == part)
                for block in blocks(len(members), shard_queries(recipe)):
                    path = slates / part / f"{len(shards):05}.parquet"
                    shards.append(Shard(folders, recipe.model_dump_json(), window, part, members[block], path))
    return shards


def make_slates(dataset: str) -> None:
    folders, recipe = Folders.of(dataset), read_recipe(read_json(Folders.of(dataset).source)["list_length"])
    prune(folders.retrievers, recipe.retrievers)
    with (
        replacing_folder(folders.retrieved) as retrieved,
        replacing_folder(folders.slates) as slates,
        ExitStack() as files,
    ):
        shards = _plan(folders, recipe, slates)
        writers, described = {}, {part: list[pa.Table]() for part in PARTS}
        for shard, made in zip(shards, _make_all(shards), strict=True):
            if shard.part in PARTS:
                described[shard.part].append(made.queries)
                outputs = {slates / "tails": made.tails} | {
                    retrieved / name: lists for name, lists in made.alone.items()
                }
                for folder, lists in outputs.items():
                    if (path := folder / f"{shard.part}.parquet") not in writers:
                        writers[path] = files.enter_context(writing(path))
                    writers[path].write(lists)
        (slates / "queries").mkdir()
        for part, tables in described.items():
            pq.write_table(pa.concat_tables(tables), slates / "queries" / f"{part}.parquet")

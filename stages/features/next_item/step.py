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

from stages.core.facts import Facts
from stages.core.files import Arrays, prune, replacing_folder, write_json
from stages.core.folders import PARTS, Folders
from stages.core.lists import writing
from stages.core.metrics import CUTOFFS
from stages.core.parallel import blocks, map_shards
from stages.core.settings import param
from stages.features.next_item.builder import BuiltSlates, CandidateBuilder, fit_statistics
from stages.features.next_item.candidates import check_rules
from stages.features.next_item.settings import SlateSettings, read_slate_settings
from stages.prepare.next_item.history import TEST, History, window_names
from stages.prepare.next_item.queries import Queries, check_enough_candidates
from stages.read.ids import PLACEHOLDERS

SHARD_ROWS = 200_000
MIN_SHARD_QUERIES = 500
# Without it, every thread would load its own copy of the models.
_LOADING = Lock()


@dataclass(frozen=True)
class Shard:
    folders: Folders
    settings: str
    window: str
    part: str
    queries: np.ndarray
    path: Path


def shard_queries(settings: SlateSettings, count: int) -> int:
    """How many of `count` queries go into a shard. A small window is halved, so that two threads share it."""
    size = min(settings.candidates.keep, sum(settings.candidates.propose.values()))
    return max(min(SHARD_ROWS // max(size, settings.list_length), max(-(-count // 2), MIN_SHARD_QUERIES)), 1)


@lru_cache(maxsize=1)
def _load(folders: Folders, window: str, settings: str) -> tuple[CandidateBuilder, Queries]:
    builder = CandidateBuilder.read(folders, window, SlateSettings.model_validate_json(settings))
    return builder, Queries.read(folders, window, builder.catalogue)


def make_shard(shard: Shard) -> BuiltSlates:
    """Write one shard of slates; return all else that was made."""
    with _LOADING:
        builder, queries = _load(shard.folders, shard.window, shard.settings)
    length = builder.settings.list_length
    built = builder.build(
        queries.take(shard.queries), {"train": 0, "validation": max(length, *CUTOFFS), "test": length}[shard.part]
    )
    slates = built.slates.answered() if shard.part == "train" else built.slates
    slates.write(shard.path)
    return replace(built, slates=replace(slates, values=np.empty(0)))


def _make_all(shards: list[Shard]) -> Iterator[BuiltSlates]:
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


def _fit_window(folders: Folders, window: str, settings: SlateSettings, statistics: Path) -> np.ndarray:
    """Fit a window's statistics; return the part that each of its queries belongs to."""
    history = History.read(folders.prepared, window)
    queries = Queries.read(folders, window, history.catalogue)
    repeatable = _repeatable(history, queries, Facts.read(folders.facts).candidate_list)
    allowed = fit_statistics(history, settings, repeatable, statistics / window)
    if window != TEST:
        return queries.splits
    check_rules(queries.item_ids, settings.candidates)
    check_enough_candidates(queries, allowed, history.catalogue.repeats, settings.list_length)
    return np.full(len(queries), "test")


def _plan(folders: Folders, settings: SlateSettings, slates: Path) -> list[Shard]:
    """Fit each window's statistics and cut its queries into shards."""
    shards: list[Shard] = []
    with replacing_folder(folders.statistics) as statistics:
        write_json(statistics / folders.slate_settings.name, settings.model_dump())
        for window in window_names(folders.prepared):
            parts = _fit_window(folders, window, settings, statistics)
            # Even a test without queries has a shard.
            for part in ["test"] if window == TEST else np.unique(parts):
                members = np.flatnonzero(parts == part)
                for block in blocks(len(members), shard_queries(settings, len(members))):
                    path = slates / part / f"{len(shards):05}.parquet"
                    shards.append(Shard(folders, settings.model_dump_json(), window, part, members[block], path))
    return shards


def make_slates(dataset: str) -> None:
    folders = Folders.of(dataset)
    prune(folders.retrievers, param("next_item.use.retrievers"))
    settings = read_slate_settings(Facts.read(folders.facts), folders.retrievers)
    with (
        replacing_folder(folders.retrieved) as retrieved,
        replacing_folder(folders.slates) as slates,
        ExitStack() as files,
    ):
        shards = _plan(folders, settings, slates)
        writers, described = {}, {part: list[pa.Table]() for part in PARTS}
        for shard, built in zip(shards, _make_all(shards), strict=True):
            if shard.part in PARTS:
                described[shard.part].append(built.queries)
                outputs = {slates / "tails": built.tails} | {
                    retrieved / name: lists for name, lists in built.alone.items()
                }
                for folder, lists in outputs.items():
                    if (path := folder / f"{shard.part}.parquet") not in writers:
                        writers[path] = files.enter_context(writing(path))
                    writers[path].write(lists)
        (slates / "queries").mkdir()
        for part, tables in described.items():
            pq.write_table(pa.concat_tables(tables), slates / "queries" / f"{part}.parquet")

"""Fitting one ranker on the stored slates, and scoring them with it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from stages.core import plugins
from stages.core.files import replacing_folder
from stages.core.folders import PARTS, Folders
from stages.core.lists import Lists, writing
from stages.core.parallel import map_shards
from stages.core.query_files import read_queries
from stages.core.settings import Auto
from stages.core.slates import Slates, features_of
from stages.rank.shared.interface import FoldEnsemble, RankerSettings, TrainingData
from stages.rank.shared.training import Rows

MAX_STOPPING_QUERIES = 20_000
PLENTY_OF_ROWS = 300_000


@dataclass(frozen=True)
class Fitter:
    folders: Folders
    group: str

    @cached_property
    def validation_count(self) -> int:
        return len(read_queries(self.folders.queries("validation"))[0])

    def validation_rows(self, queries: int) -> Rows:
        return Rows(tuple(self.folders.shards("validation")), share=queries / self.validation_count)

    def shards(self, part: str) -> tuple[Path, ...]:
        """What the model that scores `part` learns from."""
        names = ("train",) if part == "validation" else ("train", "validation", "refit")
        return tuple(shard for name in names for shard in self.folders.shards(name))

    def rows(self, settings: RankerSettings, part: str, share: float = 1.0) -> Rows:
        """A `share` of the rows that the model for `part` learns from."""
        rows = Rows(self.shards(part), settings.negatives, share, seed=settings.seed)
        kept = (
            min(settings.max_queries / len(replace(rows, share=1.0, negatives=0).bare), 1)
            if settings.max_queries
            else 1
        )
        return replace(rows, share=share * kept)

    def refits(self, refit: bool | Auto) -> bool:
        """A second fit doubles the time, and with this many rows the validation slates add little."""
        return Rows(self.shards("validation")).count() < PLENTY_OF_ROWS if refit == "auto" else refit

    def fit(self, settings: RankerSettings, part: str, share: float = 1.0) -> FoldEnsemble:
        ranker = plugins.load(f"stages.rank.{self.group}", settings.kind).Ranker
        rows = replace(self.rows(settings, part, share), folds=settings.folds)
        stopping = self.validation_rows(MAX_STOPPING_QUERIES) if settings.early_stopping else None
        trees = {path.name: path / part for path in self.folders.rankers("trees").glob("*")}
        members = [
            ranker.fit(TrainingData(replace(rows, fold=fold), stopping, trees), settings)
            for fold in range(settings.folds)
        ]
        return FoldEnsemble(self.group, settings, [feature.name for feature in features_of(rows.shards[0])], members)

    def inputs(self, settings: RankerSettings) -> list[Path]:
        """The data and the code that a fit depends on, which name a search."""
        code = Path(__file__).parents[1]
        trees = [code / "trees", self.folders.rankers("trees")] if getattr(settings, "leaves", None) else []
        return [*self.shards("test"), code / "shared", code / self.group, *trees]

    def sample(self, part: str, rows: int) -> Slates:
        """About this many rows, of slates of `train` or `validation` that hold an answer."""
        slates = Slates.read(self.folders.shards(part)[0]).answered()
        return slates.where_queries(np.random.default_rng(0).random(len(slates)) * len(slates.labels) < rows)

    def evaluate(self, settings: RankerSettings, share: float, queries: int) -> float:
        """The metric on a validation subsample; slates without an answer count 0."""
        slates, sampled = self.validation_rows(queries).load(), min(queries, self.validation_count)
        return slates.measure(self.fit(settings, "validation", share).predict(slates)) * len(slates) / sampled


_read_model = lru_cache(maxsize=1)(FoldEnsemble.read)


def score_shard(job: tuple[Path, Path]) -> Lists:
    model, shard = job
    slates = Slates.read(shard)
    return slates.lists.scored(_read_model(model).predict(slates))


def write_scores(folders: Folders, group: str, name: str) -> None:
    _read_model.cache_clear()
    with replacing_folder(folders.scores / name) as folder:
        for part in PARTS:
            jobs = [(folders.ranker(group, name) / part, shard) for shard in folders.shards(part)]
            with writing(folder / f"{part}.parquet") as writer:
                for lists in map_shards(score_shard, jobs, f"scoring {part}"):
                    writer.write(lists)

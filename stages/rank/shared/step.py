"""The rank step: tune one ranker, fit it, refit it and score the validation and test slates."""

import shutil
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from stages.core import plugins
from stages.core.files import prune, replacing_folder, write_json
from stages.core.folders import PARTS, Folders
from stages.core.lists import Lists, writing
from stages.core.parallel import map_shards
from stages.core.query_files import read_queries
from stages.core.settings import param
from stages.core.slates import Slates, features_of
from stages.core.tuning import tuned
from stages.rank.shared.interface import FoldEnsemble, RankerSettings, TrainingData, parse_ranker
from stages.rank.shared.training import Rows

MAX_STOPPING_QUERIES = 20_000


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

    def fit(self, settings: RankerSettings, part: str, share: float = 1.0) -> FoldEnsemble:
        ranker = plugins.load(f"stages.rank.{self.group}", settings.kind).Ranker
        rows = Rows(self.shards(part), settings.negatives, share, folds=settings.folds, seed=settings.seed)
        stopping = self.validation_rows(MAX_STOPPING_QUERIES) if settings.early_stopping else None
        trees = {path.name: path / part for path in self.folders.rankers("trees").glob("*")}
        members = [
            ranker.fit(TrainingData(replace(rows, fold=fold), stopping, trees), settings)
            for fold in range(settings.folds)
        ]
        return FoldEnsemble(self.group, settings, [feature.name for feature in features_of(rows.shards[0])], members)

    def evaluate(self, settings: RankerSettings, share: float, queries: int) -> float:
        """The metric on a validation subsample; slates without an answer count 0."""
        slates, sampled = self.validation_rows(queries).load(), min(queries, self.validation_count)
        return slates.measure(self.fit(settings, "validation", share).predict(slates)) * len(slates) / sampled


_read_model = lru_cache(maxsize=1)(FoldEnsemble.read)


def score_shard(job: tuple[Path, Path]) -> Lists:
    model, shard = job
    slates = Slates.read(shard)
    return slates.lists.scored(_read_model(model).predict(slates))


def _write_scores(folders: Folders, group: str, name: str) -> None:
    _read_model.cache_clear()
    with replacing_folder(folders.scores / name) as folder:
        for part in PARTS:
            jobs = [(folders.ranker(group, name) / part, shard) for shard in folders.shards(part)]
            with writing(folder / f"{part}.parquet") as writer:
                for lists in map_shards(score_shard, jobs, f"scoring {part}"):
                    writer.write(lists)


def rank(task: str, dataset: str, group: str, name: str) -> dict[str, Any]:
    """Store a ranker's models and scores; return its settings, rounds and gain shares."""
    folders, key = Folders.of(dataset), f"{task}.{group}.{name}"
    fitter, given = Fitter(folders, group), parse_ranker(group, param(key), key)
    inputs = [*fitter.shards("test"), Path(__file__).parent, Path(__file__).parents[1] / group]
    if getattr(given, "leaves", None):
        prune(folders.rankers("trees"), param(f"{task}.use.trees"))
        inputs += [Path(__file__).parents[1] / "trees", folders.rankers("trees")]
    settings = tuned(name, given, lambda trial, share: fitter.evaluate(trial, share, given.tune.queries), inputs)
    with replacing_folder(folders.ranker(group, name)) as folder:
        fitted = fitter.fit(settings, "validation")
        fitted.write(folder / "validation")
        rounds = max(round(np.mean([member.rounds for member in fitted.members])), 1)
        if refit := param(f"{task}.refit"):
            fitter.fit(settings.updated({"rounds": rounds, "early_stopping": 0}), "test").write(folder / "test")
        else:
            shutil.copytree(folder / "validation", folder / "test")
        summary = {
            "settings": settings.model_dump(exclude={"tune"}),
            "rounds": rounds,
            "rows": Rows(fitter.shards("test" if refit else "validation"), settings.negatives).count(),
            "gain_shares": fitted.gain_shares(),
        } | fitted.members[0].inspect(Slates.read(folders.shards("validation")[0]))
        write_json(folder / "summary.json", summary)
    _write_scores(folders, group, name)
    return summary

"""The ensemble: its members' scores, their weights, and the final lists."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from pydantic import Field

from stages.core.folders import Folders
from stages.core.lists import Lists, writing
from stages.core.parallel import in_threads, progress
from stages.core.settings import Name, Strict, Weight
from stages.core.slates import Slates
from stages.ensemble import reorder
from stages.ensemble.guests import GUESTS, aligned_scores
from stages.ensemble.weights import Method, best_weights, combine, comparable, stacked_weights, try_weights
from stages.prepare.next_item.catalogue import Catalogue

FOLDS = 5


class Settings(Strict):
    """With no `weights`, they are fitted on validation."""

    method: Method = "score"
    weights: dict[Name, Weight] = Field(default_factory=dict)
    guests: list[Name] = Field(default_factory=list)


class Ensemble(Strict):
    """All that turns the members' scores into final lists."""

    method: Method
    weights: dict[Name, Weight]
    length: int | None
    reorder: reorder.Settings

    def members(self, scored: Sequence[Lists]) -> np.ndarray:
        return comparable([lists.scores for lists in scored], scored[0].groups, self.method)

    def combined(self, scored: Sequence[Lists]) -> Lists:
        return scored[0].scored(combine(self.members(scored), np.array(list(self.weights.values()))))

    def finish(self, combined: Lists, tails: Lists | None, catalogue: Catalogue | None) -> Lists:
        return reorder.finish(combined, tails, self.length or np.inf, self.reorder, catalogue)


def read_scores(folders: Folders, rankers: list[str], guests: list[str], part: str) -> Iterator[tuple[Lists, ...]]:
    """Each shard's scores from every member, row for row."""
    own = [folders.scores / name / f"{part}.parquet" for name in rankers]
    visiting = [aligned_scores(GUESTS / folders.root.name / name / f"{part}.parquet", own[0]) for name in guests]
    return zip(*map(Lists.read_shards, own), *visiting, strict=True)


def cross_fit(ensemble: Ensemble, scored: list[Lists], slates: Slates) -> tuple[np.ndarray, Lists]:
    """The weights, and validation scores in which no query had a say in its own weights."""
    lists, members = scored[0], ensemble.members(scored)
    folds, scores = np.arange(len(lists.groups)) % FOLDS, np.empty(len(lists.scores))
    if ensemble.method == "stack":
        whole = stacked_weights(members, slates)

        def without(fold: int) -> np.ndarray:
            rows = lists.groups.spread(folds != fold)
            return stacked_weights(members.compress(rows, 1), slates.where(rows), whole)
    else:
        tried, rewards = try_weights(members, slates)
        whole = best_weights(tried, rewards)

        def without(fold: int) -> np.ndarray:
            return best_weights(tried, rewards[:, folds != fold])

    for fold, weights in enumerate(in_threads(without, range(FOLDS))):
        rows = lists.groups.spread(folds == fold)
        scores[rows] = combine(members[:, rows], weights)
    return whole / whole.sum(), lists.scored(scores)


def write_lists(path: Path, ensemble: Ensemble, folders: Folders, combined: Iterator[Lists]) -> None:
    tails = Lists.read(folders.tails(path.stem)) if folders.tails(path.stem).exists() else None
    catalogue = Catalogue.read(folders.prepared) if ensemble.reorder.diversity else None
    with writing(path) as writer:
        for lists in progress(
            in_threads(lambda shard: ensemble.finish(shard, tails, catalogue), combined), "final lists"
        ):
            writer.write(lists)

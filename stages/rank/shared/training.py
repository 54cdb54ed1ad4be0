"""Which slate rows a ranker learns from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from stages.core.errors import InputError
from stages.core.parallel import in_threads
from stages.core.slates import Slates, features_of


@dataclass(frozen=True)
class Rows:
    """Which rows to load, so that a cluster's workers can load their own shards.

    Keeps slates that hold an answer: a `share` of them, without those of one fold, with at most
    `negatives` other rows each (0 keeps all).
    """

    shards: tuple[Path, ...]
    negatives: int = 0
    share: float = 1.0
    fold: int = 0
    folds: int = 1
    seed: int = 0

    def load_shard(self, number: int, *, with_features: bool = True) -> Slates:
        slates = Slates.read(self.shards[number], with_features=with_features)
        groups, random = slates.groups, np.random.default_rng([self.seed, number])
        lots, answers = random.permutation(len(slates)), groups.sum(slates.labels)
        queries = (answers > 0) & (groups.sizes > answers) & (lots < self.share * len(slates))
        kept = groups.spread(queries & ((lots % self.folds != self.fold) | (self.folds == 1)))
        if self.negatives:
            kept &= groups.ranks(random.random(len(kept)) + slates.labels) <= self.negatives + groups.spread(answers)
        return slates.where(kept)

    def each_shard(self, *, with_features: bool = True) -> Iterator[Slates]:
        return in_threads(partial(self.load_shard, with_features=with_features), range(len(self.shards)))

    @cached_property
    def bare(self) -> Slates:
        """All the rows, without their features."""
        bare = Slates.concat(list(self.each_shard(with_features=False)))
        if not len(bare):
            raise InputError("no slate holds an answer, so rankers cannot learn; use more data or more candidates")
        return bare

    def count(self) -> int:
        return len(self.bare.labels)

    def load(self) -> Slates:
        """All the rows. Their number is found first, so that features go straight to their place."""
        features = features_of(self.shards[0])
        values, start = np.empty((len(features), self.count()), np.float32), 0
        for slates in self.each_shard():
            values[:, start : (start := start + len(slates.labels))] = slates.values
        return replace(self.bare, features=features, values=values)

"""The ranker interface. A ranker is a file in `trees/` or `networks/` with `Settings` and `Ranker`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from stages.core import plugins
from stages.core.errors import InputError
from stages.core.files import read_json, stored, write_json
from stages.core.settings import GROUPS, Count, Name, Positive, Tunable, Whole, parse
from stages.core.slates import Slates
from stages.rank.shared.training import Rows


class RankerSettings(Tunable):
    """`rounds` are trees or epochs. `early_stopping` is the rounds to wait for a better metric; 0 never stops."""

    kind: Name
    objective: Literal["pointwise", "listwise"] = "pointwise"
    rounds: Count = 200
    learning_rate: Positive = 0.05
    early_stopping: Whole = 0
    folds: Count = 1
    average: Literal["scores", "chances"] = "scores"
    negatives: Whole = 0
    max_queries: Count | None = None

    def check(self) -> None:
        """Raise a `ValueError` for a fault that takes more than a look at the types to find."""


@dataclass(frozen=True)
class TrainingData:
    """What one fit gets: rows to learn, rows to stop early on, and the tree rankers fitted on the same part."""

    rows: Rows
    stopping: Rows | None
    trees: Mapping[str, Path]


class BaseRanker(ABC):
    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingData, settings: Any) -> Self: ...

    @classmethod
    @abstractmethod
    def read(cls, folder: Path, settings: Any) -> Self: ...

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Store the model in its library's own format or as arrays, never as a pickle."""

    @abstractmethod
    def predict(self, slates: Slates) -> np.ndarray:
        """A score for each row, on one thread: shards run side by side."""

    @property
    @abstractmethod
    def rounds(self) -> int:
        """The rounds kept, which a refit repeats."""

    def after(self, rounds: int) -> BaseRanker | None:
        """The model as it was after fewer rounds, for a learning curve; None if it cannot tell."""
        return None

    def gains(self) -> np.ndarray | None:
        """Each feature's importance, if the model can tell."""
        return None

    def inspect(self, slates: Slates) -> dict[str, Any]:
        """Anything about the model, shown on some validation slates, that the report can draw."""
        return {}

    def leaves(self, slates: Slates) -> np.ndarray:
        """Rows x trees: the leaf that each row reaches."""
        raise InputError("this kind of ranker has no leaves")


def parse_ranker(group: str, values: Any, key: str) -> RankerSettings:
    kind = values.get("kind", "") if isinstance(values, Mapping) else ""
    return parse(plugins.load(f"stages.rank.{group}", str(kind), f"{key}.kind").Settings, values, key)


@dataclass(frozen=True)
class FoldEnsemble:
    """One ranker's models, one a fold, whose scores are averaged. It picks its features by their `names`."""

    group: str
    settings: RankerSettings
    names: list[str]
    members: list[BaseRanker]

    def predict(self, slates: Slates) -> np.ndarray:
        if lacking := [name for name in self.names if name not in slates.names]:
            raise InputError(f"the model needs the feature '{lacking[0]}', which is not made; run 'dvc repro'")
        slates = slates.select(self.names)
        if not len(slates.labels):
            return np.empty(0, np.float32)
        scores = np.array([member.predict(slates) for member in self.members], np.float64)
        if self.settings.average == "chances":
            # The log-odds of the mean chance.
            return (
                np.logaddexp.reduce(-np.logaddexp(0, -scores)) - np.logaddexp.reduce(-np.logaddexp(0, scores))
            ).astype(np.float32)
        return (reduce(np.add, scores) / len(scores)).astype(np.float32)

    @property
    def rounds(self) -> int:
        return max(round(np.mean([member.rounds for member in self.members])), 1)

    def learning_curve(self, slates: Slates, points: int = 8) -> dict[int, float]:
        """The first fold's metric on some slates, by round."""
        member = self.members[0]
        steps = np.unique(np.ceil(np.linspace(0, 1, points + 1)[1:] ** 2 * member.rounds)).astype(int).tolist()
        earlier = {step: member if step == member.rounds else member.after(step) for step in steps if len(slates)}
        return {step: slates.measure(own.predict(slates.select(self.names))) for step, own in earlier.items() if own}

    def gain_shares(self) -> dict[str, float]:
        gains = [found for member in self.members if (found := member.gains()) is not None]
        total = np.sum(gains, axis=0)
        return dict(zip(self.names, (total / max(total.sum(), 1e-30)).tolist(), strict=True)) if gains else {}

    def write(self, folder: Path) -> None:
        settings = self.settings.model_dump(exclude={"tune"})
        write_json(folder / "ranker.json", {"group": self.group, "settings": settings, "features": self.names})
        for fold, member in enumerate(self.members):
            (folder / f"fold{fold}").mkdir()
            member.write(folder / f"fold{fold}")

    @classmethod
    def read(cls, folder: Path) -> FoldEnsemble:
        described = read_json(folder / "ranker.json")
        group = GROUPS[GROUPS.index(described["group"])]
        settings = parse_ranker(group, described["settings"], folder.parent.name)
        ranker = plugins.load(f"stages.rank.{group}", settings.kind).Ranker
        with stored(folder):
            members = [ranker.read(folder / f"fold{fold}", settings) for fold in range(settings.folds)]
        return cls(group, settings, described["features"], members)

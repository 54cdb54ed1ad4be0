"""LightGBM: binary log loss, or a listwise softmax or LambdaRank.

The library is imported only where it is needed. Scoring does without it, so `recommend` need not load it beside
PyTorch, which can crash on macOS.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from stages.core import machine
from stages.core.files import write_text
from stages.core.parallel import progress
from stages.core.settings import Count, Share, Weight
from stages.core.slates import Slates
from stages.rank.shared.interface import BaseRanker, TrainingData
from stages.rank.trees.shared.forest import Forest
from stages.rank.trees.shared.options import LibrarySettings
from stages.rank.trees.shared.softmax import softmax_gradients

if TYPE_CHECKING:
    import lightgbm


class Settings(LibrarySettings):
    REPLACED: ClassVar = {
        "num_iterations": "rounds",
        "objective": "objective",
        "early_stopping_round": "early_stopping",
        "metric": "the data set's metrics",
        "num_threads": "SHORTLIST_THREADS",
    }
    list_loss: Literal["softmax", "lambdarank"] = "softmax"
    num_leaves: Annotated[int, Field(ge=2, le=4096)] = 15
    max_depth: Count = 10
    min_data_in_leaf: Count = 100
    feature_fraction: Share = 0.5
    bagging_fraction: Share = 1.0
    lambda_l1: Weight = 0.0
    lambda_l2: Weight = 10.0
    max_bin: Annotated[int, Field(ge=2)] = 63
    extra_trees: bool = False
    lambdarank_truncation_level: Count = 10

    @classmethod
    def library_keys(cls) -> dict[str, str]:
        from lightgbm.basic import _ConfigAliases

        return {alias: main for main, aliases in _ConfigAliases._get_all_param_aliases().items() for alias in aliases}


def _parameters(settings: Settings, train: Slates) -> dict[str, Any]:
    objective: Any = "binary" if settings.objective == "pointwise" else settings.list_loss
    if objective == "softmax":
        gains = train.labels * train.weights

        def objective(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
            return softmax_gradients(scores, gains, train.groups)

    options = settings.options(train.names, ["list_loss"])
    return {
        "objective": objective,
        "learning_rate": settings.learning_rate,
        "bagging_freq": int(options["bagging_fraction"] < 1),  # Without it, bagging_fraction is ignored.
        "bagging_by_query": objective == "lambdarank",
        # Otherwise, with too few rows for any split, no feature is left and a custom objective fails.
        "feature_pre_filter": False,
        "bin_construct_sample_cnt": 50_000,
        "metric": "None",
        "seed": settings.seed,
        "deterministic": True,
        "force_col_wise": "force_row_wise" not in options,
        "num_threads": machine.threads(),
        "verbosity": -1,
    } | options


def _dataset(slates: Slates, weights: np.ndarray | None = None, reference: Any = None) -> lightgbm.Dataset:
    import lightgbm

    return lightgbm.Dataset(
        slates.values.T,
        slates.labels.astype(np.float32),
        reference,
        weights,
        group=slates.groups.sizes,
        feature_name=slates.names,
    )


@dataclass
class Ranker(BaseRanker):
    """`model` is in LightGBM's text format."""

    model: str

    @classmethod
    def fit(cls, training: TrainingData, settings: Settings) -> Self:
        import lightgbm

        train, ticks = training.rows.load(), iter(progress(range(settings.rounds), "trees"))
        data = _dataset(train, train.weights if settings.objective == "pointwise" else None)
        options: dict[str, Any] = {"callbacks": [lambda _: next(ticks)]}
        if training.stopping:
            held = training.stopping.load()
            options |= {
                "valid_sets": [_dataset(held, reference=data)],
                "feval": lambda scores, _: ("metric", held.measure(scores), True),
            }
            options["callbacks"].append(lightgbm.early_stopping(settings.early_stopping, verbose=False))
        booster = lightgbm.train(_parameters(settings, train), data, settings.rounds, **options)
        # The text holds only the trees up to the best round.
        return cls(booster.model_to_string())

    @classmethod
    def read(cls, folder: Path, settings: Settings) -> Self:
        model = (folder / "model.txt").read_text(encoding="utf-8")
        # LightGBM's own parser runs past the end of a model that is cut short.
        if "\nend of parameters\n" not in model:
            raise ValueError("model.txt is cut short")
        return cls(model)

    def write(self, folder: Path) -> None:
        write_text(folder / "model.txt", self.model)

    @cached_property
    def booster(self) -> lightgbm.Booster:
        import lightgbm

        return lightgbm.Booster(model_str=self.model)

    @cached_property
    def _forest(self) -> Forest | None:
        return Forest.of_text(self.model)

    def predict(self, slates: Slates) -> np.ndarray:
        if self._forest:
            return self._forest.predict(slates.values)
        return np.asarray(self.booster.predict(slates.values.T, raw_score=True, num_threads=1))

    @property
    def rounds(self) -> int:
        return self.booster.num_trees()

    def after(self, rounds: int) -> Ranker:
        return Ranker(self.booster.model_to_string(rounds))

    def gains(self) -> np.ndarray:
        return self.booster.feature_importance("gain")

    def leaves(self, slates: Slates) -> np.ndarray:
        return np.asarray(self.booster.predict(slates.values.T, pred_leaf=True, num_threads=1))

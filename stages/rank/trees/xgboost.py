"""XGBoost: binary log loss, or a listwise softmax or LambdaRank."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import xgboost
from pydantic import Field

from stages.core import machine
from stages.core.groups import Groups
from stages.core.metrics import mrr
from stages.core.parallel import progress
from stages.core.settings import Count, Share, Weight
from stages.core.slates import Slates
from stages.rank.shared.interface import BaseRanker, Lesson, RankerSettings
from stages.rank.shared.training import Rows
from stages.rank.trees.shared.softmax import softmax_gradients


class Settings(RankerSettings):
    """With `regularised_rows`, `reg_lambda` and `reg_alpha` are for that many rows and scale with the data."""

    list_loss: Literal["softmax", "lambdarank"] = "softmax"
    max_depth: Annotated[int, Field(ge=1, le=16)] = 4
    min_child_weight: Weight = 1.0
    subsample: Share = 1.0
    colsample_bytree: Share = 0.5
    colsample_bynode: Share = 1.0
    reg_lambda: Weight = 10.0
    reg_alpha: Weight = 0.0
    regularised_rows: Count | None = None
    max_bin: Annotated[int, Field(ge=2)] = 64
    importance: Literal["total_gain", "gain"] = "total_gain"


class _Progress(xgboost.callback.TrainingCallback):
    def __init__(self, rounds: int) -> None:
        self.ticks = iter(progress(range(rounds), "trees"))

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        next(self.ticks)
        return False


def _groups(data: xgboost.DMatrix) -> Groups:
    # A worker of a cluster may hold no rows, and then has no offsets at all.
    return Groups(np.append(0, data.get_uint_info("group_ptr")[1:]).astype(np.int64))


def _softmax(scores: np.ndarray, data: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
    return softmax_gradients(scores, data.get_label(), _groups(data))


def _mrr(scores: np.ndarray, data: xgboost.DMatrix) -> tuple[str, float]:
    return "mrr", mrr(_groups(data).answer_ranks(scores, data.get_label())) if data.num_row() else 0.0


def arguments(settings: Settings, rows: int) -> dict[str, Any]:
    """The arguments of `xgboost.train` and `xgboost.dask.train`, less the data."""
    parameters = settings.model_dump(
        exclude={*RankerSettings.model_fields, "list_loss", "regularised_rows", "importance"}
    )
    # By the square root: a leaf's noise shrinks so, and scaling in proportion leaves small data unregularised.
    scale = (rows / settings.regularised_rows) ** 0.5 if settings.regularised_rows else 1
    parameters |= {"reg_lambda": settings.reg_lambda * scale, "reg_alpha": settings.reg_alpha * scale}
    parameters |= {"eta": settings.learning_rate, "seed": settings.seed, "disable_default_eval_metric": True}
    options: dict[str, Any] = {"params": parameters, "num_boost_round": settings.rounds, "verbose_eval": False}
    if settings.objective == "pointwise":
        parameters["objective"] = "binary:logistic"
    elif settings.list_loss == "lambdarank":
        parameters |= {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 10}
    else:
        parameters["base_score"] = 0.0
        options["obj"] = _softmax
    options["callbacks"] = []
    if settings.early_stopping:
        options["custom_metric"] = _mrr
        options["callbacks"].append(xgboost.callback.EarlyStopping(rounds=settings.early_stopping, maximize=True))
    return options


def dense(slates: Slates) -> np.ndarray:
    """Rows x features, with missing values as the lowest: XGBoost then needs a byte a value, not four."""
    return np.fmax(slates.values.T, np.float32(-1e30), order="C")


class _Shards(xgboost.DataIter):
    """Feeds XGBoost a shard at a time, so that only their binned form is ever whole in memory."""

    def __init__(self, rows: Rows) -> None:
        super().__init__()
        self.rows = rows
        self.reset()

    def reset(self) -> None:
        self.waiting = filter(len, self.rows.each_shard())

    def next(self, input_data: Callable[..., None]) -> bool:
        if (slates := next(self.waiting, None)) is not None:
            input_data(data=dense(slates), label=slates.labels, group=slates.groups.sizes)
        return slates is not None


def _train_here(lesson: Lesson, settings: Settings) -> xgboost.Booster:
    options = arguments(settings, lesson.rows.count())
    options["params"]["nthread"] = machine.threads()
    options["callbacks"].append(_Progress(settings.rounds))
    matrix = partial(xgboost.QuantileDMatrix, max_bin=settings.max_bin, nthread=machine.threads())
    data = matrix(_Shards(lesson.rows))
    held = [(matrix(_Shards(lesson.stopping), ref=data), "validation")] if lesson.stopping else []
    return xgboost.train(dtrain=data, evals=held, **options)


@dataclass
class Ranker(BaseRanker):
    booster: xgboost.Booster
    settings: Settings

    def __post_init__(self) -> None:
        self.booster.set_param({"nthread": 1})

    @classmethod
    def fit(cls, lesson: Lesson, settings: Settings) -> Self:
        if machine.dask_address():
            from stages.rank.trees.shared.xgboost_cluster import train_on_cluster

            booster = train_on_cluster(lesson, dense, arguments(settings, lesson.rows.count()))
        else:
            booster = _train_here(lesson, settings)
        return cls(booster[: booster.best_iteration + 1] if lesson.stopping else booster, settings)

    @classmethod
    def read(cls, folder: Path, settings: Settings) -> Self:
        return cls(xgboost.Booster(model_file=folder / "model.ubj"), settings)

    def write(self, folder: Path) -> None:
        self.booster.save_model(folder / "model.ubj")

    def predict(self, slates: Slates) -> np.ndarray:
        return self.booster.inplace_predict(dense(slates), predict_type="margin")

    @property
    def rounds(self) -> int:
        return self.booster.num_boosted_rounds()

    def gains(self) -> np.ndarray:
        found = self.booster.get_score(importance_type=self.settings.importance)
        return np.array([found.get(f"f{feature}", 0.0) for feature in range(self.booster.num_features())])

    def leaves(self, slates: Slates) -> np.ndarray:
        found = self.booster.predict(xgboost.DMatrix(dense(slates), nthread=1), pred_leaf=True)
        return found.reshape(len(slates.labels), -1)

"""CatBoost: binary log loss, or its listwise QuerySoftMax."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import catboost
import numpy as np
from pydantic import Field

from stages.core import machine
from stages.core.settings import Share, Weight
from stages.core.slates import Slates
from stages.rank.shared.interface import BaseRanker, Lesson, RankerSettings


class Settings(RankerSettings):
    depth: Annotated[int, Field(ge=1, le=16)] = 5
    l2_leaf_reg: Weight = 10.0
    rsm: Share = 0.3
    subsample: Share = 0.5
    random_strength: Weight = 1.0
    border_count: Annotated[int, Field(ge=1, le=65535)] = 32


def _pool(slates: Slates) -> catboost.Pool:
    return catboost.Pool(
        slates.values.T, slates.labels.astype(np.float32), group_id=slates.groups.owners, thread_count=machine.threads()
    )


def _parameters(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude=set(RankerSettings.model_fields)) | {
        "loss_function": "Logloss" if settings.objective == "pointwise" else "QuerySoftMax",
        "boost_from_average": settings.objective == "pointwise",
        "iterations": settings.rounds,
        "learning_rate": settings.learning_rate,
        # The defaults take 10 and 100 steps for each tree's leaves, which is most of their cost.
        "leaf_estimation_method": "Newton",
        "leaf_estimation_iterations": 1,
        "boosting_type": "Plain",
        "bootstrap_type": "MVS",
        "random_seed": settings.seed,
        "thread_count": machine.threads(),
        "allow_writing_files": False,
    }


@dataclass
class Ranker(BaseRanker):
    model: catboost.CatBoost

    @classmethod
    def fit(cls, lesson: Lesson, settings: Settings) -> Self:
        parameters, pool = _parameters(settings), _pool(lesson.rows.load())
        if lesson.stopping:
            parameters |= {
                "eval_metric": "MRR",
                "early_stopping_rounds": settings.early_stopping,
                "use_best_model": True,
            }
        else:
            parameters["metric_period"] = 100
        held = _pool(lesson.stopping.load()) if lesson.stopping else None
        return cls(catboost.CatBoost(parameters).fit(pool, eval_set=held, verbose=100 * (pool.num_row() > 1_000_000)))

    @classmethod
    def read(cls, folder: Path, settings: Settings) -> Self:
        return cls(catboost.CatBoost().load_model(str(folder / "model.cbm")))

    def write(self, folder: Path) -> None:
        # Without its time stamp and random id, the same model is the same bytes.
        metadata = self.model.get_metadata()
        for key in {"train_finish_time", "model_guid", "training"} & set(metadata):
            del metadata[key]
        self.model.save_model(str(folder / "model.cbm"))

    def predict(self, slates: Slates) -> np.ndarray:
        return self.model.predict(slates.values.T, prediction_type="RawFormulaVal", thread_count=1)

    @property
    def rounds(self) -> int:
        return self.model.tree_count_

    def gains(self) -> np.ndarray:
        return np.nan_to_num(self.model.get_feature_importance(type="PredictionValuesChange", thread_count=1))

    def leaves(self, slates: Slates) -> np.ndarray:
        return self.model.calc_leaf_indexes(slates.values.T, thread_count=1)

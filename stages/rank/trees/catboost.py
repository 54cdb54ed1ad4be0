"""CatBoost: binary log loss, or its listwise QuerySoftMax."""

from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import catboost
import numpy as np
from pydantic import Field

from stages.core import machine
from stages.core.settings import Share, Weight
from stages.core.slates import Slates
from stages.rank.shared.interface import BaseRanker, TrainingData
from stages.rank.trees.shared.options import LibrarySettings

# CatBoost stops by the nearest metric of its own. The round that is kept is then chosen by the data set's.
_STOPS_BY = {"mrr": "MRR", "hit_rate": "MRR", "recall": "RecallAt", "map": "MAP", "ndcg": "NDCG", "auc": "QueryAUC"}
_SYNONYMS = {
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
    "eta": "learning_rate",
    "random_state": "random_seed",
    **dict.fromkeys(["n_estimators", "num_boost_round", "num_trees"], "iterations"),
}


class Settings(LibrarySettings):
    REPLACED: ClassVar = {
        "iterations": "rounds",
        "loss_function": "objective",
        "early_stopping_rounds": "early_stopping",
        "eval_metric": "the data set's metrics",
        "thread_count": "SHORTLIST_THREADS",
    }
    depth: Annotated[int, Field(ge=1, le=16)] = 5
    l2_leaf_reg: Weight = 10.0
    rsm: Share | None = 0.3
    subsample: Share | None = 0.5
    random_strength: Weight = 1.0
    border_count: Annotated[int, Field(ge=1, le=65535)] = 32

    @classmethod
    def library_keys(cls) -> dict[str, str]:
        return {key: key for key in signature(catboost.CatBoostClassifier).parameters} | _SYNONYMS


def _pool(slates: Slates, objective: str | None = None) -> catboost.Pool:
    return catboost.Pool(
        slates.values.T,
        slates.labels * (slates.weights if objective == "listwise" else np.float32(1)),
        weight=slates.weights if objective == "pointwise" else None,
        group_id=slates.groups.owners,
        thread_count=machine.threads(),
    )


def _parameters(settings: Settings, names: list[str]) -> dict[str, Any]:
    return {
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
    } | settings.options(names)


def _fit_to_best_round(parameters: dict[str, Any], pool: catboost.Pool, held: Slates, wait: int) -> catboost.CatBoost:
    metric, held_pool = held.metric, _pool(held)
    stops_by = _STOPS_BY[metric.kind] + (f":top={metric.at:.0f}" if "@" in metric.name else "")
    stopping = {"eval_metric": stops_by, "early_stopping_rounds": wait, "use_best_model": False}
    model = catboost.CatBoost(parameters | stopping).fit(pool, eval_set=held_pool, verbose=0)
    staged = model.staged_predict(held_pool, "RawFormulaVal", thread_count=machine.threads())
    model.shrink(int(np.argmax([held.measure(scores) for scores in staged])) + 1)
    return model


@dataclass
class Ranker(BaseRanker):
    model: catboost.CatBoost

    @classmethod
    def fit(cls, training: TrainingData, settings: Settings) -> Self:
        train = training.rows.load()
        parameters, pool = _parameters(settings, train.names), _pool(train, settings.objective)
        del train
        if training.stopping:
            return cls(_fit_to_best_round(parameters, pool, training.stopping.load(), settings.early_stopping))
        model = catboost.CatBoost({"metric_period": 100} | parameters)
        return cls(model.fit(pool, verbose=100 * (pool.num_row() > 1_000_000)))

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

    def after(self, rounds: int) -> Ranker:
        (model := self.model.copy()).shrink(rounds)
        return Ranker(model)

    def gains(self) -> np.ndarray:
        return np.nan_to_num(self.model.get_feature_importance(type="PredictionValuesChange", thread_count=1))

    def leaves(self, slates: Slates) -> np.ndarray:
        return self.model.calc_leaf_indexes(slates.values.T, thread_count=1)

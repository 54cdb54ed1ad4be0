"""The sentences that the report opens with. Names stand between backticks."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from stages.core.metrics import Metric, verdict
from stages.report.results import FIRST_CUT, NOT_SHOWN, RANKING, RETRIEVAL
from stages.score.ranks import ENSEMBLE

_NEXT = {
    RANKING: "Work on ranking next: probe a new feature, or tune a ranker.",
    FIRST_CUT: "Work on the first cut next: raise `candidates.keep`, or let only the best retrievers propose.",
    RETRIEVAL: "Work on retrieval next: probe a retriever that finds the answers that the others miss.",
}
_AGAINST = {"better": "beats", "worse": "is worse than", "within noise": "is not clearly different from"}


def _submitted(models: pd.DataFrame, weights: Mapping[str, float], metric: Metric) -> str:
    own, members = models.loc[ENSEMBLE], [name for name in weights if weights[name]]
    heaviest = max(members, key=lambda name: weights[name])
    share = weights[heaviest] / sum(weights.values())
    what = f"the ensemble of {len(members)} rankers, in which `{heaviest}` weighs most ({share:.0%})"
    return (
        f"The submitted model is {what if len(members) > 1 else f'the ranker `{heaviest}` alone'}. Its validation "
        f"{metric} is {own.validation:.4f} (95% interval {own.validation_low:.4f} to {own.validation_high:.4f})."
    )


def _against_best(models: pd.DataFrame, weights: Mapping[str, float]) -> str:
    if len(weights) == 1:
        return "With one ranker, there is no ensemble to set against its best member."
    best = models[models.index.isin(weights)].iloc[0]
    low, high = -best.gap_high + 0.0, -best.gap_low + 0.0
    return (
        f"The ensemble {_AGAINST[verdict(low, high)]} its best member, `{best.name}`: {-best.gap + 0.0:+.4f} "
        f"on the same queries (paired 95% interval {low:+.4f} to {high:+.4f})."
    )


def sentences(
    models: pd.DataFrame, weights: Mapping[str, float], losses: pd.DataFrame, metric: Metric
) -> Iterator[str]:
    yield _submitted(models.set_index("model"), weights, metric)
    yield _against_best(models.set_index("model"), weights)
    lost = losses.groupby("step", sort=False)[f"{metric.name}_lost"].sum()
    words = {
        RANKING: "ranking",
        FIRST_CUT: "the first cut",
        RETRIEVAL: "retrieval",
        NOT_SHOWN: "answers that were not shown",
    }
    *others, last = (f"{value:.4f} to {words[str(step)]}" for step, value in lost.items())
    yield f"Against perfect lists, it loses {', '.join(others)} and {last}."
    mendable = lost.drop(NOT_SHOWN, errors="ignore")
    yield "Nothing is left to gain on validation." if np.isclose(mendable.max(), 0) else _NEXT[str(mendable.idxmax())]

"""Weighted averages of rankers, and their weights fitted on the data set's metric."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np

from stages.core.groups import Groups
from stages.core.parallel import in_threads
from stages.core.slates import Slates

Method = Literal["rank", "score"]
TRIED = 200
RESAMPLES = 100


def comparable(scores: Sequence[np.ndarray], groups: Groups, method: Method) -> np.ndarray:
    """Members x rows on one scale: negated ranks, or scores standardised within each slate. NaN comes last."""

    def standardised(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(groups.standardised(np.where(np.isnan(values), groups.spread(groups.min(values)), values)))

    return np.array(
        [-groups.ranks(own, share_ties=True) if method == "rank" else standardised(own) for own in scores], np.float32
    )


def combine(members: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Summed term by term, since a matrix product rounds a row differently depending on its place."""
    return reduce(np.add, (own * np.float32(weight) for own, weight in zip(members, weights, strict=True)))


def try_weights(members: np.ndarray, slates: Slates) -> tuple[np.ndarray, np.ndarray]:
    """Some weightings, the even one first, and each query's value of the metric under each."""
    count = len(members)
    tried = np.vstack(
        [
            np.full(count, 1 / count),
            np.eye(count),
            np.random.default_rng(0).dirichlet(np.ones(count), TRIED * (count > 1)),
        ]
    )
    values = in_threads(lambda weights: slates.metric.values(slates.hits(combine(members, weights))), tried)
    return tried, np.nan_to_num(list(values))


def best_weights(tried: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """The mean of the winners over resampled queries: the single best weighting mostly fits noise."""
    counts = np.random.default_rng(0).poisson(1, (rewards.shape[1], RESAMPLES))
    return tried[(rewards @ counts).argmax(0)].mean(0)

"""Weighted averages of rankers, and their weights fitted on validation slates."""

from collections.abc import Sequence
from functools import reduce
from typing import Literal

import numpy as np

from stages.core.groups import Groups
from stages.core.parallel import in_threads
from stages.core.slates import Slates

Method = Literal["stack", "score", "rank"]
TRIED = 200
RESAMPLES = 100
# Evens out the weights of like members where there are few slates.
RIDGE = 20


def comparable(scores: Sequence[np.ndarray], groups: Groups, method: Method) -> np.ndarray:
    """Members x rows: each slate's scores less their mean, standardised, or as negated ranks. NaN comes last."""

    def scaled(values: np.ndarray) -> np.ndarray:
        if method == "rank":
            return -groups.ranks(values, share_ties=True)
        values = np.where(np.isnan(values), groups.spread(groups.min(values)), values)
        return np.nan_to_num(
            groups.standardised(values) if method == "score" else values - groups.spread(groups.mean(values))
        )

    return np.array(list(map(scaled, scores)), np.float32)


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


def stacked_weights(members: np.ndarray, slates: Slates, start: np.ndarray | None = None) -> np.ndarray:
    """A softmax regression on the members, with no weight below 0. The likelihood is far less noisy than a metric."""
    from scipy.optimize import minimize  # Slow to load, and `recommend` needs none.

    even = np.full(len(members), 1 / len(members))
    if len(members) == 1 or not slates.labels.any():
        return even
    kept, slates = slates.groups.spread(slates.groups.sum(slates.labels) > 0), slates.answered()
    spreads, groups = members.std(1) + np.float32(1e-12), slates.groups
    scaled, gains = (
        members.compress(kept, 1) / spreads[:, None],
        slates.labels * slates.weights / np.float32(slates.labels.sum()),
    )
    totals, earned = groups.sum(gains), (scaled @ gains).astype(np.float64)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights.astype(np.float32) @ scaled
        tops = groups.max(scores)
        odds = np.exp(scores - groups.spread(tops))
        sums = groups.sum(odds)
        expected = scaled @ (odds * groups.spread(totals / sums))
        ridge = RIDGE / len(groups) * weights
        return totals.astype(np.float64) @ (np.log(sums) + tops) + (
            ridge / 2 - earned
        ) @ weights, expected - earned + ridge

    found = minimize(
        loss, even if start is None else start * spreads, jac=True, bounds=[(0, None)] * len(even), tol=1e-6
    ).x
    return found / spreads if found.any() else even

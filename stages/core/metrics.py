"""Metrics over the ranks of the answers, where rank 0 is a miss."""

import numpy as np

CUTOFFS = (1, 3, 5, 10, 25, 50, 100, 150, 200)


def reciprocal_ranks(ranks: np.ndarray, at: float = np.inf) -> np.ndarray:
    return np.where((ranks > 0) & (ranks <= at), 1 / np.maximum(ranks, 1), 0.0)


def mrr(ranks: np.ndarray, at: float = np.inf) -> float:
    """The mean of 1 / rank over all queries; a miss, or a rank past `at`, counts 0."""
    return float(reciprocal_ranks(ranks, at).mean())


def hit_rate(ranks: np.ndarray, at: float = np.inf) -> float:
    return float((reciprocal_ranks(ranks, at) > 0).mean())


def bootstrap_interval(values: np.ndarray, draws: int = 2000) -> tuple[float, float]:
    """The 95% percentile interval of the mean. Values repeat a lot, so resample their counts."""
    distinct, counts = np.unique(values, return_counts=True)
    resampled = np.random.default_rng(0).multinomial(len(values), counts / len(values), draws)
    low, high = np.quantile(resampled @ distinct / len(values), [0.025, 0.975])
    return float(low), float(high)

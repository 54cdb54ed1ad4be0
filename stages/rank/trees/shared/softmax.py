"""The softmax loss over a slate, as a custom objective for boosting."""

import numpy as np

from stages.core.groups import Groups


def softmax_gradients(scores: np.ndarray, gains: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the diagonal of the Hessian of `-sum(gains * log softmax(scores))`. Only answers have a gain."""
    scores, totals = scores.astype(np.float32), groups.spread(groups.sum(gains))
    odds = np.exp(scores - groups.spread(groups.max(scores)))
    chances = odds / groups.spread(groups.sum(odds))
    return totals * chances - gains, np.maximum(totals * chances * (1 - chances), 1e-6)

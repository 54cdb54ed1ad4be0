"""The softmax loss over a slate, as a custom objective for boosting."""

import numpy as np

from stages.core.groups import Groups


def softmax_gradients(scores: np.ndarray, labels: np.ndarray, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the diagonal of the Hessian of `-log softmax(scores)[answer]`."""
    scores = scores.astype(np.float32)
    odds = np.exp(scores - groups.spread(groups.max(scores)))
    chances = odds / groups.spread(groups.sum(odds))
    return chances - labels, np.maximum(chances * (1 - chances), 1e-6)

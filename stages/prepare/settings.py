"""How time is cut, for both kinds of task."""

import numpy as np

from stages.core.errors import InputError
from stages.core.settings import Count, Share, Strict
from stages.read.times import DAY

MIN_QUERIES = 10


class Split(Strict):
    window_share: Share = 0.25
    max_training_queries: Count = 1_000_000
    sample: Share = 1.0

    def window_start(self, times: np.ndarray, stop: int, days: float | None) -> int:
        """Where the window that ends at query `stop` starts: the shorter of its share and its `days`."""
        start = max(stop - round(self.window_share * len(times)), 0)
        if days and stop:
            # Counted from a little before the last query, which may be a straggler.
            end = times[stop - 1 - (stop - start) // 100]
            start = max(start, int(np.searchsorted(times, end - days * DAY, "right")))
        return start

    def sampled(self, count: int) -> np.ndarray:
        """A mask of the training and validation queries kept by `sample`."""
        return np.random.default_rng(1).random(count) < self.sample


def require(count: int, least: int, what: str, task: str) -> None:
    if count < least:
        raise InputError(
            f"too little history: {count} {what}, and at least {least} are needed; "
            f"use more data, or change the windows under {task}.prepare in params.yaml"
        )

"""What a probe found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stages.core import plots
from stages.core.metrics import bootstrap_interval, verdict
from stages.core.slates import Slates


@dataclass(frozen=True, repr=False)
class Gain:
    """Each validation query's metric `without` the idea and `having` it, and the features' `shares` of the trees' gain.

    `slates` holds the idea's own columns. As a cell's value, it shows a sentence and a plot.
    """

    name: str
    without: np.ndarray
    having: np.ndarray
    shares: pd.Series
    slates: Slates

    @property
    def gain(self) -> float:
        return float(np.nanmean(self.having - self.without))

    @property
    def interval(self) -> tuple[float, float]:
        return bootstrap_interval(self.having - self.without)

    @property
    def verdict(self) -> str:
        return verdict(*self.interval)

    def __repr__(self) -> str:
        low, high = self.interval
        return (
            f"{self.name}: {self.slates.metric} {np.nanmean(self.without):.4f} -> {np.nanmean(self.having):.4f}, "
            f"{self.gain:+.4f} [{low:+.4f}, {high:+.4f}] on {len(self.having):,} validation queries: {self.verdict}"
        )

    def plot(self) -> Any:
        """The gain with its interval, the idea's place among the features, and its best column by label."""
        order = self.shares.sort_values(ascending=False)
        best = str(order[order.index.isin(self.slates.names)].index[0]) if self.slates.names else None
        gain, used, *spread = plots.panels(
            "Paired gain, 95% interval", "Share of the trees' gain", *filter(None, [best])
        )
        plots.intervals(gain, {"gain": self.having - self.without}, f"change in {self.slates.metric}")
        gain.axvline(0, color="grey")
        shown = order[(np.arange(len(order)) < 5) | order.index.isin(self.slates.names)].head(12)
        plots.bars(used, shown, "share", marked=self.slates.names)
        for axes in spread:
            plots.right_and_wrong(axes, self.slates.select([str(best)]).values[0], self.slates.labels)
        return gain.figure

    def _ipython_display_(self) -> None:
        print(self)
        self.plot()

"""The unit in which ages are counted, so that one default suits a log of days, of years or without times."""

import numpy as np

from stages.core.settings import Positive, Strict
from stages.read.times import DAY

MIN_TICKS = 16
MIN_SESSIONS_A_TICK = 50
TICKS_A_PERIOD = 7
_ROUND_MINUTES = np.array(
    [1, 5, 15, 30, *(60 * np.array([1, 2, 3, 6, 12])), *(1440 * np.array([1, 2, 3, 4, 7, 14, 30]))]
)


class Clock(Strict):
    """A tick is `tick_days`. Without times that is None, and a tick is a hundredth of a history's sessions."""

    tick_days: Positive | None = 1.0

    @classmethod
    def fitted(cls, ends: np.ndarray, period_days: float | None) -> Clock:
        """A seventh of the period, or else a day: longer where that holds few sessions, shorter in a short log."""
        span = float(np.ptp(np.quantile(ends, [0.01, 1]))) / DAY
        busy = max(MIN_SESSIONS_A_TICK * span / len(ends), 1)
        wanted = period_days / TICKS_A_PERIOD if period_days else min(busy, span / MIN_TICKS)
        place = max(int(np.searchsorted(_ROUND_MINUTES, wanted * 1440 + 1e-6)) - 1, 0)
        return cls(tick_days=float(_ROUND_MINUTES[place] / 1440))

    @property
    def _scale(self) -> tuple[float, str, str]:
        if self.tick_days is None:
            return 1, "pct", "percent of the log"
        for per_day, short, words in ((1, "d", "days"), (24, "h", "hours")):
            if self.tick_days * per_day > 0.999:
                return self.tick_days * per_day, short, words
        return self.tick_days * 1440, "min", "minutes"

    @property
    def unit(self) -> str:
        return self._scale[2].split()[0]

    def in_units(self, ticks: np.ndarray) -> np.ndarray:
        return ticks * self._scale[0]

    def label(self, ticks: float) -> str:
        """For a feature's name, such as `4d`."""
        return f"{ticks * self._scale[0]:g}{self._scale[1]}".replace(".", "_")

    def words(self, ticks: float) -> str:
        count, unit = f"{ticks * self._scale[0]:g}", self._scale[2]
        return f"{count} {unit.removesuffix('s') if count == '1' else unit}"

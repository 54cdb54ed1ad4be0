"""What a retriever or statistic may learn from: the sessions before a window."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stages.core.files import read_arrays, read_json, write_arrays
from stages.core.settings import Auto, Positive
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.sessions import Sessions
from stages.read.times import DAY

TEST = "test"
VALIDATION = "window1"
HALF_LIFE_TICKS = 30
HalfLife = Positive | Auto | None
"""In days. `auto` is 30 ticks of the data set's clock, and None is no decay."""


@dataclass(frozen=True)
class History:
    """Sessions, or the baskets of a task that has them, from oldest to newest. None is empty.

    `bought` masks the events that were answers, and `allowed` the items that may be recommended in the window that
    follows.
    """

    sessions: Sessions
    bought: np.ndarray
    catalogue: Catalogue
    allowed: np.ndarray

    @classmethod
    def read(cls, prepared: Path, window: str) -> History:
        catalogue, arrays = Catalogue.read(prepared), read_arrays(prepared / window / "history.npz")
        return cls(Sessions.of_arrays(arrays, len(catalogue)), arrays["bought"], catalogue, arrays["allowed"])

    def write(self, prepared: Path, window: str) -> None:
        masks = {"bought": self.bought, "allowed": self.allowed}
        write_arrays(prepared / window / "history.npz", self.sessions.arrays() | masks)

    def take(self, chosen: np.ndarray | slice) -> History:
        return replace(self, sessions=self.sessions.take(chosen), bought=self.bought[self.sessions.groups.rows(chosen)])

    def latest(self, share: float) -> History:
        return self.take(slice(int(len(self.sessions) * (1 - share)), None))

    @property
    def item_count(self) -> int:
        return len(self.catalogue)

    @cached_property
    def viewed(self) -> np.ndarray:
        """Which events a query could have seen."""
        return ~self.bought | self.catalogue.traits.all_answer

    @cached_property
    def by_user(self) -> Sessions:
        """The same events in a sequence for each user's code. `columns` also has `bought` and `ticks`."""
        traits, own = self.catalogue.traits, self.sessions
        marked = replace(own, columns=own.columns | {"bought": self.bought, "ticks": own.groups.spread(self.ticks)})
        return marked.by_user(len(self.catalogue.users), as_baskets=traits.baskets or not traits.by_user)

    @cached_property
    def ended(self) -> np.ndarray:
        """The time of each session's last event, which orders the sessions."""
        return self.sessions.times[self.sessions.ends]

    @cached_property
    def ages(self) -> np.ndarray:
        """Days from each session's end to the end of the history; 0 without times."""
        return (self.ended[-1] - self.ended) / DAY

    @cached_property
    def ticks(self) -> np.ndarray:
        """Those ages on the data set's clock, which every log has."""
        tick_days, count = self.catalogue.clock.tick_days, len(self.sessions)
        return self.ages / tick_days if tick_days else np.arange(count)[::-1] * 100 / count

    def decay(self, half_life_days: HalfLife) -> np.ndarray:
        """A weight for each session that halves with every half-life of age. Without times, any number is `auto`."""
        if half_life_days is None:
            return np.ones(len(self.sessions))
        if half_life_days == "auto" or not self.catalogue.clock.tick_days:
            return 0.5 ** (self.ticks / HALF_LIFE_TICKS)
        return 0.5 ** (self.ages / half_life_days)

    def count(self, session_weights: np.ndarray, events: np.ndarray | bool = True) -> np.ndarray:
        """For each item, the summed session weights of its events within a mask."""
        return np.bincount(self.sessions.items, self.sessions.groups.spread(session_weights) * events, self.item_count)

    def rate(self, session_weights: np.ndarray, events: np.ndarray | bool = True) -> np.ndarray:
        """That count per 1,000 weighted sessions."""
        return 1000 * self.count(session_weights, events) / max(session_weights.sum(), 1e-9)

    @cached_property
    def activity(self) -> np.ndarray:
        """Each item's events, recent ones counting more."""
        return self.count(1 / (1 + self.ticks / 14))

    def busiest(self, among: np.ndarray, limit: int) -> np.ndarray:
        """The codes, ascending, of the `limit` most active items within a mask."""
        codes = np.flatnonzero(among)
        return np.sort(codes[np.argsort(-self.activity[codes], kind="stable")[:limit]]).astype(np.int32)


def window_names(prepared: Path) -> list[str]:
    return list(read_json(prepared / "windows.json"))

"""What a retriever or statistic may learn from: the sessions before a window."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from stages.core.files import read_arrays, read_json
from stages.core.groups import Groups
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.sessions import Sessions
from stages.prepare.settings import DAY

TEST = "test"
VALIDATION = "window1"
SESSION_IDS = "session_ids.parquet"


@dataclass(frozen=True)
class History:
    """Sessions from oldest to newest. Where `answered`, a session's last event is its purchase.

    `allowed` masks the items that may be recommended in the window that follows.
    """

    sessions: Sessions
    answered: np.ndarray
    catalogue: Catalogue
    allowed: np.ndarray

    @classmethod
    def read(cls, prepared: Path, window: str) -> "History":
        catalogue, log = Catalogue.read(prepared), read_arrays(prepared / "sessions.npz")
        sessions = Sessions(Groups(log["offsets"]), log["items"], log["times"], len(catalogue))
        bounds = read_json(prepared / "windows.json")[window]
        everything = cls(sessions, log["answered"], catalogue, log[f"allowed_{window}"])
        return everything.take(slice(bounds["history_start"], bounds["history_stop"]))

    def take(self, chosen: np.ndarray | slice) -> "History":
        return replace(self, sessions=self.sessions.take(chosen), answered=self.answered[chosen])

    def latest(self, share: float) -> "History":
        return self.take(slice(int(len(self.sessions) * (1 - share)), None))

    @property
    def item_count(self) -> int:
        return len(self.catalogue)

    @cached_property
    def ended(self) -> np.ndarray:
        """The time of each session's last event, which orders the sessions."""
        return self.sessions.times[self.sessions.ends]

    @cached_property
    def ages(self) -> np.ndarray:
        """Days from each session's end to the end of the history."""
        return (self.ended[-1] - self.ended) / DAY

    @cached_property
    def bought(self) -> np.ndarray:
        """Which events are purchases."""
        groups = self.sessions.groups
        return groups.spread(self.answered) & (groups.from_end == 1)

    def decay(self, half_life_days: float | None) -> np.ndarray:
        """A weight for each session that halves with every `half_life_days` of age."""
        return 0.5 ** (self.ages / half_life_days) if half_life_days else np.ones(len(self.ages))

    def count(self, session_weights: np.ndarray, events: np.ndarray | bool = True) -> np.ndarray:
        """For each item, the summed session weights of its events within a mask."""
        return np.bincount(self.sessions.items, self.sessions.groups.spread(session_weights) * events, self.item_count)

    def rate(self, session_weights: np.ndarray, events: np.ndarray) -> np.ndarray:
        """That count per 1,000 weighted sessions."""
        return 1000 * self.count(session_weights, events) / max(session_weights.sum(), 1e-9)

    @cached_property
    def activity(self) -> np.ndarray:
        """Each item's events, recent ones counting more."""
        return self.count(1 / (1 + self.ages / 14))

    def busiest(self, among: np.ndarray, limit: int) -> np.ndarray:
        """The codes, ascending, of the `limit` most active items within a mask."""
        codes = np.flatnonzero(among)
        return np.sort(codes[np.argsort(-self.activity[codes], kind="stable")[:limit]]).astype(np.int32)


def window_names(prepared: Path) -> list[str]:
    return list(read_json(prepared / "windows.json"))

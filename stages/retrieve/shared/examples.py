"""Training examples for session networks: every prefix of a session, and reversed ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stages.core.parallel import blocks
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions

PURCHASE, VIEW, REVERSED = range(3)
KINDS = 3
DWELL_EDGES = (5, 15, 30, 60, 120, 300)
DWELL_CODES = len(DWELL_EDGES) + 2


class Reading(NamedTuple):
    """The views of a batch without padding: every session's last view, then those one place back, and so on."""

    items: np.ndarray
    sessions: np.ndarray
    places: np.ndarray
    dwell: np.ndarray


@dataclass(frozen=True)
class EncodedViews:
    """Events as a network reads them, each with the number of events `before` and `after` it in its session."""

    items: np.ndarray
    dwell: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def of(cls, sessions: Sessions) -> EncodedViews:
        dwell, groups = np.searchsorted(DWELL_EDGES, np.nan_to_num(sessions.dwell)) + 1, sessions.groups
        return cls(sessions.items, dwell, groups.positions, groups.from_end - 1)

    def leading_to(self, anchors: np.ndarray, steps: np.ndarray, count: int) -> Reading:
        """The `count` events up to each anchor; a step of -1 reverses."""
        room = np.where(steps > 0, self.before[anchors], self.after[anchors])
        places, sessions = (own.copy() for own in np.nonzero(np.arange(count)[:, None] <= room))
        rows = anchors[sessions] - steps[sessions] * places
        # The dwell on the anchor ends with the event to be predicted, so it is unknown.
        return Reading(self.items[rows], sessions, places, self.dwell[rows] * (places > 0))


@dataclass(frozen=True)
class Examples:
    """Each reads up to `views` events of its session and predicts the next, in the direction of its kind."""

    events: EncodedViews
    views: int
    anchors: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, history: History, weights: np.ndarray, views: int, reverse: int) -> Examples:
        """From oldest to newest, with `weights` by event. The last `reverse` events also run backwards.

        A target that is among its views is no example: the networks explore, and repeats are left to the rankers.
        """
        groups = history.sessions.groups
        forward = np.flatnonzero(groups.from_end > 1)
        backward = np.flatnonzero((groups.positions > 0) & (groups.from_end <= reverse))
        anchors, targets = np.append(forward, backward), np.append(forward + 1, backward - 1)
        kinds = np.where(targets < anchors, REVERSED, np.where(history.bought[targets], PURCHASE, VIEW))
        every = cls(EncodedViews.of(history.sessions), views, anchors, kinds, weights[targets].astype(np.float32))
        new = np.concatenate([every.take(block).explores() for block in blocks(len(every), 100_000)])
        order = np.argsort(anchors, kind="stable")
        return every.take(order[new[order]])

    def __len__(self) -> int:
        return len(self.anchors)

    def take(self, chosen: np.ndarray | slice) -> Examples:
        return replace(self, anchors=self.anchors[chosen], kinds=self.kinds[chosen], weights=self.weights[chosen])

    def read(self) -> tuple[Reading, np.ndarray]:
        """Their views and their targets."""
        steps = np.where(self.kinds == REVERSED, -1, 1)
        return self.events.leading_to(self.anchors, steps, self.views), self.events.items[self.anchors + steps]

    def explores(self) -> np.ndarray:
        views, targets = self.read()
        return np.bincount(views.sessions[views.items == targets[views.sessions]], minlength=len(self)) == 0

"""Training examples for session networks: every prefix of a session, and short reversed ones."""

from dataclasses import dataclass

import numpy as np

from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions

PURCHASE, VIEW, REVERSED = range(3)
KINDS = 3
DWELL_EDGES = (5, 15, 30, 60, 120, 300)
DWELL_CODES = len(DWELL_EDGES) + 2


@dataclass(frozen=True)
class EncodedViews:
    """Events as a network reads them. Item code 0 pads; the vocabulary starts at 1."""

    items: np.ndarray
    dwell: np.ndarray
    before: np.ndarray
    after: np.ndarray

    @classmethod
    def of(cls, sessions: Sessions, vocabulary: np.ndarray) -> EncodedViews:
        """`sessions` must hold only items of the sorted `vocabulary`."""
        dwell, groups = np.searchsorted(DWELL_EDGES, np.nan_to_num(sessions.dwell)) + 1, sessions.groups
        return cls(np.searchsorted(vocabulary, sessions.items) + 1, dwell, groups.positions, groups.from_end - 1)

    def leading_to(self, anchors: np.ndarray, steps: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The items and dwell codes of the `count` events up to each anchor, latest first; a step of -1 reverses."""
        moves = -steps[:, None] * np.arange(count)
        inside = (moves >= -self.before[anchors, None]) & (moves <= self.after[anchors, None])
        rows = anchors[:, None] + moves * inside
        # The dwell on the anchor ends with the event to be predicted, so it is unknown.
        return self.items[rows] * inside, self.dwell[rows] * (inside & (moves != 0))


@dataclass(frozen=True)
class Examples:
    """Each reads its session up to an anchor event and predicts the next, in the direction of its kind."""

    events: EncodedViews
    anchors: np.ndarray
    kinds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, history: History, vocabulary: np.ndarray, weights: np.ndarray, reverse: int, limit: int) -> Examples:
        """The latest `limit` examples, with `weights` by event. The last `reverse` events also run backwards."""
        known = np.isin(history.sessions.items, vocabulary)
        sessions = history.sessions.where(known)
        forward = np.flatnonzero(sessions.groups.from_end > 1)
        backward = np.flatnonzero((sessions.groups.positions > 0) & (sessions.groups.from_end <= reverse))
        anchors, targets = np.append(forward, backward), np.append(forward + 1, backward - 1)
        kinds = np.where(targets < anchors, REVERSED, np.where(history.bought[known][targets], PURCHASE, VIEW))
        latest = np.argsort(anchors, kind="stable")[-limit:]
        return cls(
            EncodedViews.of(sessions, vocabulary), anchors[latest], kinds[latest], weights[known][targets][latest]
        )

    def __len__(self) -> int:
        return len(self.anchors)

    def take(self, chosen: np.ndarray, views: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The views, their dwell codes and the target of some examples."""
        anchors, steps = self.anchors[chosen], np.where(self.kinds[chosen] == REVERSED, -1, 1)
        return *self.events.leading_to(anchors, steps, views), self.events.items[anchors + steps]

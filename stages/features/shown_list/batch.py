"""What a feature family sees: some clickouts, the events before them and the ledger."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from stages.core import plugins
from stages.core.groups import Groups, spans
from stages.core.slates import Column
from stages.prepare.shown_list.counters import Counter
from stages.prepare.shown_list.events import MAX_EARLIER_EVENTS, MAX_EARLIER_LISTS, NO_ITEM, Events, Shown
from stages.prepare.shown_list.properties import RATINGS, STARS, Properties

FAMILIES = "stages.features.shown_list.families"


def pick(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values[places]`, with NaN where a place is -1."""
    return np.append(values, np.nan)[places]


@dataclass(frozen=True)
class Earlier:
    """Pairs of a query and something earlier in its session, oldest first.

    `at` is the earlier event, and `rows` the slate row of the item it concerns, or -1.
    """

    groups: Groups
    at: np.ndarray
    rows: np.ndarray
    row_count: int

    def sum(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        """For each slate row, the sum over the pairs on its item."""
        return np.bincount(self.rows + 1, np.broadcast_to(values, self.rows.shape), self.row_count + 1)[1:]

    def latest(self, kept: np.ndarray | bool = True) -> np.ndarray:
        """For each slate row, the latest pair on its item within a mask, or -1."""
        latest = np.full(self.row_count + 1, -1)
        np.maximum.at(latest, self.rows, np.where(kept, np.arange(len(self.rows)), -1))
        return latest[:-1]


@dataclass(frozen=True)
class ClickoutBatch:
    """The queries are the events numbered `at`: clickouts, or looks at the list of the clickout that follows.

    The `ledgers` hold different events, so their sums add up.
    """

    events: Events
    at: np.ndarray
    properties: Properties
    ledgers: tuple[Path, ...]
    _families: dict[str, list[Column]] = field(default_factory=dict)

    def family(self, name: str) -> list[Column]:
        if name not in self._families:
            columns = plugins.load(FAMILIES, name).features(self)
            self._families[name] = [(feature, values.astype(np.float32)) for feature, values in columns]
        return self._families[name]

    @cached_property
    def chosen(self) -> np.ndarray:
        """The number of each query's clickout."""
        return np.searchsorted(self.events.clickouts, self.at)

    @cached_property
    def clickouts(self) -> np.ndarray:
        return self.events.clickouts[self.chosen]

    @cached_property
    def shown(self) -> Shown:
        return self.events.shown.take(self.chosen)

    @property
    def groups(self) -> Groups:
        return self.shown.groups

    @cached_property
    def times(self) -> np.ndarray:
        return self.events.time[self.at]

    @cached_property
    def starts(self) -> np.ndarray:
        """The first event of each query's session."""
        return self.at - self.events.sessions.positions[self.at]

    @cached_property
    def filters(self) -> pa.Array:
        return self.events.table["filters"].take(self.clickouts).combine_chunks()

    def context(self, name: str) -> np.ndarray:
        return self.events.column(name)[self.clickouts]

    def counted(self, name: str, keys: np.ndarray, *, per_query: bool = False, ago: int = 0) -> np.ndarray:
        """A ledger counter's sums for a key of each row (or query), `ago` seconds before the clickout."""
        moments = self.times if per_query else self.groups.spread(self.times)
        sums, *more = (Counter.read(ledger / name).before(keys, moments - ago) for ledger in self.ledgers)
        for other in more:
            for column in sums.dtype.names or ():
                sums[column] += other[column]
        return sums

    def rows_of(self, events: np.ndarray) -> np.ndarray:
        """For each query, the slate row of the item of one event; -1 without one."""
        return self.shown.rows_of(np.arange(len(self.at)), np.append(self.events.item, NO_ITEM)[events])

    @cached_property
    def earlier_events(self) -> Earlier:
        groups = Groups.of_sizes(np.minimum(self.at - self.starts, MAX_EARLIER_EVENTS))
        at = spans(self.at - groups.sizes, groups.sizes)
        return Earlier(groups, at, self.shown.rows_of(groups.owners, self.events.item[at]), len(self.shown.items))

    @cached_property
    def earlier_lists(self) -> tuple[Groups, np.ndarray]:
        """For each query, the numbers of its session's earlier clickouts."""
        count = np.minimum(self.chosen - np.searchsorted(self.events.clickouts, self.starts), MAX_EARLIER_LISTS)
        return Groups.of_sizes(count), spans(self.chosen - count, count)

    @cached_property
    def touches(self) -> list[np.ndarray]:
        """For each query, the last event of its last three runs of events on one item; -1 without one."""
        events = self.events
        run_starts = np.append(np.maximum.accumulate(np.where(events.new_item, np.arange(len(events.item)), 0)), -1)
        touches = [events.previous_touch[self.at]]
        for _ in range(2):
            touches.append(np.append(events.previous_touch, -1)[run_starts[touches[-1]]])
        return touches

    @cached_property
    def last_touched(self) -> np.ndarray:
        """For each row, the row of the item that its session touched last; -1 if that is not in the list."""
        return self.groups.spread(self.rows_of(self.touches[0]))

    def neighbour(self, step: int) -> np.ndarray:
        """For each row, the row `step` places below it, or -1."""
        inside = (self.groups.positions + step >= 0) & (self.groups.from_end > step)
        return np.where(inside, np.arange(len(inside)) + step, -1)

    def against_above(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row, how many values above it are lower than its own, and the lowest of them."""
        lower, lowest = np.zeros(len(values), np.float32), np.full(len(values), np.nan, values.dtype)
        for step in range(1, self.groups.sizes.max(initial=0)):
            above = np.where(self.groups.positions >= step, np.roll(values, step), np.nan)
            lower, lowest = lower + (above < values), np.fmin(lowest, above)
        return lower, lowest

    @cached_property
    def bits(self) -> np.ndarray:
        return self.properties.of(self.shown.items)

    @cached_property
    def stars(self) -> np.ndarray:
        return self.properties.level(self.bits, STARS)

    @cached_property
    def rating(self) -> np.ndarray:
        return self.properties.level(self.bits, RATINGS)

    @cached_property
    def log_prices(self) -> np.ndarray:
        return np.log1p(self.shown.prices)

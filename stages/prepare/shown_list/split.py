"""Which clickouts train, validate and test."""

from typing import Literal

import numpy as np
import pyarrow as pa

from stages.prepare.settings import MIN_QUERIES, Split, require
from stages.prepare.shown_list.events import CLICKOUT, NO_ITEM

ROLES = ("none", "train", "late", "validation", "test")
NONE, TRAIN, LATE, VALIDATION, TEST = range(len(ROLES))


class Settings(Split):
    train_on: Literal["last", "all"] = "all"
    learn_from_test: bool = True


def _last_of_each(keys: np.ndarray) -> np.ndarray:
    last = np.zeros(len(keys), bool)
    last[len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1]] = True
    return last


def _latest(kept: np.ndarray, count: int) -> np.ndarray:
    return kept & (np.cumsum(kept[::-1])[::-1] <= count)


def assign_roles(events: pa.Table, settings: Settings) -> np.ndarray:
    """Each event's role. `late` clickouts follow the validation period, so only the refit learns from them."""
    at = np.flatnonzero(np.array(events["action"]) == CLICKOUT)
    at = at[np.argsort(np.array(events["time"])[at], kind="stable")]
    time, user, session, masked, file = (
        np.array(events[name])[at] for name in ("time", "user", "session", "masked", "file")
    )
    in_test = file == 1
    # As in the test: the last clickout of each user of the latest period.
    lasts = np.flatnonzero(~in_test)[_last_of_each(user[~in_test])]
    held = lasts[settings.window_start(time[lasts] * 1000, len(lasts)) :]
    held = held[~masked[held]]
    require(len(held), MIN_QUERIES, "users in the validation period", "shown_list")
    taught = ~masked & (settings.learn_from_test | ~in_test) & (_last_of_each(session) | (settings.train_on == "all"))
    taught[held] = False
    # The period's visible clickouts stand in for the test file's, so both are learnt from or neither is.
    early = ~in_test & (settings.learn_from_test | (time < time[held[0]]))
    roles, sampled = np.full(len(at), NONE, np.int8), settings.sampled(len(at))
    roles[_latest(taught & early & sampled, settings.max_training_queries)] = TRAIN
    roles[_latest(taught & ~early & sampled, settings.max_training_queries // 2)] = LATE
    roles[held[sampled[held]]] = VALIDATION
    roles[in_test & masked & sampled] = TEST
    for role, what in ((TRAIN, "clickouts to train on"), (VALIDATION, "validation clickouts")):
        require(int((roles == role).sum()), MIN_QUERIES, what, "shown_list")
    everything = np.full(len(events), NONE, np.int8)
    everything[at] = roles
    return everything


def with_roles(events: pa.Table, roles: np.ndarray) -> pa.Table:
    """Add `role` and `answer`, and hide the validation answers from everything else."""
    items = np.array(events["item"])
    hidden = events.set_column(
        events.column_names.index("item"), "item", pa.array(np.where(roles == VALIDATION, NO_ITEM, items))
    )
    return hidden.append_column("role", pa.array(roles)).append_column("answer", pa.array(items, mask=items == NO_ITEM))

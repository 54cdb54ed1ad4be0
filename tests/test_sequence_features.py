"""The families `returns` and `paths`, on worked sessions."""

from dataclasses import replace

import numpy as np
from helpers import history_of, sessions_of

from stages.core.groups import Groups
from stages.features.next_item.batch import Batch
from stages.features.next_item.families import paths, returns

ITEMS = 6


def features(family, log, sessions):
    """Each session's slate holds every item, and one that the catalogue lacks."""
    history = history_of(log, ITEMS)
    history = replace(history, sessions=replace(history.sessions, times=np.ones_like(history.sessions.times)))
    groups, items = Groups.of_sizes(np.full(len(sessions), ITEMS + 1)), np.tile(np.arange(ITEMS + 1), len(sessions))
    batch = Batch(
        sessions_of(sessions, ITEMS), history.catalogue, groups, items.astype(np.int32), items, {}, [], {}, []
    )
    return {
        feature.name: values.reshape(len(sessions), -1)
        for feature, values in family.features(batch, family.fit(history))
    }


def test_returns():
    found = features(returns, [[0, 0, 1], [1, 2, 1]], [[0, 1, 2, 2, 6, 1], [3], []])
    np.testing.assert_array_equal(found["views_since_viewed"][0], [6, 1, 3, np.nan, np.nan, np.nan, 2])
    np.testing.assert_array_equal(found["followed_last_view"], [[0, 0, 1, 0, 0, 0, 0], [0] * 7, [0] * 7])
    np.testing.assert_array_equal(found["preceded_last_view"], [[1, 0, 0, 0, 0, 0, 0], [0] * 7, [0] * 7])
    assert list(found["times_returned_to"][0]) == [0, 1, 0, 0, 0, 0, 0] and found["last_view_gap"][0] == 4
    assert found["repeated_at_once_share"][0] == found["returned_share"][0] == 1 / 5
    np.testing.assert_allclose(found["return_rate_at_once"][0, [0, 1, 6]], [3.5 / 12, 2.5 / 11, 1 / 4])
    np.testing.assert_allclose(found["return_rate_later"][0, [0, 1, 6]], [2.5 / 12, 3.5 / 11, 1 / 4])


def test_paths():
    found = features(paths, [[0, 1, 1, 2], [0, 1, 2], [3, 1, 4]], [[0, 1, 1], [3, 1], [1], [6, 1], [6], []])
    np.testing.assert_allclose(found["next_share"][:4], [[0, 0, 2 / 4, 0, 1 / 4, 0, 0]] * 4)
    np.testing.assert_allclose(found["next_of_pair_share"][:2, [2, 4]], [[2 / 3, 0], [0, 1 / 2]])
    np.testing.assert_allclose(found["next_but_one_share"], found["next_of_pair_share"])
    np.testing.assert_array_equal(found["last_move_count"][:, 0], [2, 1, *[np.nan] * 4])
    assert not found["next_of_pair_share"][2:].any() and not found["next_share"][4:].any()
    shared = found["neighbours_shared_with_views"][2]
    assert shared[0] > shared[5] == 0

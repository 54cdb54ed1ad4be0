"""Candidates, weights and the final order."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import history_of, planted_slates, sessions_of

from stages.candidates.first_cut import choose
from stages.candidates.settings import Candidates, CandidateSettings
from stages.core.groups import Groups
from stages.core.lists import Lists, rounded, text
from stages.ensemble import reorder
from stages.ensemble.weights import best_weights, combine, comparable, stacked_weights, try_weights
from stages.prepare.next_item.sessions import csr


def lists_of(**items):
    groups = Groups.of_sizes(np.array([len(own) for own in items.values()]))
    return Lists(
        text(list(items)),
        groups,
        text([item for own in items.values() for item in own]),
        -groups.positions.astype(np.float32),
    )


def ranked(*items):
    return csr(np.arange(len(items), 0, -1), np.array(items), np.array([0, len(items)]), 20)


@pytest.mark.parametrize(
    ("repeatable", "slate", "tail"), [(None, [7, 3], [8, 0, 2]), (np.ones(30, bool), [25, 7], [3, 8, 0])]
)
def test_lists_are_fused_cut_and_filled(repeatable, slate, tail):
    recipe = CandidateSettings(
        list_length=5,
        retrievers=[],
        blends={},
        candidates=Candidates(propose={"a": 2, "b": 2, "none": 9}, keep=2),
    )
    proposals = {"a": ranked(3, 7, 9), "b": ranked(7, 8), "none": ranked()}
    found = choose(proposals, sessions_of([[1, 25]], 20), np.arange(20), repeatable, recipe)
    assert [list(part.indices) for part in found] == [slate, tail]


def test_rank_and_score_averages_on_a_worked_case():
    groups, scores = Groups.of_sizes(np.array([3])), [np.array([3.0, 2, 1]), np.array([np.nan, 0, 100])]
    np.testing.assert_allclose(combine(comparable(scores, groups, "rank"), [0.65, 0.35]), [-1.7, -2, -2.3], rtol=1e-6)
    np.testing.assert_allclose(
        comparable(scores, groups, "score"), [[1.2247, 0, -1.2247], [-0.7071, -0.7071, 1.4142]], atol=1e-4
    )


def test_fitted_weights_favour_the_better_members_and_beat_each():
    slates, random = planted_slates(3000, 0), np.random.default_rng(0)
    noisy = [slates.values[1] + noise * random.normal(size=len(slates.labels)) for noise in (1, 1, 50)]
    members = comparable(noisy, slates.groups, "score")
    weights = best_weights(*try_weights(members, slates))
    assert weights[2] < 0.15 and weights.sum() == pytest.approx(1)
    assert slates.measure(combine(members, weights)) > max(map(slates.measure, members)) + 0.02


def test_stacked_weights_see_through_scales_drop_a_harmful_member_and_beat_each_on_new_queries():
    def members_of(slates):
        noise = np.random.default_rng(len(slates)).normal(size=(2, len(slates.labels)))
        signal = slates.values[1]
        return comparable([signal + noise[0], 1000 * (signal + noise[1]), -signal], slates.groups, "stack")

    slates, new = planted_slates(3000, 0), planted_slates(2000, 1)
    weights = stacked_weights(members_of(slates), slates)
    assert weights[0] == pytest.approx(1000 * weights[1], rel=0.15) and weights[2] == 0
    assert new.measure(combine(members_of(new), weights)) > max(map(new.measure, members_of(new))) + 0.02


def test_rounding_keeps_order_small_whole_numbers_and_what_is_no_number():
    values = np.sort(np.random.default_rng(0).normal(size=1000) ** 5)
    coarse = rounded(values, 8)
    assert (np.diff(coarse) >= 0).all() and set(np.frexp(coarse)[0] * 256 % 1) == {0}
    np.testing.assert_allclose(coarse, values, rtol=2**-8)
    exact = np.array([*range(-256, 257), np.nan, -np.nan, np.inf, -np.inf])
    np.testing.assert_array_equal(rounded(exact, 8), exact)


def test_the_final_list_is_sorted_filled_and_cropped():
    scored = replace(lists_of(a="xy", b="z"), scores=np.array([1, 2, 0], np.float32))
    final = reorder.finish(scored, lists_of(c="w", a="uv"), 3, reorder.Settings(), None)
    assert final.item_ids.to_pylist() == list("yxuz") and list(final.groups.sizes) == [3, 1]


@pytest.mark.parametrize(("diversity", "order"), [(0.0, "0123"), (0.5, "0213")])
def test_diversity_lifts_an_unlike_item(diversity, order):
    catalogue = history_of([[0, 1]], 4, np.array([[1, 0], [1, 0], [0, 1], [1, 0]])).catalogue
    final = reorder.finish(
        lists_of(a="0123", b="9"), None, 10, reorder.Settings(diversity=diversity, depth=3), catalogue
    )
    assert final.item_ids.to_pylist() == [*order, "9"]

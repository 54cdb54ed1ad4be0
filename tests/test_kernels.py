"""Each compiled kernel against its brute-force formula."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from stages.core.groups import Groups
from stages.prepare.shown_list.counters import Counter, write_counter
from stages.rank.trees.shared.forest import Forest
from stages.rank.trees.shared.softmax import softmax_gradients
from stages.retrieve.shared.kernels import look_up, multiply, pair_products, top
from stages.retrieve.shared.matrices import summed

seeds = st.integers(0, 10**6)
ragged = st.lists(st.lists(st.sampled_from([-1.5, 0.0, 1.0, 2.0, np.nan]), max_size=8), min_size=1, max_size=6)


def random_matrix(random, rows, columns, levels=5):
    values = random.integers(-levels, levels, (rows, columns)) * (random.random((rows, columns)) < random.random())
    return sparse.csr_array(values.astype(np.float32) / 4)


@given(seeds)
def test_products_sums_and_look_ups_equal_dense_ones(seed):
    random = np.random.default_rng(seed)
    left, right, other = random_matrix(random, 6, 9), random_matrix(random, 9, 7), random_matrix(random, 6, 9)
    groups = Groups.of_sizes(random.integers(0, 5, 6))
    items, dense = random.integers(0, 7, len(groups.owners)), left.toarray() @ right.toarray()
    assert np.array_equal(multiply(left, right).toarray(), dense)
    assert np.array_equal(summed([left, other]).toarray(), (left + other).toarray())
    assert np.array_equal(pair_products(left, right.T.tocsr(), groups.offsets, items), dense[groups.owners, items])
    stored = left.toarray()[groups.owners, items]
    np.testing.assert_array_equal(look_up(left, groups.offsets, items), np.where(stored == 0, np.nan, stored))


@given(seeds, st.sampled_from([1, 7, 100]), st.sampled_from([2, 10**6]))
def test_top_sorts_by_score_then_item_within_the_filters(seed, count, levels):
    random = np.random.default_rng(seed)
    scores, banned, allowed = (
        random_matrix(random, 4, 900, levels),
        random_matrix(random, 4, 900),
        random.random(900) < 0.9,
    )
    found = top(scores, count, allowed, banned)
    for row, (values, bans) in enumerate(zip(scores.toarray(), banned.toarray(), strict=True)):
        expected = sorted(np.flatnonzero((values != 0) & allowed & (bans == 0)), key=lambda item: -values[item])[:count]
        own = slice(found.indptr[row], found.indptr[row + 1])
        assert list(found.indices[own]) == expected
        assert list(found.data[own]) == list(values[expected])


@given(ragged)
def test_ranks_put_missing_values_last_and_break_ties_by_place(lists):
    groups, values = Groups.of_sizes(np.array([len(own) for own in lists])), np.array([v for own in lists for v in own])
    filled = [np.nan_to_num(own, nan=-9) for own in lists]
    assert list(groups.ranks(values)) == [
        rank + 1 for own in filled for rank in np.argsort(np.argsort(-own, kind="stable"))
    ]
    assert list(groups.ranks(values, share_ties=True)) == [1 + (own > value).sum() for own in filled for value in own]
    last = [groups.ranks(values)[end - 1] for end, size in zip(groups.offsets[1:], groups.sizes, strict=True) if size]
    assert list(groups.answer_ranks(values, groups.from_end == 1)) == last


@given(seed=seeds)
def test_a_counter_sums_strictly_earlier_events(tmp_path_factory, seed):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("ledger") / "counter"
    keys, times, values = random.integers(0, 6, (3, seed % 40))
    write_counter(folder, keys, times, {"total": values})
    wanted, moments = random.integers(-1, 8, (2, 30))
    expected = [values[(keys == key) & (times < moment)].sum() for key, moment in zip(wanted, moments, strict=True)]
    assert list(Counter.read(folder).before(wanted, moments)["total"]) == expected


@pytest.mark.parametrize(("leaves", "least_rows"), [(2, 5), (31, 5), (300, 2), (31, 5000)])
def test_the_forest_scores_as_lightgbm_does(leaves, least_rows):
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 5)).astype(np.float32)
    rows[:, 1] = rows[:, 1].round()
    labels = rows[:, 0] * rows[:, 1] + rows[:, 2] > 0
    rows[random.random(3000) < 0.4 * labels + 0.1, 2] = np.nan
    options = {
        "objective": "binary",
        "num_leaves": leaves,
        "min_data_in_leaf": least_rows,
        "verbosity": -1,
        "num_threads": 1,
    }
    booster = lightgbm.train(options, lightgbm.Dataset(rows, labels), 20)
    # Also missing in features that were whole in training.
    rows[random.random(rows.shape) < 0.1] = np.nan
    scores = Forest.of_text(booster.model_to_string()).predict(rows.T)
    np.testing.assert_allclose(scores, booster.predict(rows, raw_score=True), atol=1e-12)


def test_softmax_gradients_on_a_worked_case():
    gradient, hessian = softmax_gradients(np.log([1, 3, 5.0]), np.array([1, 0, 1]), Groups.of_sizes(np.array([2, 1])))
    np.testing.assert_allclose(gradient, [-0.75, 0.75, 0], atol=1e-6)
    np.testing.assert_allclose(hessian, [3 / 16, 3 / 16, 0], atol=1e-5)
    several = softmax_gradients(np.log([1, 1, 2.0]), np.array([0.5, 0, 0.5]), Groups.of_sizes(np.array([3])))[0]
    np.testing.assert_allclose(several, [-0.25, 0.25, 0], atol=1e-6)

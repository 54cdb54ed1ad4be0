"""Every metric against an outside reference."""

import json
import sys

import numpy as np
import pytest
from helpers import run
from scipy.stats import mannwhitneyu

from stages.core.groups import Groups
from stages.core.lists import Lists, text
from stages.core.metrics import Hits, Metric, bootstrap_interval

RANX = """import json, sys, ranx
answers, scores, names = json.load(sys.stdin)
lists = ranx.Run(scores)
ranx.evaluate(ranx.Qrels(answers), lists, names)
print(json.dumps({name: [float(lists.scores[name][query]) for query in scores] for name in names}))"""


def random_lists(random, sizes):
    groups = Groups.of_sizes(sizes)
    items = np.concatenate([random.permutation(20)[:size] for size in sizes])
    return Lists(
        text([f"q{n}" for n in range(len(sizes))]),
        groups,
        text(items),
        random.permutation(len(items)).astype(np.float32),
    )


def as_dict(lists, value):
    return {
        query: dict(zip(own.item_id, value(own.score), strict=True))
        for query, own in lists.table().to_pandas().groupby("query_id", sort=False)
    }


def test_metrics_equal_ranx_but_for_the_divisor_of_map(tmp_path):
    random = np.random.default_rng(0)
    lists, answers = random_lists(random, random.integers(1, 15, 200)), random_lists(random, random.integers(1, 9, 200))
    names = [f"{kind}@{at}" for kind in ("mrr", "hit_rate", "recall", "map", "ndcg") for at in (1, 5, 20)]
    given = json.dumps([as_dict(answers, lambda own: [1] * len(own)), as_dict(lists, list), names])
    # ranx compiles for half a minute, and is quick enough as plain Python.
    expected = json.loads(run(tmp_path, sys.executable, "-W", "ignore", "-c", RANX, typed=given, NUMBA_DISABLE_JIT="1"))
    shuffled = lists.take(random.permutation(200))
    counts, labels = answers.groups.sizes, lists.matches(answers) >= 0
    for hits in (
        Hits.of_ranks(answers.groups, shuffled.answer_ranks(answers)),
        Hits.of_scores(lists.groups, lists.scores, labels, counts),
    ):
        for metric in map(Metric.parse, names):
            # ranx divides by all the answers, and Kaggle by those that fit into the list.
            scale = counts / np.minimum(counts, metric.at) if metric.kind == "map" else 1
            np.testing.assert_allclose(
                metric.values(hits), np.array(expected[metric.name]) * scale, err_msg=metric.name
            )


def test_auc_equals_scipy_and_skips_a_list_without_a_pair():
    random = np.random.default_rng(0)
    groups = Groups.of_sizes(random.integers(1, 9, 200))
    scores, labels = random.random(len(groups.owners)), random.random(len(groups.owners)) < 0.4
    expected = [
        mannwhitneyu(own[hit], own[~hit]).statistic / hit.sum() / (~hit).sum() if 0 < hit.mean() < 1 else np.nan
        for own, hit in zip(*(np.split(values, groups.offsets[1:-1]) for values in (scores, labels)), strict=True)
    ]
    hits = Hits.of_scores(groups, scores, labels, groups.sum(labels))
    np.testing.assert_allclose(Metric("auc").values(hits), expected)
    assert np.isnan(expected).any() and Metric("auc").mean(hits) == pytest.approx(np.nanmean(expected))


def test_the_bootstrap_interval_has_the_normal_width():
    values = np.random.default_rng(0).choice([0, 0.25, 1], 5000)
    low, high = bootstrap_interval(values)
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 5000**0.5, rel=0.08)

import numpy as np
import pytest
import ranx
from helpers import planted_slates

from stages.core.metrics import bootstrap_interval, hit_rate, mrr


@pytest.mark.filterwarnings("ignore::numba.NumbaTypeSafetyWarning")
def test_mrr_and_hit_rate_agree_with_ranx():
    lists = planted_slates(200, 0).lists
    random = np.random.default_rng(0)
    lists = lists.scored(random.permutation(len(lists.scores)))
    answers = lists.item_ids.take(random.integers(len(lists.scores), size=200))
    ranks, rows = lists.answer_ranks(lists.query_ids, answers), lists.table().to_pandas()
    qrels = ranx.Qrels(
        {query: {item: 1} for query, item in zip(lists.query_ids.to_pylist(), answers.to_pylist(), strict=True)}
    )
    run = ranx.Run(
        {query: dict(zip(own.item_id, own.score.astype(float), strict=True)) for query, own in rows.groupby("query_id")}
    )
    assert (ranks == 0).any()
    expected = ranx.evaluate(qrels, run, ["mrr@3", "mrr@100", "hit_rate@3"])
    assert [mrr(ranks, 3), mrr(ranks, 100), hit_rate(ranks, 3)] == pytest.approx(list(expected.values()))


def test_the_bootstrap_interval_has_the_normal_width():
    values = np.random.default_rng(0).choice([0, 0.25, 1], 5000)
    low, high = bootstrap_interval(values)
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 * values.std() / 5000**0.5, rel=0.08)

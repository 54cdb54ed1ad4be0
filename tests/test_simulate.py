import numpy as np
import pandas as pd
import pytest
from helpers import digests, read

from stages.simulate import Settings, simulate


@pytest.mark.slow
def test_fashion_sessions_have_the_published_shape(tmp_path):
    simulate(Settings(competition="dressipi", scale=0.2), tmp_path / "data")
    views = pd.read_csv(tmp_path / "data/train_sessions.csv", parse_dates=["date"], date_format="ISO8601")
    sessions = views.sort_values("date").groupby("session_id")
    sizes, gaps = sessions.size(), sessions.date.diff().dt.total_seconds()
    assert len(sizes) == 200_000
    # As in the official files, a session's rows are not in time order.
    assert views.groupby("session_id").date.is_monotonic_increasing[sizes >= 5].mean() < 0.05
    assert [sizes.mean(), (sizes == 1).mean(), sizes.quantile(0.9)] == pytest.approx([4.75, 0.31, 11], rel=0.1)
    assert (sessions.item_id.nunique() < sizes).mean() == pytest.approx(0.31, abs=0.05)
    assert list(gaps.quantile([0.1, 0.5, 0.9])) == pytest.approx([12, 45, 300], rel=0.25)
    assert views.merge(pd.read_csv(tmp_path / "data/train_purchases.csv"), on=["session_id", "item_id"]).empty
    months = views.groupby(views.date.dt.to_period("M")).item_id.agg(set).tolist()
    overlap = [len(months[-1] & months[-1 - apart]) / len(months[-1] | months[-1 - apart]) for apart in (1, 3, 6, 12)]
    assert overlap == pytest.approx([0.71, 0.44, 0.18, 0.03], abs=0.07)
    latest = views[views.date.dt.to_period("M") == "2021-05"].item_id
    assert (~latest.isin(set().union(*months[:-1]))).mean() == pytest.approx(0.14, abs=0.05)
    assert latest.value_counts(normalize=True).head(len(months[-1]) // 10).sum() == pytest.approx(0.57, abs=0.07)
    assert (
        ~pd.read_csv(tmp_path / "data/test_final_purchases.csv").item_id.isin(views.item_id)
    ).mean() == pytest.approx(0.024, abs=0.02)


def test_hotel_searches_have_the_published_shape(tmp_path):
    simulate(Settings(competition="trivago", scale=0.01), tmp_path / "data")
    train = read(tmp_path / "data/train.csv")
    clickouts = train[train.action_type == "clickout item"]
    assert [len(train), len(clickouts)] == pytest.approx([159_330, 15_866], rel=0.07)
    assert (train.action_type == "interaction item image").mean() == pytest.approx(0.74, abs=0.04)
    places = [
        [*shown.split("|"), clicked].index(clicked) + 1
        for shown, clicked in zip(clickouts.impressions, clickouts.reference, strict=True)
    ]
    assert np.mean(1 / np.array(places)) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("competition", ["dressipi", "trivago"])
def test_a_seed_gives_the_same_bytes(tmp_path, competition):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        simulate(Settings(competition=competition, scale=0.0001, seed=seed), tmp_path / name)
    assert digests(tmp_path / "a") == digests(tmp_path / "b") != digests(tmp_path / "c")

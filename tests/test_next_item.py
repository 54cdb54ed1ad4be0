"""The next-item steps together: windows, leaks, independence and oddities."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    KIT,
    TREE,
    digests,
    make_ensemble,
    make_slates,
    place,
    planted_slates,
    prepared_from,
    rank,
    read,
    report,
    rewrite,
    run_steps,
    sessions_of,
    set_params,
    shortlist,
)
from test_own_log import converted

from stages.commands.recommend import recommend_frame
from stages.core.errors import InputError
from stages.core.facts import Facts
from stages.core.folders import Folders
from stages.core.lists import Lists, writing
from stages.core.settings import TASKS, param, rankers_in_use
from stages.core.slates import Slates
from stages.prepare.next_item.history import TEST, History
from stages.prepare.next_item.load import load
from stages.prepare.next_item.settings import Settings
from stages.prepare.next_item.windows import cut_like_test
from stages.read.times import DAY

SPLITS = ("leaderboard", "final")
WITH_NETWORKS = {
    "next_item.use.retrievers": ["content", "transitions", "vstan", "diffusion", "graph", "session_network"],
    "next_item.retrievers.session_network": {"epochs": 1, "width": 16},
    "next_item.use.networks": ["lstm"],
    "next_item.networks.lstm": {"kind": "lstm", "rounds": 1, "state": 8, "width": 16, "scaling": "quantiles"},
    "next_item.use.trees": ["one"],
}


@pytest.fixture
def numbered(bench):
    """A log in which session n buys item n, and sessions are half a day apart."""
    rows = [
        (n, item, 1_700_000_001 + 43_200 * n + step) for n in range(1000) for step, item in enumerate([n + 1, n + 2, n])
    ]
    pd.DataFrame(rows, columns=["Visit", "sku", "at"]).to_csv("log.csv", index=False)
    return converted("log", "log.csv", event=None, target=None, holdout=0)


def test_windows_follow_their_histories_and_list_all_their_purchases(numbered):
    prepared = load(numbered, Settings(windows=2, window_share=0.2, sample=0.5, validation_share=0.4), 10)
    assert [len(prepared.history(name).sessions) for name in prepared.windows] == [800, 600, 1000]
    latest, older = prepared.windows["window1"], prepared.windows["window2"]
    assert list(np.flatnonzero(latest.answered)) == list(range(800, 1000))
    assert 80 < len(latest.queries) < 120 and latest.queries.answers.item_ids == latest.queries.ids
    assert set(latest.queries.splits) == {"train", "validation"} and set(older.queries.splits) == {"train"}


def test_a_window_ends_at_window_queries_and_a_cut_history_says_how_much_it_lost(numbered, capsys):
    prepared = load(numbered, Settings(window_queries=100, max_views=2), 10)
    assert list(np.flatnonzero(prepared.windows["window1"].answered)) == list(range(900, 1000))
    assert "leave out 1,000 of 3,000 events" in capsys.readouterr().out


@pytest.mark.parametrize(("wanted", "size"), [(20_000, 250), (200, 200), (50, 120)])
def test_an_automatic_window_is_as_short_as_its_queries_allow(numbered, monkeypatch, wanted, size):
    monkeypatch.setattr("stages.prepare.next_item.settings.WANTED_QUERIES", wanted)
    assert len(load(numbered, Settings(window_share="auto"), 10).windows["window1"].queries) == size


def test_days_shorten_a_window_and_its_history_and_windows_can_be_skipped(numbered):
    prepared = load(numbered, Settings(window_days=30, history_days=60), 10)
    assert np.ptp(prepared.windows["window1"].queries.sessions.times) / DAY == pytest.approx(30, abs=1.5)
    assert prepared.history("window1").ages.max() == pytest.approx(60, abs=1)
    assert len(load(numbered, Settings(skip_windows=1), 10).history("window1").sessions) == 500


def test_cut_sessions_keep_their_first_half_or_more():
    cut = cut_like_test(sessions_of([list(range(20))] * 500 + [[3]], 20), np.random.default_rng(0))
    assert set(cut.groups.sizes) == {1, *range(10, 21)} and np.array_equal(cut.items[:-1], cut.groups.positions[:-1])


def test_submissions_owe_nothing_to_labels_other_test_sessions_or_luck(bench, fashion):
    set_params(bench, WITH_NETWORKS)
    metrics = run_steps(place(fashion, "plain").name)
    assert metrics["final"]["mrr"] > 3 * np.log(100) / 500
    shortlist("check", "--data", "plain")

    labels = place(fashion, "shuffled") / "test_final_purchases.csv"
    rewrite(labels, lambda rows: rows.assign(item_id=rows.item_id[::-1].to_numpy()))
    Path("data/shuffled/test_leaderboard_purchases.csv").unlink()
    shuffled = run_steps("shuffled")
    assert shuffled["final"]["mrr"] < metrics["final"]["mrr"] and "leaderboard" not in shuffled
    assert shuffled["validation"] == metrics["validation"]
    for outputs in ("submissions", "models"):
        assert digests(f"{outputs}/shuffled") == digests(f"{outputs}/plain")

    fewer = place(fashion, "fewer")
    for split in SPLITS:
        (fewer / f"test_{split}_purchases.csv").unlink()
        rewrite(fewer / f"test_{split}_sessions.csv", lambda rows: rows[rows.session_id.astype(int) % 7 == 0])
    assert set(run_steps("fewer")) == {"validation", "candidates", "models"}
    some, every = read("submissions/fewer/final.csv"), read("submissions/plain/final.csv")
    assert 0 < len(some) < len(every) and some.equals(
        every[every.session_id.isin(some.session_id)].reset_index(drop=True)
    )


def test_other_session_ids_and_row_orders_change_no_metric(bench, fashion):
    other = place(fashion, "other")
    for path in other.glob("*.csv"):
        rewrite(path, lambda rows: rows.sample(frac=1, random_state=0))
        if "session_id" in read(path):
            rewrite(path, lambda rows: rows.assign(session_id="s" + rows.session_id.str[::-1]))
    assert run_steps("other") == run_steps(place(fashion, "plain").name)


def test_without_signal_every_model_scores_at_chance(bench):
    random, folder, items = np.random.default_rng(0), Path("data/noise"), 150
    folder.mkdir(parents=True)
    for part, first, count in (("train", 0, 8000), ("test_leaderboard", 8000, 800), ("test_final", 8800, 800)):
        drawn = random.random((count, items)).argsort(1)[:, :4]
        ids = np.arange(first, first + count)
        events = pd.DataFrame(
            {
                "session_id": ids.repeat(4),
                "item_id": drawn.ravel(),
                "date": 1.6e9 + np.arange(4 * first, 4 * (first + count)) * 61,
            }
        )
        events[events.index % 4 < 3].to_csv(folder / f"{part}_sessions.csv", index=False)
        events[events.index % 4 == 3].to_csv(folder / f"{part}_purchases.csv", index=False)
    pd.DataFrame({"item_id": range(items)}).to_csv(folder / "candidate_items.csv", index=False)
    attributes = {"item_id": range(items), "feature_category_id": 1, "feature_value_id": np.arange(items) % 9}
    pd.DataFrame(attributes).to_csv(folder / "item_features.csv", index=False)
    metrics, chance = run_steps("noise"), (1 / np.arange(1, 101)).sum() / (items - 3)
    for split in ("validation", *SPLITS):
        for own in (metrics, metrics["models"]["one"], metrics["models"]["two"]):
            assert own[split]["mrr"] == pytest.approx(chance, abs=0.013)


def test_odd_sessions_and_an_empty_retriever_get_valid_lists(bench, fashion):
    folder = place(fashion, "odd")
    known, when = read(folder / "candidate_items.csv").item_id, pd.Timestamp("2021-06-15")
    odd = pd.DataFrame(
        [("cold", f"new{n}", when + pd.Timedelta(seconds=n)) for n in range(3)]
        + [("bot", known[n % 100], when + pd.Timedelta(seconds=n)) for n in range(3500)],
        columns=["session_id", "item_id", "date"],
    )
    rewrite(folder / "test_final_sessions.csv", lambda rows: pd.concat([rows, odd]))
    rewrite(
        folder / "train_sessions.csv",
        lambda rows: pd.concat(
            [rows, odd.iloc[3:].assign(session_id=rows.session_id[0], date=odd.date - pd.Timedelta(days=300))]
        ),
    )
    rewrite(folder / "item_features.csv", lambda rows: rows.head(1))
    (folder / "test_final_purchases.csv").unlink()
    assert run_steps("odd")["models"]["content"]["validation"]["hit_rate"] == 0
    shortlist("check", "--data", "odd")
    assert History.read(Folders.of("odd").prepared, TEST).sessions.groups.sizes.max() == 100


def test_block_and_allow_lists_filter_every_list(bench, fashion):
    candidates = read(place(fashion, "rules") / "candidate_items.csv").item_id.astype(int).tolist()
    set_params(bench, {"next_item.candidates.allow": candidates[:300], "next_item.candidates.block": candidates[:50]})
    run_steps("rules")
    assert set(read("submissions/rules/final.csv").item_id.astype(int)) <= set(candidates[50:300])
    set_params(bench, {"next_item.candidates.block": candidates[:250]})
    with pytest.raises(InputError, match="lists need 100"):
        make_slates("rules")


def test_features_on_worked_values_and_planted_dwell_and_attributes(bench, fashion):
    make_slates(place(fashion, "shop").name)
    folders = Folders.of("shop")
    slates = Slates.concat([Slates.read(path) for path in folders.shards("test")])
    rows = slates.lists.table().to_pandas().assign(**dict(zip(slates.names, slates.values, strict=True)))
    views = (
        read(fashion / "test_final_sessions.csv")
        .assign(date=lambda own: pd.to_datetime(own.date, format="ISO8601"))
        .sort_values("date")
    )
    attributes = read(fashion / "item_features.csv").groupby("item_id").feature_value_id.agg(set)
    bought = read(fashion / "train_purchases.csv").assign(date=lambda own: pd.to_datetime(own.date, format="ISO8601"))
    month = bought[bought.date > bought.date.max() - pd.Timedelta(days=30)]
    for row in rows[rows.query_id.isin(views.session_id)].sample(100, random_state=0).itertuples():
        own = views[views.session_id == row.query_id]
        jaccards = [
            len(attributes[view] & attributes[row.item_id]) / len(attributes[view] | attributes[row.item_id])
            for view in own.item_id
        ]
        assert (row.view_count, row.distinct_views, row.weekday) == (
            len(own),
            own.item_id.nunique(),
            own.date.iloc[-1].weekday(),
        )
        assert (row.jaccard_last_view, row.jaccard_mean) == pytest.approx(
            (jaccards[-1], np.mean(jaccards[-10:])), rel=2**-8
        )
        assert row.mean_dwell == pytest.approx(own.date.diff().dt.total_seconds().mean(), rel=1e-4, nan_ok=True)
        assert row.purchase_rate_last_month == pytest.approx(
            1000 * (month.item_id == row.item_id).sum() / len(month), rel=0.03
        )
    # A candidate that only one retriever proposed still has the other's score.
    assert (rows.content_score.notna() & (rows.content_rank > 50) & rows.transitions_score.notna()).any()
    learnt = Slates.concat(
        [Slates.read(path) for part in ("train", "validation") for path in folders.shards(part)]
    ).answered()
    alone = {row["feature"]: row["alone"] for row in learnt.summary()}
    assert alone["agreement_by_dwell"] > alone["jaccard_first_view"] > alone["attribute_count"]
    # The same for every item, so no better than a random order.
    assert alone["weekday"] == pytest.approx(
        np.mean([np.mean(1 / np.arange(1, n + 1)) for n in learnt.groups.sizes]), abs=0.02
    )


def test_sample_thins_the_windows_and_leaves_the_test_whole(bench, fashion):
    set_params(bench, {"next_item.prepare.sample": 0.5})
    prepared = prepared_from(fashion)
    assert len(prepared.windows[TEST].queries) == 600 and 200 < len(prepared.windows["window1"].queries) < 300


def test_the_thesis_preset_has_its_33_features_and_ten_retrievers(bench, fashion):
    shortlist("preset", "thesis")
    set_params(
        bench,
        {f"next_item.trees.thesis_{kind}": TREE | {"folds": 2, "rounds": 5} for kind in ("pointwise", "listwise")},
    )
    metrics = run_steps(place(fashion, "shop").name)
    assert len(Slates.read(Folders.of("shop").shards("test")[0]).names) == 33
    assert len(metrics["models"]) == 12 and metrics["candidates"]["final"]["size"] > 150
    shortlist("check", "--data", "shop")


def test_without_a_refit_the_validation_model_scores_the_test(bench, fashion):
    set_params(bench, {"next_item.use.trees": ["one"]})
    make_slates(place(fashion, "shop").name)
    model, rows = Folders.of("shop").ranker("trees", "one"), {}
    for refit in (True, False):
        set_params(bench, {"next_item.refit": refit})
        rows[refit] = rank("next_item", "shop", "trees", "one")["rows"]
        assert (digests(model / "test") != digests(model / "validation")) == refit
    assert rows[False] < 0.7 * rows[True]


def test_no_validation_query_has_a_say_in_its_own_weights(bench):
    folders, random, names = Folders.of("noise"), np.random.default_rng(0), [f"m{n}" for n in range(12)]
    set_params(bench, {"shown_list.use.trees": names})
    slates = planted_slates(200, 0)
    for name in names:
        for part in ("validation", "test"):
            with writing(folders.scores / name / f"{part}.parquet") as writer:
                writer.write(
                    slates.lists.scored(np.random.default_rng(names.index(name)).normal(size=len(slates.labels)))
                )

    def lists_given(answers):
        labels = slates.groups.positions == slates.groups.spread(answers)
        replace(slates, labels=labels).write(folders.slates / "validation" / "shard.parquet")
        Facts(competition="", rules={}, simulated=True, training_sessions=0).write(folders.facts)
        make_ensemble("shown_list", "noise")
        return [Lists.read(folders.ensemble / f"{part}.parquet") for part in ("validation", "test")]

    answers, own = random.integers(slates.groups.sizes), np.arange(200) % 5 == 0
    before, after = lists_given(answers), lists_given(np.where(own, (answers + 1) % slates.groups.sizes, answers))

    def same(part, queries):
        return before[part].take(np.flatnonzero(queries)).item_ids == after[part].take(np.flatnonzero(queries)).item_ids

    assert same(0, own) and not same(0, ~own) and not same(1, own)


def test_the_shipped_default_runs_end_to_end(bench, fashion, hotels):
    shutil.copy(KIT / "params.yaml", bench)
    for task in TASKS:
        set_params(
            bench, {f"{task}.trees.{name}.rounds": 40 for name in param(f"{task}.use.trees")} | {f"{task}.refit": False}
        )
    for source, alone in ((fashion, "popularity"), (hotels, "shown_order")):
        metrics = run_steps(place(source, source.name).name)
        task = "next_item" if source == fashion else "shown_list"
        assert set(report(task, source.name).index) > set(rankers_in_use(task))
        assert metrics["final"]["mrr"] > metrics["models"][alone]["final"]["mrr"]
        assert (
            recommend_frame(max(source.glob("test*.csv")), source.name)
            .astype(str)
            .equals(read(max(Path("submissions", source.name).iterdir())))
        )

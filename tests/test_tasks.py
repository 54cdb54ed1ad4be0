"""What holds for every task of a described competition."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_slates, prepared_from, read, report, rewrite, run_steps, set_params, shortlist
from shops import CASES, DAY, EVERYTHING, ITEMS, START, USER_PARTS, Case, describe, hidden, shop_events, write_shop

from stages import competitions
from stages.commands.recommend import recommend_frame
from stages.core.facts import Facts
from stages.core.folders import Folders
from stages.core.slates import Slates
from stages.prepare.next_item.clock import Clock
from stages.prepare.next_item.history import TEST

CHANCE = 10 / ITEMS


@pytest.fixture(autouse=True)
def user_parts(bench):
    set_params(bench, USER_PARTS)


def slates_of(name, part):
    slates = Slates.concat([Slates.read(path) for path in Folders.of(name).shards(part)])
    rows = pd.MultiIndex.from_frame(slates.lists.table().to_pandas()[["query_id", "item_id"]])
    return pd.DataFrame(slates.values.T, rows, slates.names).assign(label=slates.labels)


def lists_in(path):
    rows = read(path)
    return rows.set_index(rows.columns[0]).prediction.str.split()


@pytest.mark.parametrize("name", CASES)
def test_a_task_runs_to_its_report_and_owes_nothing_to_labels_other_queries_or_the_future(name, capsys):
    case, folder = CASES[name], write_shop("data/shop", CASES[name])
    metrics, submitted = run_steps("shop"), lists_in("submissions/shop/submission.csv")
    assert list(submitted.index) == list(read(folder / "sample_submission.csv")[case.key])
    assert set(submitted.map(len)) == {10}
    final = lists_in(folder / "solution.csv")[::2]
    recall = np.mean([len({*answers} & {*submitted[query]}) / len(answers) for query, answers in final.items()])
    assert metrics["final"]["recall@10"] == pytest.approx(recall, abs=1e-5) and recall > 0.55
    assert metrics["validation"]["recall@10"] == pytest.approx(recall, abs=0.12)
    shortlist("check", "--data", "shop")
    shortlist("score", "--data", "shop")
    assert f"final: recall@10 {recall:.5f}, MAP@5 {metrics['final']['map@5']:.5f}" in capsys.readouterr().out
    assert report("next_item", "shop").final["ensemble"] == pytest.approx(recall)
    assert "Final recall@10" in Path("reports/shop/index.html").read_text()

    served = recommend_frame(folder / ("test.csv" if case.test_events else "sample_submission.csv"), "shop")
    served = served.set_index(case.key).prediction.str.split()
    assert len(served) >= len(submitted) - 1 and served.equals(submitted[served.index])

    fewer = shutil.copytree(folder, Path("data/fewer"))
    (fewer / "solution.csv").unlink()
    for path in (fewer / "sample_submission.csv", *fewer.glob("test.csv")):
        rewrite(path, lambda rows: rows[rows[case.key].isin(submitted.index[::3])])
    assert "final" not in run_steps("fewer")
    assert lists_in("submissions/fewer/submission.csv").equals(submitted[::3])

    before = slates_of("shop", "validation")
    validated = before.index.get_level_values(0).str.split("|").str[0]

    def change_answers(rows):
        typed = rows.astype({"at": int, "trip": int})
        later = hidden(case, typed) & (rows[case.key].isin(validated) | (name == "period"))
        rows.loc[later, "sku"] = [f"{(int(item) + 61) % ITEMS:04}" for item in rows.sku[later]]
        rows.loc[later, ["price", "channel"]] = "999", "web"
        return rows

    rewrite(shutil.copytree(folder, Path("data/changed")) / "train.csv", change_answers)
    make_slates("changed")
    after = slates_of("changed", "validation")
    pd.testing.assert_frame_equal(before.drop(columns="label"), after.drop(columns="label"), check_exact=True)
    assert not before.label.equals(after.label)


@pytest.mark.parametrize("name", CASES)
def test_without_signal_a_task_scores_at_chance(name):
    write_shop("data/noise", CASES[name], shop_events(1200, signal=False))
    metrics = run_steps("noise")
    for split in ("validation", "leaderboard", "final"):
        error = np.sqrt(CHANCE * (1 - CHANCE) / metrics[split]["queries"])
        for own in (metrics, *metrics["models"].values()):
            assert own[split]["recall@10"] < CHANCE + 3.5 * error
        assert metrics[split]["recall@10"] > CHANCE - 3.5 * error


@pytest.mark.parametrize("name", ["next", "target", "basket", "period"])
def test_without_a_test_the_latest_part_is_held_out(name):
    case, folder = CASES[name], write_shop("data/held", CASES[name])
    describe(folder, dict.fromkeys(["sample", "labels", "test_events"]) | {"holdout": 0.2})
    prepared, events = prepared_from(folder), read(folder / "train.csv").astype({"at": int, "trip": int})
    answers = pd.concat(own.table().to_pandas() for own in competitions.labels(competitions.of_folder(folder)).values())
    if name == "next":
        last = events[events.visit == events.visit.iloc[-1]]
        assert list(
            answers[answers.query_id.str.startswith(last.visit.iloc[0])].sort_values("query_id").item_id
        ) == list(last.sku[1:])
    else:
        expected = events[hidden(case, events) & events[case.key].isin(answers.query_id)]
        assert {*zip(answers.query_id, answers.item_id, strict=True)} == {
            *zip(expected[case.key], expected.sku, strict=True)
        }
    if name == "period":
        assert (
            prepared.log.sessions.times.max()
            < prepared.windows[TEST].queries.sessions.now
            <= expected["at"].min() * 1000
        )
    else:
        assert len(prepared.log.ids) == pytest.approx(0.8 * events[case.key].nunique(), abs=1)
    assert run_steps("held")["final"]["recall@10"] > 0.55
    assert list(read("submissions/held/submission.csv")) == [case.key, "sku", "rank"]


def test_test_events_alone_name_the_queries_and_candidates_bound_the_lists():
    case = Case({"query": "user", "answer": "last", "event": "buy"}, EVERYTHING)
    folder = write_shop("data/shop", case, candidates={"file": "allowed.csv"})
    describe(folder, {"sample": None})
    read(folder / "items.csv").head(60).to_csv(folder / "allowed.csv", index=False)
    assert run_steps("shop")["final"]["recall@10"] > 0.25
    submitted = read("submissions/shop/submission.csv")
    assert set(submitted.shopper) == set(read(folder / "test.csv").shopper) and submitted.sku.max() < "0060"


def test_with_no_holdout_everything_trains_and_the_models_recommend():
    folder = write_shop("data/shop", CASES["next"])
    describe(folder, dict.fromkeys(["sample", "labels", "test_events"]) | {"holdout": 0})
    assert "final" not in run_steps("shop") and read("submissions/shop/submission.csv").empty
    assert len(recommend_frame(pd.DataFrame({"visit": 1, "sku": ["0001", "0002"]}), "shop")) == 10


def test_learning_from_the_test_is_off_unless_set_and_validation_mirrors_it():
    folder, sizes = write_shop("data/shop", CASES["last"]), {}
    rewrite(folder / "test.csv", lambda rows: rows.assign(sku=["only here", *rows.sku[1:]]))
    for learns in (False, True):
        describe(folder, {"learn_from_test": learns or None})
        prepared = prepared_from(folder)
        assert ("only here" in prepared.log.catalogue.ids.to_pylist()) == learns
        sizes[learns] = np.array([len(prepared.history(window).sessions.items) for window in prepared.windows])
    assert list(sizes[True] - sizes[False]) == [len(own.queries.sessions.items) for own in prepared.windows.values()]


def test_users_features_on_worked_values_and_a_new_users_list():
    folder = write_shop("data/shop", CASES["period"])
    run_steps("shop")
    events, rows = pd.read_csv(folder / "train.csv", dtype={"sku": str}), slates_of("shop", "test")
    now, towns = (events["at"].max() // DAY + 1) * DAY, read(folder / "users.csv").set_index("shopper")
    for (user, item), row in rows.query("own_baskets > 1").sample(30, random_state=0).iterrows():
        own = events[events.shopper == user]
        taken = own[own.sku == item].groupby("visit")["at"].min()
        assert (row.own_baskets, row.user_baskets) == (len(taken), own.visit.nunique())
        assert row.baskets_since_own == own.visit[own.visit >= taken.index[-1]].nunique()
        assert row.days_since_own == pytest.approx((now - taken.iloc[-1]) / DAY, abs=1e-3)
        assert row.own_mean_wait == pytest.approx(taken.diff().mean() / DAY, abs=1e-3)
        assert row.overdue == pytest.approx(row.days_since_own / row.own_mean_wait, rel=1e-4)
        assert (row.number_weight, row.user_number_age) == (int(item) % 37 + 0.5, int(towns.age[user]))
        assert row.user_category_town == (towns.town[user] == "south")
        assert row.item_mean_price == pytest.approx(np.log1p(int(item) + 5.5), abs=0.03)
    assert "number_colour_code" not in rows
    buyers = events.groupby("sku").shopper.nunique()
    assert buyers[lists_in("submissions/shop/submission.csv")["newcomer"]].mean() > buyers.mean()

    user, shelf = "u3", {f"{item:04}" for item in range(80, 88)}
    later = (
        events[events.sku.isin(shelf)]
        .head(60)
        .assign(shopper=user, at=now + 60 * np.arange(60), visit=np.arange(60) // 5)
    )
    stored, whole, newer = (
        recommend_frame(given, "shop").prediction[0].split()
        for given in (pd.DataFrame({"shopper": [user]}), pd.concat([events[events.shopper == user], later]), later)
    )
    assert whole == newer and len(shelf & {*newer}) > len(shelf & {*stored}) + 3


def test_a_session_draws_on_its_users_earlier_sessions_only():
    events = shop_events()
    write_shop("data/shop", CASES["last"], events)
    make_slates("shop")
    rows, end = slates_of("shop", "test"), read("data/shop/train.csv")["at"].astype(int).max()
    for (visit, item), row in rows.drop("newcomer", level=0).sample(50, random_state=0).iterrows():
        own = events[events.visit == int(visit)].iloc[0]
        earlier = events[(events.shopper == own.shopper) & (events["at"] <= end)]
        assert (row.own_baskets, row.user_baskets) == (
            earlier[earlier.sku == item].visit.nunique(),
            earlier.visit.nunique(),
        )
    assert rows.own_baskets.any()


def test_parts_that_cannot_be_fed_are_off_and_nothing_pretends_to_know_time(bench):
    set_params(bench, {"next_item.prepare.history_days": 1, "next_item.retrievers.transitions.half_life_days": 1})
    write_shop("data/plain", CASES["next"])
    make_slates("plain")
    names = " ".join(slates_of("plain", "test"))
    words = "days hour weekday dwell seconds _1d own_baskets jaccard"
    assert not any(word in names for word in words.split())
    assert [path.parent.name for path in Folders.of("plain").retrievers.glob("*/test")] == ["transitions"]
    assert Facts.read(Folders.of("plain").facts).chosen["history_days"] is None


@pytest.mark.parametrize(
    ("days", "sessions", "period", "tick"),
    [
        (3, 100_000, None, "3 hours"),
        (24, 60_000, None, "1 day"),
        (730, 2000, None, "14 days"),
        (730, 10**6, None, "1 day"),
        (345, 16_000, 28, "4 days"),
    ],
)
def test_the_clock_fits_the_log(days, sessions, period, tick):
    assert Clock.fitted(np.linspace(0, days * DAY * 1000, sessions), period).words(1) == tick


def test_windows_fit_the_log_and_can_be_set(bench, capsys):
    folder = write_shop("data/shop", CASES["period"])
    assert len(prepared_from(folder).windows) == 5
    assert re.search("windows 4, window_days 7.0, .* validation_share 1.0", capsys.readouterr().out)
    set_params(bench, {"next_item.prepare.windows": 1, "next_item.prepare.tick_days": 2})
    prepared = prepared_from(folder)
    assert set(prepared.windows["window1"].queries.splits) == {"train", "validation"}
    assert prepared.log.catalogue.clock.tick_days == 2


def test_a_week_in_which_the_shop_was_nearly_closed_is_no_window():
    events = shop_events()
    closed = events["at"].between(START + 49 * DAY, START + 56 * DAY) & (events.shopper != "u1")
    closed.iloc[events["at"].searchsorted(START + 50 * DAY)] = False
    folder = write_shop("data/shop", CASES["period"], events[~closed])
    assert list(prepared_from(folder).windows) == ["window1", "window3", "window4", "test"]


def test_only_the_named_kind_of_event_answers_a_period():
    case = Case(CASES["period"].task | {"event": "cart"}, EVERYTHING, test_events=False)
    events = read(write_shop("data/shop", case) / "train.csv").astype({"at": int})
    queries, later = prepared_from(Path("data/shop")).windows["window1"].queries, hidden(case, events)
    answers, carts = queries.answers.table().to_pandas(), events[later & (events.kind == "cart")]
    assert {*zip(answers.query_id, answers.item_id, strict=True)} == {*zip(carts.shopper, carts.sku, strict=True)}
    assert queries.sessions.times.max() < events["at"][later].min() * 1000

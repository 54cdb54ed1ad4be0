"""Any session log, from `shortlist use` to recommendations."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import digests, read, report, run, run_steps, set_params, shortlist
from shops import USER_PARTS, shop_events
from test_reading import FORMS

from stages.commands.recommend import recommend_frame
from stages.core.errors import InputError
from stages.intake.own_log import LogOptions, convert

COLUMNS = ("--session", "Visit", "--item", "sku", "--time", "at")


def shop_log(repeats, sessions=2000):
    """A week in which visitors stay on one shelf. Four in five buy; with `repeats`, mostly their second view."""
    random, rows = np.random.default_rng(0), []
    for visit in range(sessions):
        items = [f"<b>{item}</b>" for item in 10 * random.integers(20) + random.permutation(10)[:4]]
        if repeats and visit % 10 == 0:
            items[1] = f"only in {visit}"
        bought = items[1] if repeats and random.random() < 0.8 else items[3]
        events = [*((item, "view") for item in items[:3]), *[(bought, "buy"), (items[0], "view")] * (visit % 5 < 4)]
        rows += [
            (f"v{visit}", item, 1_700_000_000 + 300 * visit + 7 * step, kind)
            for step, (item, kind) in enumerate(events)
        ]
    return pd.DataFrame(rows, columns=["Visit", "sku", "at", "kind"])


def converted(name, path, **options):
    (folder := Path("data", name)).mkdir(parents=True)
    convert(
        LogOptions(
            Path(path),
            item="sku",
            time="at",
            **{"session": "Visit", "event": "kind", "target": "buy", "items": None, "holdout": 0.1} | options,
        ),
        folder,
    )
    return folder


def test_a_log_runs_to_the_report_and_ranks_repeats(bench, capsys):
    shop_log(repeats=True).to_csv("events.csv", index=False)
    set_params(bench, {"next_item.list_length": 20})
    mrr = run_steps(converted("events", "events.csv").name)["final"]["mrr"]
    report("next_item", "events")
    shortlist("score", "--data", "events")
    output = capsys.readouterr().out
    assert "left out 1,600 events that follow their session's answer" in output
    assert mrr > 0.7 and f"final: MRR {mrr:.5f}" in output
    submitted = pd.concat(read(path) for path in (bench / "submissions/events").iterdir())
    assert len(submitted) == 160 * 20 and (submitted.item_id == "only in " + submitted.session_id.str[1:]).sum() == 20
    page = (bench / "reports/events/index.html").read_text()
    assert "&lt;b&gt;" in page and "<b>1" not in page.partition('id="examples"')[2]


def test_without_repeats_or_events_the_last_item_is_the_answer(bench):
    shop_log(repeats=False).query("kind == 'view'").drop_duplicates(["Visit", "sku"]).to_csv("events.csv", index=False)
    pd.DataFrame(
        {
            "sku": [f"<b>{n}</b>" for n in range(200)],
            "shelf": np.arange(200) // 10,
            "tags": "a|b",
            "price": np.arange(200.5, 400),
        }
    ).to_csv("items.csv")
    folder = converted("plain", "events.csv", event=None, target=None, items=Path("items.csv"))
    assert read(folder / "item_features.csv").groupby("feature_category_id").feature_value_id.nunique().to_dict() == {
        "price": 20,
        "shelf": 20,
        "tags": 2,
    }
    assert read(folder / "train_purchases.csv").set_index("session_id").item_id["v0"] == read("events.csv").sku[2]
    assert run_steps("plain")["final"]["mrr"] > 0.25
    assert read("submissions/plain/final.csv").merge(read(folder / "test_final_sessions.csv")).empty


def test_another_data_sets_list_length_changes_no_earlier_check_or_score(bench, capsys):
    shop_log(repeats=False, sessions=400).to_csv("events.csv", index=False)
    mrr = run_steps(converted("first", "events.csv").name)["final"]["mrr"]
    set_params(bench, {"next_item.list_length": 2})
    for command in ("check", "score"):
        shortlist(command, "--data", "first")
    assert f"final: MRR {mrr:.5f}" in capsys.readouterr().out


def test_a_log_can_be_fitted_on_everything_and_takes_its_own_columns(bench):
    (log := shop_log(repeats=True)).to_csv("events.csv", index=False)
    assert len(read(converted("all", "events.csv", holdout=0) / "train_purchases.csv")) == 1600
    set_params(bench, {"next_item.list_length": 5})
    assert "final" not in run_steps("all")
    found = recommend_frame(log.head(3), "all")
    assert found.item_id[0] == log.sku[1]
    assert found.equals(recommend_frame(log.head(3).set_axis(["session_id", "item_id", "date", "kind"], axis=1), "all"))


@pytest.mark.parametrize("session", ["Visit", None])
def test_a_log_with_users_recommends_what_they_took_before(bench, session):
    set_params(bench, USER_PARTS | {"next_item.list_length": 10})
    (log := shop_events().rename(columns={"visit": "Visit"})).to_csv("events.csv", index=False)
    folder = converted("shop", "events.csv", session=session, user="shopper", event=None, target=None)
    assert run_steps("shop")["models"]["repurchase"]["final"]["hit_rate"] > 0.4
    assert (
        recommend_frame(folder / "test_final_sessions.csv", "shop")
        .astype(str)
        .equals(read("submissions/shop/final.csv"))
    )
    assert set(recommend_frame(log.tail(1), "shop").session_id) == {str(log[session or "shopper"].iloc[-1])}


def test_a_gzipped_log_that_is_cut_short_is_refused(bench):
    whole = gzip.compress(shop_log(repeats=True, sessions=20_000).to_csv(index=False).encode())
    Path("log.csv.gz").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match="cannot be read"):
        converted("cut", "log.csv.gz")


def test_other_file_types_and_savings_give_the_same_data_set(bench):
    log = shop_log(repeats=True, sessions=100)
    log.to_csv("clean.csv", index=False)
    expected = digests(converted("clean", "clean.csv"))
    timed = log.assign(at=pd.to_datetime(log["at"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo"))
    timed.to_parquet("log.parquet")
    timed.to_csv("log.tsv.gz", sep="\t", index=False)
    for name, form in FORMS.items():
        Path(f"log.{name}.csv").write_text(form(read("clean.csv")), newline="")
    for path in Path().glob("log.*"):
        assert digests(converted(path.name, path)) == expected, path


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (COLUMNS[:4], "needs --session, --item and --time"),
        ((*COLUMNS[:5], 'at"; DROP'), "no column"),
        ((*COLUMNS, "--event", "kind", "--target", "by"), "no event is 'by'; did you mean 'buy'"),
        ((*COLUMNS, "--holdout", "2"), "--holdout must be"),
        (COLUMNS, "too little history"),
        ((), "name its columns"),
    ],
)
def test_wrong_options_are_refused_and_leave_nothing(bench, options, message):
    shop_log(repeats=True, sessions=40).to_csv("events.csv", index=False)
    with pytest.raises(InputError, match=message):
        shortlist("use", "events.csv", *options)
    assert list(Path("data").iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is a Linux limit")
@pytest.mark.parametrize(
    ("rows", "message"),
    [(lambda: "x" * 200_000_000, "lines under 2,000,000"), (lambda: "bot,a,1700000001\n" * 10**6, "limit of 100,000")],
    ids=["line", "session"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(workspace, rows, message):
    (workspace / "huge.csv").write_text("Visit,sku,at\n" + rows())
    command = f"ulimit -d 1400000; shortlist use huge.csv {' '.join(COLUMNS)}"
    assert message in run(workspace, "sh", "-c", command, fails=True)

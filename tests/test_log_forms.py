"""Own logs as people have them: their order, placeholders, ids, packing and attributes."""

import bz2
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import digests, make_slates, read, run_steps, set_params
from test_own_log import converted, shop_log

from stages.commands.recommend import recommend_frame
from stages.core.errors import InputError
from stages.core.folders import Folders
from stages.frames.dataset import Dataset
from stages.intake.own_log import LogOptions, convert
from stages.prepare.next_item.history import TEST
from stages.prepare.next_item.load import load
from stages.prepare.next_item.settings import Settings

LAST = {"event": None, "target": None}


@pytest.fixture
def views(bench):
    """Three different views a session, with padded ids."""
    log = shop_log(repeats=False, sessions=400).query("kind == 'view'").drop_duplicates(["Visit", "sku"])
    return log.assign(sku=log.sku.str[3:-4].str.zfill(4)).drop(columns="kind").reset_index(drop=True)


def stored(name, log, **options):
    log.to_csv(f"{name}.csv", index=False)
    return converted(name, f"{name}.csv", **LAST | options)


def sequences(folder):
    """Each training session's items, as the pipeline orders them."""
    prepared = load(folder, Settings(), 10)
    sessions = prepared.log.sessions
    items = pd.Series(prepared.log.catalogue.ids.take(sessions.items).to_pylist())
    return items.groupby(np.array(prepared.log.ids)[sessions.groups.owners]).agg(list).to_dict()


def places(log):
    return log.groupby("Visit").cumcount()


def days(log):
    return pd.to_datetime(log.groupby("Visit")["at"].transform("min"), unit="s").dt.strftime("%Y-%m-%d")


@pytest.mark.parametrize(
    ("change", "order"),
    [
        (lambda log: log.assign(at=log["at"] // 300 * 300_000_001 + 50 * places(log))[::-1], None),
        (lambda log: log.assign(at=log["at"] // 300 * 300_000_000_001 + places(log))[::-1], None),
        (lambda log: log.assign(at=days(log) + "T10:00:01.00000000" + places(log).astype(str) + "Z")[::-1], None),
        (lambda log: log.assign(at=days(log), offset=places(log) * 9)[::-1], "offset"),
        (lambda log: log.assign(at=days(log), clock=(places(log) + 9).astype(str) + ":00:00")[::-1], "clock"),
        (lambda log: log.assign(at=days(log)), "rows"),
    ],
    ids=["microseconds", "nanoseconds", "iso nanoseconds", "column", "clock", "rows"],
)
def test_events_keep_the_order_that_is_given(views, change, order):
    folder = stored("log", change(views), order=order, holdout=0)
    assert sequences(folder) == views.groupby("Visit").sku.agg(list).to_dict()


def test_recommend_orders_new_sessions_as_training_did(bench, views):
    set_params(bench, {"next_item.list_length": 10})
    folder = stored("log", log := views.assign(at=days(views), offset=places(views)), order="offset")
    run_steps("log")
    submitted = read("submissions/log/final.csv")
    assert recommend_frame(folder / "test_final_sessions.csv", "log").astype(str).equals(submitted)
    new = log[log.Visit.isin(submitted.session_id) & (log.offset < 2)][::-1]
    assert recommend_frame(new, "log").astype(str).equals(submitted)
    assert not recommend_frame(new.assign(offset=-new.offset), "log").astype(str).equals(submitted)


def test_coarse_times_need_an_order_and_keep_their_repeats(views, capsys):
    coarse = views.assign(at=days(views))
    with pytest.raises(InputError, match="--order COLUMN or --order rows"):
        stored("refused", coarse)
    with pytest.raises(InputError, match="ids say nothing of order"):
        stored("by-id", coarse, order="SKU")
    with pytest.raises(InputError, match="every row stands twice"):
        stored("twice", pd.concat([coarse, coarse]), order="rows")
    again = stored("again", pd.concat([coarse, coarse.head(1)]), order="rows", holdout=0)
    assert sequences(again)["v0"] == [*views.sku[:3], views.sku[0]]
    stored("sorted", coarse.sort_values("sku"), order="rows")
    assert capsys.readouterr().out.count("the ids will decide the answers") == 1


def test_duplicates_and_placeholders_are_left_out_and_counted(views, capsys):
    junk = [views, views.head(30).assign(sku="(not set)"), views.head(7).assign(Visit=["NA", ""] * 3 + ["guest"])]
    assert digests(stored("untidy", pd.concat([views, *junk]), missing=["Guest"])) | {"log.json": 0} == digests(
        stored("clean", views)
    ) | {"log.json": 0}
    said = capsys.readouterr().out
    assert all(part in said for part in ("1,200 duplicate", "30 rows that name no item", "7 rows that name no session"))


def test_the_rest_of_an_order_is_hidden_and_targets_match_in_any_case(views):
    order = views.assign(sku="9" + views.sku, at=views.groupby("Visit")["at"].transform("max") + 1)
    log = pd.concat([views.assign(kind="view"), order.assign(kind=np.where(order.index < 600, "Buy", "buy"))])
    folder = stored("orders", log, event="kind", target="buy", holdout=0)
    assert len(read(folder / "train_purchases.csv")) == 400
    assert not read(folder / "train_sessions.csv").item_id.str.startswith("9").any()


def test_different_ids_never_merge(views):
    ids = ["8", "8,000", "8.000", "08", "8.10", "8.1"]
    folder = stored("log", views.assign(sku=[*ids, *views.sku[6:]]), holdout=0)
    assert sequences(folder)["v0"] + sequences(folder)["v1"] == ids
    with pytest.raises(InputError, match=r"'8' and '8\.0' may be one id or two"):
        stored("both", views.assign(sku=["8", "8.0", *views.sku[2:]]))


def test_a_stray_future_row_is_left_out(views, capsys):
    stray = pd.DataFrame({"Visit": ["late"], "sku": ["0001"], "at": [4_070_908_800]})
    folder = stored("log", pd.concat([views, stray]), holdout=0)
    assert len(load(folder, Settings(history_days=120), 10).history(TEST).sessions) == 400
    assert "left out 1 rows dated 2099-01-01" in capsys.readouterr().out


def test_visitors_that_span_weeks_teach_nothing_from_after_a_cut(views):
    times = np.sort(np.random.default_rng(0).integers(60 * 86_400, size=(400, 3))).ravel() + 1_700_000_000
    folder = stored("log", views.assign(at=times))
    answered = min(read(path).date.min() for path in folder.glob("test_*_purchases.csv"))
    assert max(read(path).date.max() for path in folder.glob("train_*")) <= answered
    prepared = load(folder, Settings(), 10)
    log, stop = prepared.log.sessions, len(prepared.history("window1").sessions)
    assert log.take(slice(stop)).times.max() <= log.times[log.ends[stop:]].min()


@pytest.mark.parametrize(
    ("count", "wanted", "repeats"), [(1, None, False), (9, None, True), (1, True, True), (9, False, False)]
)
def test_repeats_go_by_their_share_unless_set(views, capsys, count, wanted, repeats):
    again = views.groupby("Visit").head(1).head(count).assign(at=lambda rows: rows["at"] + 100)
    folder = stored("log", pd.concat([views, again]), repeats=wanted, holdout=0)
    assert load(folder, Settings(), 10).log.catalogue.repeats == repeats
    assert wanted is not None or f"{count / 400:.2%} of the training answers" in capsys.readouterr().out


def as_parts(log):
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    Path("parts/README.txt").write_text("An export.")
    for number, rows in enumerate(np.array_split(np.arange(len(log)), 11)):
        log.iloc[rows, :: (-1) ** number].to_csv(f"parts/part-{number}.csv{'.gz' * (number % 2)}", index=False)
    return "parts"


def nested(log):
    lines = (
        {
            "Visit": visit,
            "tests": [{"arm": 1}],
            "events": [{"at": at, "item": {"sku": sku}} for _, sku, at in rows.values],
        }
        for visit, rows in log.groupby("Visit", sort=False)
    )
    Path("log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return "log.jsonl"


def partitioned(log):
    log.to_parquet("table", partition_cols=["Visit"])
    return "table"


def under_a_folder_named_like_a_column(log):
    Path("at=2024-01-01").mkdir()
    log.to_parquet("at=2024-01-01/log.parquet")
    return "at=2024-01-01/log.parquet"


def test_every_packing_gives_the_same_data_set(views):
    log = views.head(90).assign(Visit=lambda rows: "é€" + rows.Visit, at=1_700_000_001)
    log = log.assign(at=log["at"] + log.index // 3)
    expected = digests(stored("clean", log, order="rows"))
    log.to_csv("log.zip", index=False)
    log.to_json("flat.ndjson.gz", orient="records", lines=True)
    log.groupby("Visit", sort=False).agg(list).reset_index().to_parquet("lists.parquet")
    log.to_csv("windows.csv", index=False, encoding="cp1252")
    Path("wide.csv.bz2").write_bytes(bz2.compress(log.to_csv(index=False).encode("utf-16")))
    sources = dict.fromkeys(
        ["log.zip", "flat.ndjson.gz", "lists.parquet", as_parts(log), nested(log), partitioned(log)]
    )
    sources |= dict.fromkeys([shutil.make_archive("parts", "gztar", "parts"), under_a_folder_named_like_a_column(log)])
    for number, (source, encoding) in enumerate(
        (sources | {"windows.csv": "cp1252", "wide.csv.bz2": "utf-16"}).items()
    ):
        assert digests(converted(f"{number}", source, order="rows", encoding=encoding, **LAST)) == expected, source
    with pytest.raises(InputError, match="--encoding"):
        converted("undeclared", "windows.csv", **LAST)


def test_without_a_header_columns_go_by_number(views):
    views.to_csv("log.dat", index=False, header=False)
    with pytest.raises(InputError, match=r"has no header row.*by number"):
        converted("named", "log.dat", **LAST)
    pd.DataFrame({"product": views.sku.unique(), "colour": "red"}).to_csv("items.csv", index=False)
    (folder := Path("data/numbered")).mkdir()
    convert(LogOptions(Path("log.dat"), session="1", item="2", time="3", items=Path("items.csv"), holdout=0), folder)
    assert sequences(folder) == views.groupby("Visit").sku.agg(list).to_dict()
    assert set(read(folder / "item_features.csv").item_id) == set(views.sku)


@pytest.mark.parametrize("kept", ["2023-11-16", "2023-11-16 07:2", "2023-11-16 07:28:3"])
def test_a_log_that_ends_within_a_time_is_refused(views, kept):
    text = views.assign(at=pd.to_datetime(views["at"], unit="s")).to_csv(index=False)
    Path("log.csv").write_text(text[: text.rindex(",") + 1] + kept)
    with pytest.raises(InputError, match=r"row 1201, column at: .*cut short"):
        converted("cut", "log.csv", **LAST)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda number: f"{number:.4e}",
        lambda number: f"{number:.2f}".replace(".", ","),
        lambda number: f"${number:,.2f}",
        lambda number: f"{number:_.2f} €".replace(".", ",").replace("_", "."),
    ],
)
def test_attributes_are_numbers_however_written(views, spelling):
    prices = np.arange(1, 201) * 13.7
    items = pd.DataFrame({"sku": [f"{n:04}" for n in range(200)], "price": prices, "text": 'Soft,\n"warm"'})
    items.assign(price=[*prices[:-1], None]).to_csv("plain.csv", index=False)
    items.assign(price=[*map(spelling, prices[:-1]), "-"]).to_csv("spelled.csv", index=False)
    plain, spelled = (
        read(stored(f"log-{name}", views, items=Path(f"{name}.csv")) / "item_features.csv")
        for name in ("plain", "spelled")
    )
    assert read("data/log-spelled/item_numbers.csv").value.astype(float).tolist() == pytest.approx(
        prices[:-1], rel=1e-4
    )
    assert spelled.equals(plain) and plain.feature_value_id.nunique() == 21


def test_a_comma_that_sorts_two_ways_names_its_column(views):
    pd.DataFrame({"sku": ["0001", "0002"], "weight": ["999", "1,250"]}).to_csv("items.csv", index=False)
    with pytest.raises(InputError, match="column weight: '1,250' may have a decimal or a thousands comma"):
        stored("log", views, items=Path("items.csv"))


def test_attributes_of_other_ids_are_refused_or_counted(views, capsys):
    for name, ids in (("none", ["1", "2"]), ("some", ["0001", "2"])):
        pd.DataFrame({"sku": ids, "colour": "red"}).to_csv("items.csv", index=False)
        stored(name, views, items=Path("items.csv"))
    with pytest.raises(InputError, match=r"none of the 2 items with attributes .* like '1', and its own like '0000'"):
        load(Path("data/none"), Settings(), 10, new=True)
    load(Path("data/some"), Settings(), 10, new=True)
    assert "1 of the 2 items with attributes are not in the training log" in capsys.readouterr().out


def test_ids_that_match_nothing_are_never_silent_or_listed(bench, views, capsys):
    stored("log", views, repeats=True)
    for block, message in (
        ([19, "0020"], "the number 19 does not match the id '0019'"),
        (["x"], "'x' matches no item"),
    ):
        set_params(bench, {"next_item.list_length": 10, "next_item.candidates.block": block})
        with pytest.raises(InputError, match=message):
            make_slates("log")
    set_params(bench, {"next_item.candidates.block": ["0019", "x"]})
    run_steps("log")
    found = recommend_frame(pd.DataFrame({"Visit": ["a", "b"], "sku": ["12", "0018"], "at": 1_800_000_001}), "log")
    assert len(found) == 20 and not {"12", "0019"} & set(found.item_id)
    said = capsys.readouterr().out
    assert "1 of 2 ids match no item" in said and "1 of 2 views are of items that the models do not know" in said
    events = Dataset(Folders.of("log")).events
    assert list(events.item_id[events.session_id == "v7"]) == list(views.sku[views.Visit == "v7"])


def test_a_format_1_data_set_opens_whole_unless_its_views_hold_the_answers(views):
    folder = stored("log", views, holdout=0)
    (folder / "log.json").write_text(
        '{"format": 1, "headers": {"session_id": "Visit", "item_id": "sku", "date": "at"}}'
    )
    assert sequences(folder) == views.groupby("Visit").sku.agg(list).to_dict()
    pd.concat(map(read, folder.glob("train_*"))).to_csv(folder / "train_sessions.csv", index=False)
    with pytest.raises(InputError, match="gives them away"):
        sequences(folder)

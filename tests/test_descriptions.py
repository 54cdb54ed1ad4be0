"""`competition.yaml` and its files: what is refused, what makes no difference, and the draft for unknown files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import digests, prepared_from, read, rewrite, run_steps, set_params, shortlist
from shops import CASES, USER_PARTS, describe, shop_events, taken_in, write_shop
from test_reading import FORMS, cut_short

from stages import competitions
from stages.competitions.shared.description import Description
from stages.core.errors import InputError

EVENTS = {"file": "train.csv", "item": "sku"} | CASES["period"].events


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("raw") / "shop", CASES["period"], shop_events(150))


@pytest.fixture
def shop(bench, clean):
    set_params(bench, USER_PARTS)
    return shutil.copytree(clean, Path("shop"))


def everything_read(folder):
    prepared, competition = prepared_from(folder), competitions.of_folder(folder)
    catalogue, test = prepared.log.catalogue, prepared.windows["test"].queries
    arrays = prepared.log.sessions.arrays() | catalogue.numbers | catalogue.users.numbers | catalogue.users.categories
    labels = [own.table() for own in competitions.labels(competition).values()]
    found = {name: own.tobytes() for name, own in arrays.items() if name != "now"}
    return found, labels, sorted(test.ids.to_pylist()), catalogue.ids, competition.rules.submission.spaced


def refusal(source):
    with pytest.raises(InputError) as raised:
        shortlist("use", source)
    assert "\n" not in str(raised.value) and list(Path("data").iterdir()) == []
    return str(raised.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": ["map@5"]}, "competition.yaml: unknown key 'metric'; did you mean 'metrics'?"),
        ({"metrics": ["ndgc@5"]}, "metrics.0: unknown metric 'ndgc@5'; did you mean 'ndcg'?"),
        ({"metrics": ["map"]}, "'map' needs a K"),
        ({"metrics": ["map@0"]}, "write it like map@10"),
        ({"metrics": ["auc"]}, "'auc' needs lists that were shown"),
        ({"metrics": ["map@500"]}, "only 120 items can be recommended"),
        ({"task": None}, "task: Field required"),
        ({"task": {"query": "user", "answer": "periode"}}, "did you mean 'period'?"),
        ({"task": {"query": "user", "answer": "period"}}, "needs its length"),
        ({"task": {"query": "user", "answer": "period", "days": 90}}, "too little history"),
        ({"task": {"query": "session", "answer": "basket"}}, "goes with 'query: user'"),
        ({"task": {"query": "user", "answer": "basket", "event": "by"}}, "no event is 'by'; did you mean 'buy'?"),
        ({"events": EVENTS | {"time": None, "order": "rows"}}, "needs the `time` column"),
        ({"events": EVENTS | {"user": None}}, "needs the `user` column"),
        ({"events": EVENTS | {"item": "skus"}}, "no column 'skus'"),
        ({"events": EVENTS | {"keep": ["sku"]}}, "'sku' is named twice"),
        ({"events": EVENTS | {"order": "sku"}}, "ids say nothing of order"),
        ({"events": EVENTS | {"file": "trian.csv"}}, "events: no file 'trian.csv'; did you mean 'train.csv'?"),
        ({"events": EVENTS | {"file": "*n.csv"}}, "both `events` and `sample` take in sample_submission.csv"),
        ({"labels": "soluton.csv"}, "did you mean 'solution.csv'?"),
        ({"sample": None}, "labels: needs `sample` or `test_events`"),
        ({"learn_from_test": True}, "needs `test_events`"),
        ({"users": {"file": "users.csv", "numbers": ["town"]}}, "column town: 'north' is not a number"),
        ({"items": {"file": "items.csv", "categories": ["wieght"]}}, "did you mean 'weight'?"),
        ({"encoding": "klingon"}, "is no text encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_description_is_refused_in_one_line(shop, change, message):
    describe(shop, change)
    assert message in refusal(shop)


def changed(change):
    return lambda path: rewrite(path, change)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("competition.yaml", lambda path: path.write_text("title: [Shop\ntask: x"), "competition.yaml: while parsing"),
        ("competition.yaml", lambda path: path.write_text(""), "must hold lines of 'key: value'"),
        ("train.csv", cut_short, "cut short"),
        ("train.csv", changed(lambda rows: rows.head(0)), "has no events"),
        ("sample_submission.csv", changed(lambda rows: pd.concat([rows, rows.head(1)])), "stands more than once"),
        ("sample_submission.csv", changed(lambda rows: rows.assign(score=1)), "none is called 'rank'"),
        ("sample_submission.csv", changed(lambda rows: rows.head(5)), "is no test query"),
        ("sample_submission.csv", changed(lambda rows: rows.assign(prediction="[1, 2]")), "separated by spaces alone"),
        ("solution.csv", changed(lambda rows: rows.assign(Usage="Secret")), "'Secret' is none of Public"),
        ("solution.csv", changed(lambda rows: rows.assign(prediction="7 8")), "write the ids alike"),
        ("users.csv", changed(lambda rows: rows.assign(shopper=rows.shopper.str[1:])), "write the ids alike"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_in_one_line(shop, name, damage, message):
    damage(shop / name)
    assert message in refusal(shop)


def test_every_file_saved_another_way_reads_the_same(shop, clean):
    expected = everything_read(clean)
    for name, form in FORMS.items():
        for path in clean.glob("*.csv"):
            (shop / path.name).write_text(form(read(path)), newline="")
        assert everything_read(shop) == expected, name


def test_archives_parts_other_folders_and_encodings_give_the_same_data(shop, clean):
    expected, events = everything_read(clean), read(shop / "train.csv")
    assert digests(taken_in(shutil.make_archive("download", "zip", ".", "shop"), "zipped")) == digests(clean)
    (parts := Path("elsewhere")).mkdir()
    events[:1000].to_csv(parts / "part-1.csv.gz", index=False, encoding="utf-16")
    events[1000:].to_parquet(parts / "part-2.parquet")
    for path in shop.glob("*.csv"):
        path.write_text(path.read_text(), "utf-16")
    for number, name in enumerate(["../elsewhere", "../elsewhere/part-*"]):
        describe(shop, {"events": EVENTS | {"file": name}})
        assert (
            everything_read(taken_in(shutil.copy(shop / "competition.yaml", shop / "mine.yaml"), f"{number}", "utf-16"))
            == expected
        )
    with pytest.raises(InputError, match="outside its archive"):
        taken_in(shutil.make_archive("reaching", "zip", shop), "reaching")


def test_kept_values_however_written_and_a_remark_in_the_labels(shop, clean, capsys):
    def respell(rows):
        return rows.assign(
            price="€" + rows.price.str.replace(".", ","),
            channel=rows.channel.where(rows.index % 2 > 0, rows.channel.str.upper()),
        )

    rewrite(shop / "train.csv", respell)
    rewrite(shop / "solution.csv", lambda rows: rows.assign(remark="checked"))
    assert everything_read(shop) == everything_read(clean)
    rewrite(shop / "train.csv", lambda rows: rows.assign(price=["inf", *rows.price[1:]]))
    assert np.isnan(prepared_from(shop).log.sessions.columns["kept_price"]).sum() == 1
    assert "without 1 other values such as 'inf'" in capsys.readouterr().out


def test_columns_can_be_declared_numbers_or_categories(shop):
    describe(shop, {"items": {"file": "items.csv", "numbers": ["colour_code"], "categories": ["Weight"]}})
    catalogue = prepared_from(shop).log.catalogue
    assert list(catalogue.numbers) == ["colour_code"] and catalogue.attributes.shape[1] == 37 + 7


def test_the_sample_gives_the_layout_and_the_spelling_of_ids(shop):
    """Its ids are written as decimals, and its columns stand in another order."""
    for name in ("train.csv", "users.csv", "solution.csv", "sample_submission.csv"):
        rewrite(
            shop / name, lambda rows: rows[rows.shopper != "newcomer"].assign(shopper=lambda own: own.shopper.str[1:])
        )
    sample = read(shop / "sample_submission.csv").merge(pd.DataFrame({"Rank": [1, 2]}), "cross")
    sample = sample.assign(Who=sample.shopper + ".0", Item=sample.Rank)[["Who", "Rank", "Item"]]
    sample.to_csv(shop / "sample_submission.csv", index=False)
    rewrite(
        shop / "solution.csv",
        lambda rows: rows.assign(sku=rows.prediction.str.split()).explode("sku")[["shopper", "sku"]],
    )
    metrics, submitted = run_steps(taken_in(shop, "rows").name), read("submissions/rows/submission.csv")
    assert list(submitted) == list(sample) and list(submitted.Who[::10]) == list(sample.Who[::2])
    assert metrics["final"]["recall@10"] > 0.4 and "leaderboard" not in metrics


def test_an_id_with_a_space_never_enters_a_spaced_list_and_check_judges_any_file(shop, capsys):
    rewrite(shop / "train.csv", lambda rows: rows.assign(sku=rows.sku.where(rows.index % 5 > 0, "gift card")))
    run_steps(taken_in(shop, "shop").name)
    valid = read("submissions/shop/submission.csv")
    assert not valid.prediction.str.contains("gift").any()
    for damage, message in (
        (lambda rows: rows[1:], "is missing"),
        (lambda rows: rows.assign(prediction=["", *rows.prediction[1:]]), "is missing"),
        (lambda rows: pd.concat([rows, rows.head(1)]), "stands more than once"),
        (lambda rows: rows.assign(prediction="0001 0001"), "lists item 0001 more than once"),
        (lambda rows: rows.assign(prediction=rows.prediction + " x"), "has 11 items; each may have 10"),
        (lambda rows: rows.assign(prediction="1 2"), "lists item 1, which the data set lacks"),
        (lambda rows: rows.assign(shopper=["nobody", *rows.shopper[1:]]), "user nobody is not in the test set"),
    ):
        damage(valid).to_csv("theirs.csv", index=False)
        with pytest.raises(InputError, match=message):
            shortlist("check", "theirs.csv", "--data", shop)
    read(shop / "solution.csv")[1:].to_csv("theirs.csv", index=False)
    shortlist("score", "theirs.csv", "--data", shop)
    said = capsys.readouterr().out
    assert "leaderboard: recall@10 1.00000, MAP@5 1.00000" in said and "1 of them missing" in said


@pytest.mark.parametrize("name", ["period", "next"])
def test_unknown_files_get_a_draft_that_works(bench, name, capsys):
    folder = write_shop("download", CASES[name], shop_events(150))
    (folder / "competition.yaml").unlink()
    for path in folder.iterdir():
        rewrite(path, lambda rows: rows.rename(columns={"shopper": "customer_id"}))
    assert "Save the draft above" in refusal(folder)
    (folder / "competition.yaml").write_text(capsys.readouterr().out)
    drafted = Description.read(folder / "competition.yaml")
    assert (drafted.task.answer, drafted.events.item, drafted.events.time, drafted.labels) == (
        name,
        "sku",
        "at",
        "solution.csv",
    )
    assert (drafted.items.file, drafted.users.file, bool(drafted.test_events)) == (
        "items.csv",
        "users.csv",
        name == "next",
    )
    assert len(prepared_from(folder).windows["test"].queries) == len(read(folder / "sample_submission.csv"))

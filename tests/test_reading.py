"""Files as people have them give the clean file's data, or a message that names the cause."""

import csv
import gzip
import io
import shutil
import tarfile
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import KIT, digests, place, prepared_from, read, rewrite

from stages import competitions
from stages.core.errors import InputError
from stages.intake.official import unpack
from stages.intake.sources import take_in
from stages.read.database import connect
from stages.read.tables import load

LONG = "a,b\n" + "1,2\n" * 30_000
TIMED = KIT.parent / "shared" / "data" / "dressipi-200-timed"


def with_decimal_ids(rows):
    return rows.assign(
        **{
            name: rows[name].str.replace(r"^(\d+)$", r"\1.0", regex=True)
            for name in rows
            if name.endswith(("_id", "step", "reference"))
        }
    )


def with_empty_rows(rows):
    head, first, rest = rows.to_csv(index=False).split("\n", 2)
    return f"{head}\n\n{first}\n{',' * (rows.shape[1] - 1)}\n{rest}\n\n"


FORMS = {
    "semicolons": lambda rows: rows.to_csv(index=False, sep=";"),
    "tabs": lambda rows: rows.to_csv(index=False, sep="\t"),
    "bom and crlf": lambda rows: "\ufeff" + rows.to_csv(index=False, lineterminator="\r\n"),
    "mixed line ends": lambda rows: rows.to_csv(index=False).replace("\n", "\r\n", 3),
    "no-break spaces": lambda rows: rows.to_csv(index=False).replace(" ", "\xa0"),
    "quoted": lambda rows: rows.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "reversed capital columns": lambda rows: rows.iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False),
    "index column": lambda rows: rows.to_csv(),
    "empty rows": with_empty_rows,
    "title": lambda rows: "Exported data\n\n" + rows.to_csv(index=False),
    "padded title": lambda rows: "Exported data" + "," * (rows.shape[1] - 1) + "\n" + rows.to_csv(index=False),
    "decimal ids": lambda rows: with_decimal_ids(rows).to_csv(index=False),
    "trailing separators": lambda rows: rows.to_csv(index=False).replace("\n", ",\n").replace(",\n", "\n", 1),
    "shuffled": lambda rows: rows.sample(frac=1, random_state=0).to_csv(index=False),
}


def everything_read(folder):
    """All that the pipeline takes from a data set, its labels included."""
    competition = competitions.of_folder(folder)
    found = [own.table() for own in competitions.labels(competition).values()]
    if competition.rules.task.section == "shown_list":
        prepared = prepared_from(folder)
        return [*found, prepared.events, prepared.properties.bits.tobytes()]
    prepared = prepared_from(folder)
    log, queries = prepared.log, [window.queries for window in prepared.windows.values()]
    arrays = [log.listed, log.catalogue.attributes.indices]
    arrays += [part for own in (log, *queries) for part in (own.sessions.items, own.sessions.times)]
    return [
        *found,
        log.catalogue.ids,
        *(own.answers.table() for own in queries),
        queries[-1].ids,
        *(own.tobytes() for own in arrays),
    ]


read_once = cache(everything_read)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("data", ["fashion", "hotels"])
def test_every_file_saved_another_way_reads_the_same(bench, request, data, form):
    clean = request.getfixturevalue(data)
    for path in place(clean, "saved").glob("*.csv"):
        path.write_text(FORMS[form](read(path)), newline="")
    assert everything_read(Path("data/saved")) == read_once(clean)


@pytest.mark.parametrize("data", ["fashion", "hotels"])
def test_logs_exported_twice_read_as_once(bench, request, data):
    clean = request.getfixturevalue(data)
    for path in place(clean, "twice").glob("t*.csv"):
        rewrite(path, lambda rows: pd.concat([rows, rows]))
    assert everything_read(Path("data/twice")) == read_once(clean)


def column(tmp_path, kind, *values):
    pd.DataFrame({"value": values, "other": 1}).to_csv(path := tmp_path / "it's [a] *.csv", index=False)
    with connect() as database:
        load(database, "rows", path, {"value": kind})
        return [value for (value,) in database.execute("SELECT value FROM rows ORDER BY row").fetchall()]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%y %H:%M:%S",
        "%d %b %Y %H:%M:%S",
    ],
)
def test_date_spellings(tmp_path, spelling):
    moments = pd.to_datetime(["2021-05-03 14:15:07", "2021-05-24 01:02:03"])
    assert column(tmp_path, "time", *moments.strftime(spelling)) == [1620051307000, 1621818123000]


def test_zones_fractions_and_unix_units(tmp_path):
    same = (
        "2021-05-03 16:15:07.5+02:00",
        "2021-05-03 14:15:07.50",
        "1620051307.5",
        "1620051307500",
        "1620051307500000000",
    )
    assert column(tmp_path, "time", *same) == [1620051307500] * 5


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (
            "time",
            ["03/05/2021 10:00:00", "04/05/2021 10:00:00"],
            "column value: '03/05/2021 10:00:00' could be day or month first",
        ),
        (
            "time",
            ["24/05/2021 10:00:00", "25/05/2021 10:00:00", "05/26/2021 10:00:00"],
            "row 4, column value: .* is not a time",
        ),
        ("time", ["1620051307", "15:07.3"], "row 3, column value: '15:07.3' is not a time"),
        ("time", ["44319.59"], "is not a time"),
        ("time", ["1.62005E+12"], "is not a time"),
        ("id", ["7", "1.23457E+12"], "row 3, column value: .*a spreadsheet may have cut its digits"),
        ("whole", ["1.5"], "is not a whole number"),
        ("id", ["7", ""], "row 3, column value: is empty"),
        ("text", ["x" * 3_000_000], "lines under 2,000,000 bytes"),
    ],
)
def test_ambiguous_or_lost_values_are_refused(tmp_path, kind, values, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, kind, *values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,4,5\n", "row 3: has more values"),
        (LONG + "3,4,5\n6,7\n", "row 30002: has more values"),
        (LONG + "3,4,,,5\n6,7\n", "row 30002: has more values"),
        (LONG + "8,\n3,4,\n6,7\n", "row 30003: has more values"),
        (LONG + '3,"4\n5,6\n', "row 30002: .*close its quote"),
        (LONG + '3,"4\n5,6\n7,"8 inches\n9,9\n', "row 30002: .*close its quote"),
        (LONG + "3", "row 30002: .*cut short"),
    ],
    ids=["separator", "late separator", "late separators", "before a blank", "quote", "two quotes", "cut"],
)
def test_a_stray_separator_or_quote_loses_no_row(tmp_path, text, message):
    (path := tmp_path / "file.csv").write_text(text)
    with connect() as database, pytest.raises(InputError, match=message):
        load(database, "rows", path, {"a": "id"})


def test_text_stays_text_and_rows_left_out_are_counted(tmp_path, capsys):
    values = ["007", "') OR 1=1 --", "#1", "NULL", 'a,"b"', "1e5", "{}"]
    assert column(tmp_path, "id", *values) == values
    (path := tmp_path / "file.csv").write_text("Title\na,b\n1,2\n,\n3,4\n")
    with connect() as database:
        load(database, "rows", path, {"a": "id"})
    assert "file.csv: left out 2 rows that are empty or stand above the header" in capsys.readouterr().out


def cut_short(path):
    text = path.read_text()
    path.write_text(text[: text.index("\n", len(text) // 2) + 9])


def changed(change):
    return lambda path: rewrite(path, change)


def to_the_minute(rows):
    return rows.assign(date=rows.date.str[:16])


@pytest.mark.parametrize(
    ("data", "name", "damage", "message"),
    [
        ("fashion", "candidate_items.csv", Path.unlink, "candidate_items.csv is missing"),
        ("fashion", "train_sessions.csv", lambda path: path.write_text(""), "train_sessions.csv: the file is empty"),
        (
            "fashion",
            "train_sessions.csv",
            changed(lambda rows: rows.rename(columns={"item_id": "item"})),
            "no column 'item_id'.*did you mean 'item'",
        ),
        ("fashion", "train_sessions.csv", lambda path: path.write_text(path.read_text(), "utf-16"), "UTF-8"),
        ("fashion", "train_sessions.csv", cut_short, r"train_sessions.csv, row \d+.*cut short"),
        ("fashion", "train_sessions.csv", changed(to_the_minute), "times have no seconds"),
        ("fashion", "train_sessions.csv", changed(lambda rows: rows.iloc[[0] * 100_001]), "over the limit of 100,000"),
        ("fashion", "train_purchases.csv", changed(lambda rows: rows.iloc[1:]), "has no purchase"),
        (
            "fashion",
            "train_purchases.csv",
            changed(lambda rows: pd.concat([rows, rows.head(1).assign(item_id="1")])),
            "more than one purchase",
        ),
        (
            "fashion",
            "test_final_purchases.csv",
            changed(lambda rows: rows.assign(session_id="9" + rows.session_id)),
            "is not in test_final_sessions.csv",
        ),
        ("hotels", "train.csv", cut_short, r"train.csv, row \d+.*cut short"),
        (
            "hotels",
            "train.csv",
            changed(lambda rows: rows.assign(prices=rows.prices.str.replace(r"\|\d+$", "", regex=True))),
            "column prices: there must be one number",
        ),
        (
            "hotels",
            "train.csv",
            changed(lambda rows: rows.assign(impressions="|".join(["1"] * 201))),
            "over the limit of 200",
        ),
        ("hotels", "train.csv", changed(lambda rows: rows.assign(impressions="01|1", prices="9|9")), "start with 0"),
        ("hotels", "train.csv", changed(lambda rows: rows.head(200)), "too little history"),
        (
            "hotels",
            "test.csv",
            changed(lambda rows: rows.assign(timestamp=rows.timestamp.astype(int) - 10**6)),
            "has no answer for the clickout",
        ),
        ("hotels", "test.csv", changed(lambda rows: rows.assign(reference="1")), "nothing to predict"),
        (
            "hotels",
            "validation.csv",
            changed(lambda rows: rows.assign(user_id="x" + rows.user_id)),
            "is not in test.csv",
        ),
    ],
)
def test_wrong_data_is_refused_in_one_line(bench, request, data, name, damage, message):
    folder = place(request.getfixturevalue(data), "wrong")
    damage(folder / name)
    with pytest.raises(InputError, match=message) as refusal:
        everything_read(folder)
    assert "\n" not in str(refusal.value)


def test_a_test_period_before_training_is_refused(bench, fashion):
    for path in place(fashion, "early").glob("test_*_sessions.csv"):
        rewrite(path, lambda rows: rows.assign(date=rows.date.str.replace("2021", "2019")))
    with pytest.raises(InputError, match=r"test period \(around 2019.*precedes"):
        everything_read(Path("data/early"))


def test_purchases_need_no_date(bench, fashion):
    rewrite(place(fashion, "undated") / "train_purchases.csv", lambda rows: rows.drop(columns="date"))
    undated, dated = (
        prepared.log.sessions.take(np.argsort(prepared.log.ids))
        for prepared in map(prepared_from, (Path("data/undated"), fashion))
    )
    assert np.array_equal(undated.items, dated.items)


@pytest.mark.parametrize("packing", ["zip", "gztar", "folder"])
def test_an_archive_as_downloaded(tmp_path, fashion, packing):
    nested = shutil.copytree(fashion, tmp_path / "download" / "dressipi" / "v1")
    (nested / "Train_Sessions.csv.gz").write_bytes(gzip.compress((nested / "train_sessions.csv").read_bytes()))
    (nested / "train_sessions.csv").rename(nested / "._train_sessions.csv")
    source = (
        tmp_path / "download"
        if packing == "folder"
        else shutil.make_archive(tmp_path / "archive", packing, tmp_path / "download")
    )
    (target := tmp_path / "target").mkdir()
    take_in(Path(source), target, None)
    assert digests(target) == digests(fashion)


def test_an_archive_writes_nothing_outside_its_folder(tmp_path, hotels):
    with tarfile.open(archive := tmp_path / "archive.tar", "w") as tar:
        for path, name in zip(sorted(hotels.glob("t*.csv")), ("../../test.csv", f"{tmp_path}/train.csv"), strict=True):
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            tar.addfile(member, io.BytesIO(path.read_bytes()))
        link = tarfile.TarInfo("item_metadata.csv")
        link.type, link.linkname = tarfile.SYMTYPE, str(hotels / "item_metadata.csv")
        tar.addfile(link)
    (target := tmp_path / "a" / "b").mkdir(parents=True)
    with pytest.raises(InputError, match=r"item_metadata\.csv is missing"):
        take_in(archive, target, None)
    unpack(archive, target)
    assert set(digests(tmp_path)) == {"archive.tar", "a/b/test.csv", "a/b/train.csv"}


def test_bombs_doubles_and_cut_archives_are_refused(tmp_path, fashion):
    with zipfile.ZipFile(bomb := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.csv", b"0" * 60_000_000)
    with zipfile.ZipFile(double := tmp_path / "double.zip", "w") as archive:
        archive.writestr("v1/train.csv", "a")
        archive.writestr("v2/train.csv", "b")
    cut = Path(shutil.make_archive(tmp_path / "cut", "gztar", fashion))
    cut.write_bytes(cut.read_bytes()[:50_000])
    for source, message in ((bomb, "unpacks to more than"), (double, "holds both"), (cut, "download it again")):
        with pytest.raises(InputError, match=message):
            unpack(source, tmp_path)


@pytest.mark.skipif(not TIMED.exists(), reason="needs the real Dressipi sample")
def test_real_times_are_read_to_the_millisecond():
    with connect() as database:
        load(database, "views", TIMED / "train_sessions.csv", {"date": "time"})
        found = database.sql("SELECT date FROM views ORDER BY row").fetchnumpy()["date"]
    assert list(found) == list(
        pd.to_datetime(read(TIMED / "train_sessions.csv").date, format="ISO8601").dt.as_unit("ms").astype(int)
    )

"""What holds for any next-item competition: its order, its candidate list and its submissions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import place, prepared_from, read, rewrite, run_steps, set_params, shortlist, step

from stages import competitions
from stages.competitions.dressipi import Competition
from stages.core.errors import InputError
from stages.core.groups import Groups
from stages.prepare.next_item.history import TEST
from stages.prepare.next_item.likeness import looks_whole
from stages.prepare.next_item.log import Log
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import Sessions


def with_views(total, count):
    return np.diff(np.linspace(0, total, count + 1).astype(int))


@pytest.mark.parametrize(
    ("training", "test", "whole"),
    [
        (with_views(4_743_820, 1_000_000), with_views(229_354 + 226_138, 100_000), True),
        (np.append(with_views(160_000, 40_000), with_views(60_000, 10_000)), with_views(48_000, 10_000), True),
        (np.append(with_views(160_000, 40_000), with_views(48_000, 10_000)), with_views(48_000, 10_000), False),
    ],
    ids=["the official counts", "long only lately", "already cut"],
)
def test_training_sessions_are_cut_unless_they_already_are(training, test, whole):
    def sessions(sizes):
        return Sessions(Groups.of_sizes(sizes), *np.zeros((2, sizes.sum()), np.int32), 1)

    every = sessions(training + 1)
    log = Log(every, None, None, every.groups.from_end == 1, None, None, None)
    assert looks_whole(log, Queries(test, None, sessions(test), None)) == whole


def test_only_a_list_of_answers_is_mirrored(bench, fashion, monkeypatch):
    def mirrored(folder):
        prepared = prepared_from(folder)
        return not np.array_equal(*(prepared.history(window).allowed for window in ("window1", TEST)))

    assert mirrored(fashion)
    catalogue, padded = (place(fashion, name) / "candidate_items.csv" for name in ("catalogue", "padded"))
    rewrite(
        catalogue,
        lambda rows: pd.concat([rows, read(fashion / "train_purchases.csv").sort_values("date")[-500:]]).item_id,
    )
    rewrite(padded, lambda rows: pd.concat([rows, pd.DataFrame({"item_id": range(10**6, 10**6 + 20_000)})]))
    assert not mirrored(catalogue.parent) and not mirrored(padded.parent)
    monkeypatch.setattr(Competition, "RULES", Competition.RULES.model_copy(update={"candidates_are_answers": False}))
    assert not mirrored(fashion)


def test_no_id_orders_the_views_of_one_moment(bench, fashion):
    for path in place(fashion, "tied").glob("*_sessions.csv"):
        rewrite(path, lambda rows: rows.assign(date=rows.groupby("session_id").date.transform("min")))
    prepared = prepared_from(Path("data/tied"))
    for sessions in (prepared.windows[TEST].queries.sessions, prepared.log.sessions.where(~prepared.log.is_answer)):
        assert (np.diff(sessions.items) > 0)[sessions.groups.from_end[:-1] > 1].mean() == pytest.approx(0.5, abs=0.05)


def test_placeholders_are_no_items(bench, fashion):
    junk = read(fashion / "train_sessions.csv").drop_duplicates("session_id").assign(item_id="NA")
    rewrite(place(fashion, "junk") / "train_sessions.csv", lambda rows: pd.concat([rows, junk]))
    assert prepared_from(Path("data/junk")).log.catalogue.ids == prepared_from(fashion).log.catalogue.ids


def test_a_readers_own_tables_are_cleaned_too(bench, fashion, monkeypatch):
    def read_views_twice(self, database, read=Competition.read):
        read(self, database)
        database.execute("ALTER TABLE events RENAME TO once")
        database.execute("CREATE VIEW events AS SELECT once.* FROM once, range(2)")

    expected = prepared_from(fashion).log.sessions.items
    monkeypatch.setattr(Competition, "read", read_views_twice)
    assert np.array_equal(prepared_from(fashion).log.sessions.items, expected)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("TITLE = 'Old'", "needs a class Competition"),
        ("class Competition(BaseCompetition):\n    FILES = ('x',)", "lacks labels, read, read_expected, RULES"),
    ],
)
def test_a_competition_is_checked_when_it_loads(tmp_path, monkeypatch, code, message):
    (tmp_path / f"own{len(code)}.py").write_text(f"from stages.competitions import BaseCompetition\n{code}")
    monkeypatch.setattr(competitions, "__path__", [*competitions.__path__, str(tmp_path)])
    monkeypatch.setattr(competitions.plugins, "names", competitions.plugins.names.__wrapped__)
    with pytest.raises(InputError, match=message):
        competitions.known()


def test_a_readers_table_without_a_column_is_named(bench, fashion, monkeypatch):
    monkeypatch.setattr(
        Competition, "read", lambda self, database: database.execute("CREATE TABLE events (item_id TEXT)")
    )
    with pytest.raises(InputError, match="the table events without a column 'session_id'"):
        prepared_from(fashion)


def test_use_refuses_too_few_candidates(bench, fashion):
    rewrite(place(fashion, "source") / "candidate_items.csv", lambda rows: rows.head(60))
    with pytest.raises(InputError, match="lists need 100"):
        shortlist("use", "data/source", "--name", "few")


@pytest.mark.parametrize("name", ["candidate_items.csv", "test_final_purchases.csv"])
def test_use_refuses_a_file_whose_ids_match_nothing(bench, fashion, name):
    for path in place(fashion, "source").glob(name.replace("final", "*")):
        rewrite(path, lambda rows: rows.assign(item_id=rows.item_id.str.zfill(8)))
    with pytest.raises(InputError, match="write the ids alike"):
        shortlist("use", "data/source", "--name", "padded")


def test_settings_left_from_other_data_still_give_a_valid_submission(bench, fashion):
    set_params(bench, {"next_item.use.trees": ["one"], "next_item.prepare.sample": 0.8})
    expected = run_steps(place(fashion, "plain").name)
    set_params(bench, {"next_item.list_length": 20})
    assert run_steps(place(fashion, "short").name) == expected
    shortlist("check", "--data", "short")

    for path in Path("submissions/short").iterdir():
        path.unlink()
    rewrite(
        Path("data/short/test_final_sessions.csv"), lambda rows: pd.concat([rows, rows.head(1).assign(session_id=0)])
    )
    with pytest.raises(InputError, match=r"final\.csv: session 0 is missing"):
        step("submit", "short")
    assert list(Path("submissions/short").iterdir()) == []

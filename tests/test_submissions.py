"""`shortlist check` and `shortlist score` on anyone's submission."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import read, shortlist
from test_reading import FORMS

from stages.core.errors import InputError


@pytest.fixture(scope="module")
def ranked(fashion):
    """A valid final submission with every answer second."""
    candidates, viewed = (
        list(read(fashion / "candidate_items.csv").item_id),
        read(fashion / "test_final_sessions.csv").groupby("session_id").item_id.agg(set),
    )
    rows = []
    for session, answer, _ in read(fashion / "test_final_purchases.csv").to_numpy():
        others = [item for item in candidates if item != answer and item not in viewed[session]]
        rows += [(session, item, str(rank)) for rank, item in enumerate([others[0], answer, *others[1:99]], 1)]
    return pd.DataFrame(rows, columns=["session_id", "item_id", "rank"])


@pytest.fixture(scope="module")
def shown(hotels):
    targets = read(hotels / "test.csv").query("action_type == 'clickout item' and reference == ''")
    return (
        targets.iloc[:, :4]
        .assign(item_recommendations=targets.impressions.str.replace("|", " "))
        .reset_index(drop=True)
    )


def judge(command, rows, data, name="mine.csv"):
    Path(name).write_text(rows if isinstance(rows, str) else rows.to_csv(index=False), newline="")
    shortlist(command, name, "--data", data)


def with_cell(rows, column, value):
    return rows.assign(**{column: [value, *rows[column][1:]]})


@pytest.mark.parametrize("form", FORMS)
def test_a_submission_saved_another_way_is_valid_and_scores_the_same(bench, ranked, fashion, form, capsys):
    judge("check", FORMS[form](ranked), fashion)
    judge("score", FORMS[form](ranked), fashion)
    assert "final: MRR 0.50000, hit rate 1.00000, 300 sessions\n" in capsys.readouterr().out


def test_scoring_needs_only_the_labels_and_remarks_on_ids_that_match_none(bench, ranked, fashion, capsys):
    Path("labels").mkdir()
    shutil.copy(fashion / "test_final_purchases.csv", "labels")
    judge("score", ranked, "labels")
    assert "final: MRR 0.50000, hit rate 1.00000, 300 sessions\n" in capsys.readouterr().out
    judge("score", ranked.assign(item_id="0" + ranked.item_id), "labels")
    assert "check how the ids are written" in capsys.readouterr().out


def test_a_missing_session_scores_zero(bench, ranked, fashion, capsys):
    judge("score", ranked.head(100 * 150), fashion)
    assert "MRR 0.25000, hit rate 0.50000, 300 sessions, 150 of them missing" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows.iloc[100:], "is missing"),
        (lambda rows: rows.iloc[:-1], "has 99 items"),
        (lambda rows: pd.concat([rows, rows.head(100)]), "more than once"),
        (lambda rows: with_cell(rows, "session_id", "stranger"), "not in the final test set"),
        (lambda rows: with_cell(rows, "item_id", rows.item_id[1]), "more than once"),
        (lambda rows: with_cell(rows, "item_id", "0"), "not in candidate_items.csv"),
        (lambda rows: with_cell(rows, "rank", "2"), "ranks that do not run"),
        (lambda rows: rows.assign(rank=rows["rank"].astype(int) - 1), "ranks that do not run"),
        (lambda rows: with_cell(rows, "rank", "first"), "not a whole number"),
        (lambda rows: rows.drop(columns="rank"), "no column 'rank'"),
        (lambda rows: rows.head(0), "none of its sessions"),
    ],
)
def test_check_catches_a_broken_2022_submission(bench, ranked, fashion, damage, message):
    with pytest.raises(InputError, match=message):
        judge("check", damage(ranked), fashion)


def test_check_allows_a_viewed_item_and_catches_swapped_files(bench, ranked, fashion):
    views = read(fashion / "test_final_sessions.csv").merge(read(fashion / "candidate_items.csv")).iloc[0]
    rows = ranked.copy()
    rows.loc[(rows.session_id == views.session_id).idxmax(), "item_id"] = views.item_id
    judge("check", rows, fashion)
    with pytest.raises(InputError, match="swapped"):
        judge("check", ranked, fashion, "leaderboard.csv")


def test_the_shown_order_is_valid_and_scores_as_counted_by_hand(bench, shown, hotels, capsys):
    judge("check", shown, hotels)
    judge("score", shown.iloc[20:], hotels)
    labels = read(hotels / "confirmation.csv").merge(shown.reset_index())
    rewards = [
        1 / (row.impressions.split("|").index(row.reference) + 1) if row.index >= 20 else 0
        for row in labels.itertuples(index=False)
    ]
    assert f"final: MRR {sum(rewards) / len(rewards):.5f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rows: rows.iloc[1:], "is missing"),
        (lambda rows: pd.concat([rows, rows.head(1)]), "more than once"),
        (lambda rows: with_cell(rows, "step", "999"), "not in the test set"),
        (lambda rows: rows.assign(item_recommendations=rows.item_recommendations + " 1"), "was not shown"),
        (lambda rows: rows.assign(item_recommendations=rows.item_recommendations.str[:4]), "leaves out"),
        (lambda rows: with_cell(rows, "item_recommendations", ""), "is empty"),
    ],
)
def test_check_catches_a_broken_2019_submission(bench, shown, hotels, damage, message):
    with pytest.raises(InputError, match=message):
        judge("check", damage(shown), hotels)

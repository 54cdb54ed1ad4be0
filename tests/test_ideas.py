"""The pandas API, and features and retrievers that are functions of DataFrames."""

import re
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import KIT, environment, make_slates, place, read, run, run_steps, set_params
from nbclient import NotebookClient
from shops import CASES, SHELF, USER_PARTS, write_shop

import shortlist
from stages.commands.recommend import recommend_frame
from stages.core.errors import InputError
from stages.core.folders import Folders
from stages.core.settings import read_params
from stages.fingerprint.schema import check_params
from stages.frames.dataset import Dataset

POPULAR = '''
def features(past, candidates):
    """The item's share of all earlier events."""
    return candidates.join(past.item_id.value_counts(normalize=True).rename("share"), on="item_id")
'''
FOLLOWS = '''
def retrieve(past, visible):
    """Items that came right after the query's last one."""
    pairs = past.assign(following=past.groupby(past.columns[0]).item_id.shift(-1))
    pairs = pairs.groupby(["item_id", "following"]).size()
    rows = visible[visible.from_end == 1].merge(pairs.rename("score").reset_index(), on="item_id")
    return rows.groupby(["query_id", "following"]).score.sum().rename_axis(["query_id", "item_id"])
'''
OWN = '''
import numpy as np

POWER = 1
data = 1 / 0

def features(visible, candidates, weight):
    """Unused.

    own: The query's events on the item, weighed.
    """
    own = visible.groupby(["query_id", "item_id"]).size().mul(weight).pow(POWER).rename("own").reset_index()
    return candidates.merge(own).sample(frac=1).assign(endless=np.inf)
'''
WEAK = {
    "next_item.use.retrievers": ["popularity"],
    "next_item.candidates.propose": {"popularity": 40},
    "next_item.use.features": ["retrievers"],
    "next_item.use.trees": ["one"],
}


def write_ideas(**ideas):
    Path("ideas").mkdir(exist_ok=True)
    for name, code in ideas.items():
        Path("ideas", f"{name}.py").write_text(code)


def write_notebook(name, code):
    Path("ideas").mkdir(exist_ok=True)
    cells = [nbformat.v4.new_code_cell(own) for own in ("%matplotlib inline\n!exit 1", code, "data.probe(features)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), f"ideas/{name}.ipynb")


def opened(name):
    return Dataset(Folders.of(name))


def test_the_tables_have_the_real_ids_and_values(finished):
    data, raw = shortlist.open(workspace=finished), finished / "data/demo"
    log = pd.concat(
        read(raw / f"train_{kind}.csv").assign(bought=kind == "purchases") for kind in ("sessions", "purchases")
    )
    log = log.assign(time=pd.to_datetime(log.pop("date"), format="ISO8601").astype("datetime64[ms]"))[
        data.events.columns
    ]
    assert set(data.events.itertuples(index=False)) == set(log.itertuples(index=False))
    item, category, value = read(raw / "item_features.csv").iloc[0]
    assert value in data.items.set_index("item_id").loc[item, category].split("|")
    sample = data.sample(1000)
    assert 500 < len(sample) < 2000 and len(sample) == data.events.session_id.isin(sample.session_id).sum()

    queries, answers, features, scores = data.queries(), data.answers(), data.features(), data.scores()
    assert set(answers.itertuples(index=False)) <= set(
        log[log.bought][["session_id", "item_id"]].itertuples(index=False)
    )
    assert set(queries.query_id) == set(answers.query_id) == set(data.visible().query_id)
    assert not set(data.past().session_id) & set(queries.query_id) and len(data.past("test")) == len(data.events)
    columns = ["query_id", "item_id", "content_score"]
    pd.testing.assert_frame_equal(features[columns], data.candidates()[columns], rtol=2**-8)
    assert features.label.sum() == len(features.merge(answers)) and "label" not in data.features("test")
    assert features.attrs["meanings"].keys() == set(features.columns[3:])
    submitted = read(finished / "submissions/demo/final.csv").query("rank == '1'")
    tops = data.scores("test").query("rank == 1").set_index("query_id").item_id
    assert list(tops[submitted.session_id]) == list(submitted.item_id) and {"one", "two"} < set(scores)
    with pytest.raises(InputError, match="the prepare stage has not run"):
        shortlist.open("other", finished).events  # noqa: B018


@pytest.mark.parametrize("name", ["target", "next", "period", "basket"])
def test_ideas_see_only_the_past_reach_the_slates_and_serve(bench, name):
    case = CASES[name]
    folder = write_shop("data/shop", case)
    write_ideas(popular=POPULAR, follows=FOLLOWS)
    write_notebook("own", OWN)
    ideas = {"features": {"popular": None, "own": {"weight": 2}}, "retrievers": {"follows": {}}}
    set_params(bench, USER_PARTS | WEAK | {"next_item.ideas": ideas, "next_item.candidates.propose.follows": 20})
    check_params(read_params())
    models = run_steps("shop", look=name == "next")["models"]
    assert models["follows"]["validation"]["recall@10"] > 2 * models["popularity"]["validation"]["recall@10"]

    data, keys = opened("shop"), ["query_id", "item_id"]
    for part in ("validation", "test"):
        features, past = data.features(part).set_index(keys), data.past(part)
        shares = past.item_id.value_counts(normalize=True)
        np.testing.assert_allclose(features.share, shares.reindex(features.index.get_level_values(1)), 1e-6)
        np.testing.assert_array_equal(features.own, 2 * data.visible(part).groupby(keys).size().reindex(features.index))
    assert (
        features.endless.isna().all() and features.attrs["meanings"]["own"] == "The query's events on the item, weighed"
    )
    if name == "period":
        assert data.past().time.max() < data.queries().time.min() > data.visible().time.max()
        assert set(data.visible().event) == {"view", "cart", "buy"} and set(data.users.town) == {"north", "south"}
        assert data.items.weight.max() == 36.5 and data.past().price.min() > 5
    else:
        assert not set(data.past().iloc[:, 0]) & set(data.queries().query_id.str.partition("|")[0])

    submission = read("submissions/shop/submission.csv").set_index(case.key).prediction
    shutil.rmtree("work")
    served = recommend_frame(folder / ("test.csv" if case.test_events else "sample_submission.csv"), "shop")
    assert list(served.prediction) == list(submission[served[case.key]])
    write_ideas(popular=POPULAR + "# A comment.\n")
    recommend_frame(folder / ("test.csv" if case.test_events else "sample_submission.csv"), "shop")
    write_ideas(popular=POPULAR.replace("True", "False"))
    with pytest.raises(InputError, match=r"popular.py: has changed since the models learnt from it"):
        recommend_frame(folder / "sample_submission.csv", "shop")


def test_a_feature_of_shown_lists_sees_only_the_past_and_serves(bench, hotels):
    age = """
def features(past, queries, visible, candidates):
    asked = candidates.query_id.map(queries.set_index("query_id").time)
    last = visible[visible.from_end == 1].set_index("query_id").item_id
    shown = past.shown.explode().value_counts()
    return candidates.assign(
        age=(asked - past.time.max()).dt.total_seconds(),
        just_seen=candidates.item_id == candidates.query_id.map(last),
        times=candidates.item_id.map(shown),
        cost=candidates.price,
    )
"""
    write_ideas(age=age)
    set_params(bench, {"shown_list.ideas.features": {"age": {}}, "shown_list.use.features": ["whole_list"]})
    run_steps((folder := place(hotels, "hotels")).name)
    data = opened("hotels")
    for rows in map(data.features, ("train", "validation", "test")):
        assert rows.age.min() > 0 and rows.times.max() > 1
    features = data.features()
    assert features.merge(data.candidates()).eval("cost == price").sum() == len(features)
    assert features.label[features.just_seen == 1].mean() > 5 * features.label.mean()
    assert set(data.events.session_id) == set(read(folder / "train.csv").session_id)
    assert recommend_frame(folder / "test.csv", "hotels").astype(str).equals(read("submissions/hotels/submission.csv"))

    def just_seen(visible, candidates):
        return (candidates.item_id == candidates.query_id.map(visible.groupby("query_id").item_id.last())).rename(
            "just_seen"
        )

    assert data.probe(just_seen).verdict == "better"


@pytest.fixture(scope="module")
def weak(tmp_path_factory):
    """A shop whose pipeline knows only popularity, though shoppers keep to their shelves."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("weak"))
        shutil.copy(KIT / "params.yaml", folder)
        set_params(folder, WEAK)
        write_shop("data/shop", CASES["target"], repeats=False)
        make_slates("shop")
        return opened("shop")


def test_a_probe_finds_a_planted_effect_and_not_a_useless_one(weak):
    def shelf(visible, candidates, size):
        on = lambda rows: rows.assign(shelf=rows.item_id.astype(int) // size)  # noqa: E731
        return on(candidates).join(
            on(visible).groupby(["query_id", "shelf"]).size().rename("views"), on=["query_id", "shelf"]
        )

    def useless(candidates):
        return pd.util.hash_pandas_object(candidates[["query_id", "item_id"]], index=False) % 100

    def neighbours(visible, items):
        rows = visible.assign(shelf=visible.item_id.astype(int) // SHELF).drop(columns="item_id")
        rows = rows.merge(items.assign(shelf=items.item_id.astype(int) // SHELF), on="shelf")
        return rows.groupby(["query_id", "item_id"]).size()

    found, nothing, proposed = weak.probe(shelf, size=SHELF), weak.probe(useless), weak.probe(neighbours)
    assert 0.05 < found.interval[0] < found.gain < found.interval[1] and found.shares.idxmax() == "views"
    assert nothing.verdict == "within noise" and len(nothing.having) == len(weak.queries())
    # Slates of 40 hold a third of the items, so only a retriever can bring in the rest of a shelf.
    assert proposed.gain > found.gain + 0.05
    assert re.fullmatch(
        r"shelf: recall@10 0\.\d{4} -> 0\.\d{4}, \+0\.\d{4} \[.*\] on \d+ validation queries: better", str(found)
    )
    assert len(found.plot().axes) == len(proposed.plot().axes) == 3


outside = pd.Series([1.0])


@pytest.mark.parametrize(
    ("idea", "message"),
    [
        (
            lambda visible, candidates: candidates.item_id.map(visible.item_id.value_counts()),
            "changes with the other queries",
        ),
        (
            lambda candidates: candidates.assign(n=candidates.groupby("item_id").position.transform("mean")),
            "other queries",
        ),
        (lambda candidates: candidates.assign(n=outside.sum()), "reads `outside` from outside its arguments"),
        (lambda history, candidates: candidates, "nothing is given for 'history'"),
        (lambda candidates: candidates, "adds no column"),
        (lambda candidates: None, "must return the candidates with new columns, not NoneType"),
        (lambda candidates: candidates.assign(word="a"), "'word' holds str; turn it into numbers"),
        (lambda candidates: candidates.assign(**{"a b": 1}), "name the column 'a b' once"),
        (lambda candidates: candidates.assign(popularity_rank=1), "have a column 'popularity_rank' already"),
        (lambda past, candidates: candidates.merge(past.head(500), on="item_id"), "twice; aggregate before you join"),
        (
            lambda past, candidates: past.groupby("item_id").bought.mean(),
            "must keep the candidates' query_id and item_id",
        ),
        (lambda visible: visible, "must return a DataFrame of query_id, item_id and score"),
        (lambda visible: visible.assign(score=1), "has an item twice"),
        (lambda queries: queries.assign(item_id=7, score=1), "'7' is no item; ids look like '0000'"),
        (lambda queries: queries.assign(item_id="0007", score=len(queries)), "changes with the other queries"),
    ],
)
def test_a_faulty_idea_is_refused_in_a_line(weak, idea, message):
    idea.__name__ = "mine"
    with pytest.raises(InputError, match=re.escape(message)):
        weak.probe(idea)


@pytest.mark.parametrize(
    ("ideas", "message"),
    [
        ({"features": {"populr": {}}}, "no populr.py or populr.ipynb in ideas/; did you mean 'popular'?"),
        ({"retrievers": {"popular": {}}}, "defines no function `retrieve`"),
        ({"features": {"broken": {}}}, "ideas/broken.py, line 1: "),
        ({"retrievers": {"content": {}}}, "the name 'content' is used twice"),
    ],
)
def test_ideas_are_checked_before_any_stage(bench, ideas, message):
    write_ideas(popular=POPULAR, broken="def features(:", content=FOLLOWS)
    set_params(bench, {"next_item.ideas": ideas})
    with pytest.raises(InputError, match=re.escape(message)):
        check_params(read_params())


@pytest.mark.slow
def test_the_tutorial_goes_from_an_idea_to_a_committed_gain(tmp_path):
    notebook = nbformat.read(KIT / "notebooks/tutorial.ipynb", 4)
    client = NotebookClient(notebook, resources={"metadata": {"path": KIT / "notebooks"}})
    client.execute(env=environment(TMPDIR=str(tmp_path)))
    shown = [own for cell in notebook.cells for own in cell.get("outputs", ())]
    printed = "".join(own.get("text", "") for own in shown).replace("\r", "")
    assert re.findall(r"validation queries: (.*)", printed) == ["within noise", "better"]
    assert re.search(r"\n  validation .* better", printed) and printed.count("'retrieve@shop-vstan") == 1
    assert sum("image/png" in own.get("data", ()) for own in shown) == 3
    [workspace] = tmp_path.glob("*/workspace")
    assert "ideas/alike.py" in run(workspace, "git", "show", "--stat") and not run(workspace, "git", "status", "-s")


def test_the_manuals_first_idea(finished):
    example = (KIT / "docs/ideas.md").read_text().split("```")[1].removeprefix("python")
    assert re.fullmatch(r"features: MRR .* validation queries: .*\n", run(finished, sys.executable, "-c", example))

"""Tables about the final lists: how good, for whom, and where reciprocal rank is lost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from stages.core.files import read_json
from stages.core.lists import Lists
from stages.core.metrics import bootstrap_interval, reciprocal_ranks
from stages.score.step import ENSEMBLE, SPLITS, model_names

EXAMPLES = 6


def model_table(ranks: pd.DataFrame, length: float) -> pd.DataFrame:
    """Each model's MRR on each split with its 95% interval, best on validation first."""
    rows: dict[str, dict[str, float]] = {}
    for name in model_names(ranks):
        rows[name] = {}
        for split in SPLITS:
            if len(rewards := reciprocal_ranks(ranks[name].to_numpy()[ranks.split == split], length)):
                low, high = bootstrap_interval(rewards, 500)
                rows[name] |= {split: rewards.mean(), f"{split}_low": low, f"{split}_high": high}
    return pd.DataFrame(rows).T.sort_values("validation", ascending=False).rename_axis("model")


def by_kind_of_session(validation: pd.DataFrame, length: float) -> pd.DataFrame:
    kinds = {
        "Events before": pd.cut(
            validation.length, [-1, 0, 1, 2, 5, 10, np.inf], labels=["0", "1", "2", "3-5", "6-10", "11 or more"]
        ),
        "Items": validation.cold.map({True: "some never seen before", False: "seen before"}),
    } | ({"Device": validation.device} if "device" in validation else {})
    rewards = pd.Series(reciprocal_ranks(validation[ENSEMBLE].to_numpy(), length), validation.index)
    rows = [
        (kind, str(value), len(own), own.mean())
        for kind, values in kinds.items()
        for value, own in rewards.groupby(values, observed=True)
    ]
    return pd.DataFrame(rows, columns=["kind", "value", "queries", "mrr"])


def losses(validation: pd.DataFrame, length: float) -> pd.DataFrame:
    """What separates the MRR from 1, by where the answer stood."""
    ranks, seen = validation[ENSEMBLE].to_numpy(), validation.in_slate.to_numpy()
    lost = 1 - reciprocal_ranks(ranks, length)
    causes = {
        "Ranked first": seen & (ranks == 1),
        "Ranked 2nd or 3rd": seen & (ranks >= 2) & (ranks <= 3),
        "Ranked 4th to 10th": seen & (ranks >= 4) & (ranks <= 10),
        "Ranked below 10th": seen & ((ranks > 10) | (ranks == 0)),
        "Not retrieved into the slate": ~seen,
    }
    return pd.DataFrame(
        [(cause, own.mean(), (lost * own).mean()) for cause, own in causes.items()],
        columns=["answer", "share", "mrr_lost"],
    )


def examples(validation: pd.DataFrame, final_lists: Path) -> pd.DataFrame:
    """Some of the first sessions, from a hit at the top down to a miss."""
    table = next(Lists.read_shards(final_lists)).table()
    ranks = validation[ENSEMBLE].replace(0, np.inf).iloc[:200].sort_values(kind="stable").drop_duplicates()
    chosen = validation.loc[ranks.index[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(ranks) - 1)).astype(int))]]
    tops = [
        table.filter(np.array(pc.equal(table["query_id"], query)))["item_id"][:5].to_pylist()
        for query in chosen.query_id
    ]
    return chosen.assign(top=tops, rank=chosen[ENSEMBLE])[["query_id", "recent_items", "top", "answer", "rank"]]


def timings(notebooks: Path, models: list[str]) -> pd.DataFrame:
    """The seconds that each stage's notebook ran for, in the order that they ran."""
    rows = [
        (run["start_time"], path.stem, run["duration"])
        for path in notebooks.glob("*.ipynb")
        if path.stem != "report" and path.stem.partition("-")[2] in ("", *models)
        if (run := read_json(path)["metadata"].get("papermill", {})).get("duration")
    ]
    return pd.DataFrame([row[1:] for row in sorted(rows)], columns=["stage", "seconds"])

"""Tables about the final lists: how good, for whom, and where the metric is lost."""

from pathlib import Path

import numpy as np
import pandas as pd

from stages.core.files import read_json
from stages.core.lists import Lists, text
from stages.core.metrics import bootstrap_interval
from stages.score.ranks import ENSEMBLE, Ranks

EXAMPLES = 6
SHOWN_ITEMS = 5


def model_table(ranks: Ranks) -> pd.DataFrame:
    """Each model's metric on each split with its 95% interval, best on validation first."""
    rows: dict[str, dict[str, float]] = {name: {} for name in ranks.models}
    for split, own in ranks.splits().items():
        for name, row in rows.items():
            low, high = bootstrap_interval(values := own.values(name), 500)
            row |= {split: np.nanmean(values), f"{split}_low": low, f"{split}_high": high}
    return pd.DataFrame(rows).T.sort_values("validation", ascending=False).rename_axis("model")


def by_kind_of_query(queries: pd.DataFrame, metric: str) -> pd.DataFrame:
    """`queries` has a row each, with its `value`."""
    edges, labels = [-1, 0, 1, 2, 5, 10, 50, np.inf], ["0", "1", "2", "3-5", "6-10", "11-50", "51 or more"]
    kinds = {
        "Events before": pd.cut(queries.length, edges, labels=labels),
        "Items": queries.cold.map({True: "some never seen before", False: "seen before"}),
    } | ({"Device": queries.device} if "device" in queries else {})
    rows = [
        (kind, str(value), len(own), own.mean())
        for kind, values in kinds.items()
        for value, own in queries.value.groupby(values, observed=True)
    ]
    return pd.DataFrame(rows, columns=["kind", "value", "queries", metric])


def losses(validation: Ranks) -> pd.DataFrame:
    """What the metric would gain if the answers of each row, after those of the rows above, were moved to the top."""
    ranks, seen, groups = validation.rows[ENSEMBLE].to_numpy(), validation.rows.in_slate.to_numpy(), validation.answers
    causes = {
        "Ranked first": seen & (ranks == 1),
        "Ranked 2nd or 3rd": seen & (ranks >= 2) & (ranks <= 3),
        "Ranked 4th to 10th": seen & (ranks >= 4) & (ranks <= 10),
        "Ranked below 10th": seen & ((ranks > 10) | (ranks == 0)),
        "Not retrieved into the slate": ~seen,
    }
    moved, reached, rows = np.zeros(len(ranks), bool), np.nanmean(validation.values()), []
    for cause, own in causes.items():
        moved |= own
        better = ranks.copy()
        better[moved] = groups.where(moved).positions + 1
        before, reached = reached, np.nanmean(validation.values(better))
        rows.append((cause, own.mean(), reached - before))
    return pd.DataFrame(rows, columns=["answer", "share", f"{validation.metric.name}_lost"])


def examples(validation: Ranks, queries: pd.DataFrame, final_lists: Path) -> pd.DataFrame:
    """Some of the first queries, from the best served down to a miss."""
    values = queries.value.iloc[:200].sort_values(ascending=False, kind="stable").drop_duplicates()
    chosen = queries.loc[values.index[np.unique((np.linspace(0, 1, EXAMPLES) ** 2 * (len(values) - 1)).astype(int))]]
    lists = next(Lists.read_shards(final_lists)).of_queries(text(chosen.query_id.tolist()))[0].table().to_pandas()
    rows = validation.rows[validation.rows.query_id.isin(chosen.query_id)].fillna({"answer": ""})
    answers = rows.sort_values(ENSEMBLE, key=lambda ranks: ranks.replace(0, np.inf)).groupby("query_id")

    def first(values: pd.api.typing.SeriesGroupBy) -> pd.Series:
        return chosen.query_id.map(values.agg(lambda own: list(own)[:SHOWN_ITEMS]))

    return chosen.assign(
        top=first(lists.groupby("query_id").item_id), answers=first(answers.answer), ranks=first(answers[ENSEMBLE])
    )


def timings(notebooks: Path, models: list[str]) -> pd.DataFrame:
    """The seconds that each stage's notebook ran for, in the order that they ran."""
    rows = [
        (run["start_time"], path.stem, run["duration"])
        for path in notebooks.glob("*.ipynb")
        if path.stem != "report" and path.stem.partition("-")[2] in ("", *models)
        if (run := read_json(path)["metadata"].get("papermill", {})).get("duration")
    ]
    return pd.DataFrame([row[1:] for row in sorted(rows)], columns=["stage", "seconds"])

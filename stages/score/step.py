"""The score step: the rank that every model gives each answer, and the metrics that follow."""

from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import read_json, replacing, write_json, write_text
from stages.core.folders import PARTS, Folders
from stages.core.lists import Lists, find, text
from stages.core.metrics import CUTOFFS, hit_rate, mrr
from stages.core.parallel import in_threads
from stages.core.settings import rankers_in_use

METRICS = Path("metrics")
ENSEMBLE = "ensemble"
SPLITS = ("validation", "leaderboard", "final")
NOT_MODELS = ("split", "query_id", "answer", "slate_size", "in_slate")


def _labelled(folders: Folders, competition: ModuleType, data: Path) -> dict[str, pa.Table]:
    """For each part, the split, id and answer of the queries whose answers are known."""
    validation, test = (pq.ParquetFile(folders.queries(part)).read(["split", "query_id", "answer"]) for part in PARTS)
    known = [test.slice(0, 0)]
    for split, table in competitions.labels(competition, data).items():
        table = table.filter(find(text(table["query_id"]), text(test["query_id"])) < len(test))
        known.append(
            pa.table([text(np.full(len(table), split)), table["query_id"], table["item_id"]], schema=test.schema)
        )
    return {"validation": validation, "test": pa.concat_tables(known)}


def _ranks(path: Path, queries: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each query's answer in a file of lists, and the size of its list."""
    ids, answers = text(queries["query_id"]), text(queries["answer"])
    ranks, sizes = np.zeros((2, len(ids) + 1), np.int32)
    for lists in Lists.read_shards(path) if len(ids) and path.exists() else ():
        places = find(lists.query_ids, ids)
        own = answers.take(pa.array(places, mask=places == len(ids)))
        ranks[places], sizes[places] = lists.groups.answer_ranks(lists.scores, lists.labels(own)), lists.groups.sizes
    return ranks[:-1], sizes[:-1]


def _rank_table(folders: Folders, rankers: list[str], part: str, queries: pa.Table) -> pd.DataFrame:
    alone = {path.name: path for path in sorted(folders.retrieved.iterdir())}
    models = alone | {name: folders.scores / name for name in rankers} | {ENSEMBLE: folders.ensemble}
    found = dict(
        zip(
            models, in_threads(lambda folder: _ranks(folder / f"{part}.parquet", queries), models.values()), strict=True
        )
    )
    in_slate, slate_size = found[rankers[0]]
    tail = _ranks(folders.tails(part), queries)[0]
    # A ranker's list goes on into the tail, as the ensemble's does.
    ranks = {name: np.where((tail > 0) & (name in rankers), slate_size + tail, own) for name, (own, _) in found.items()}
    return queries.to_pandas().assign(slate_size=slate_size, in_slate=in_slate > 0, **ranks)


def model_names(ranks: pd.DataFrame) -> list[str]:
    return [name for name in ranks.columns if name not in NOT_MODELS]


def _metrics(ranks: pd.DataFrame, length: float) -> dict[str, Any]:
    def measured(own: pd.Series) -> dict[str, float]:
        return {"mrr": round(mrr(own.to_numpy(), length), 5), "hit_rate": round(hit_rate(own.to_numpy(), length), 5)}

    splits = {split: rows for split in SPLITS if len(rows := ranks[ranks.split == split])}
    return {split: measured(rows[ENSEMBLE]) | {"queries": len(rows)} for split, rows in splits.items()} | {
        "candidates": {
            split: {"hit_rate": round(rows.in_slate.mean(), 5), "size": round(rows.slate_size.mean(), 1)}
            for split, rows in splits.items()
        },
        "models": {
            name: {split: measured(rows[name]) for split, rows in splits.items()} for name in model_names(ranks)[:-1]
        },
    }


def curves(ranks: pd.DataFrame, longest: float) -> pd.DataFrame:
    """Each model's MRR and hit rate at N."""
    rows = [
        (name, at, mrr(ranks[name].to_numpy(), at), hit_rate(ranks[name].to_numpy(), at))
        for name in model_names(ranks)
        for at in CUTOFFS
        if at <= longest
    ]
    return pd.DataFrame(rows, columns=["model", "n", "mrr", "hit_rate"]).round(5)


def score(task: str, dataset: str) -> dict[str, Any]:
    """Write `metrics/NAME.json`, the curves that DVC plots and each query's ranks; return the metrics."""
    folders, data = Folders.of(dataset), competitions.data_folder(dataset)
    competition, rankers = competitions.of_folder(data), list(rankers_in_use(task))
    listed = read_json(folders.ensemble / "ensemble.json")["length"]
    length = competition.list_length(listed or np.inf)
    parts = _labelled(folders, competition, data)
    ranks = pd.concat(
        [_rank_table(folders, rankers, part, queries) for part, queries in parts.items()], ignore_index=True
    )
    with replacing(folders.ranks) as scratch:
        pq.write_table(pa.Table.from_pandas(ranks).replace_schema_metadata({"length": str(length)}), scratch)
    validation = ranks[ranks.split == "validation"]
    longest = min(length, max(validation.slate_size.max(), listed or 0))
    write_text(METRICS / f"{dataset}.csv", curves(validation, longest).to_csv(index=False, lineterminator="\n"))
    write_json(METRICS / f"{dataset}.json", metrics := _metrics(ranks, length))
    return metrics


def headline(metrics: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each model's MRR by split."""
    models = metrics["models"] | {ENSEMBLE: metrics}
    return {name: {split: own[split]["mrr"] for split in SPLITS if split in own} for name, own in models.items()}

"""The thesis's study of retrievers (Kraus 2023, 3.3, 4.1 and 4.2), on the validation answers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from stages.core.lists import Lists
from stages.frames.frames import Log

SIZES = (100, 200)
COUNTED_QUERIES = 1000


def _hits(ranks: pd.DataFrame, size: int) -> pd.DataFrame:
    return (ranks > 0) & (ranks <= size)


def pair_hit_rates(ranks: pd.DataFrame, size: int) -> pd.DataFrame:
    """The hit rate of each two retrievers' best `size` items together."""
    misses = 1.0 - _hits(ranks, size)
    return 1 - misses.T @ misses / len(ranks)


def proposals(retrieved: Path, names: list[str]) -> dict[str, pd.DataFrame]:
    """For the first queries: a number for each (query, item) pair that a retriever lists, and its place."""
    lists = {name: next(Lists.read_shards(retrieved / name / "validation.parquet")) for name in names}
    tables = {name: own.table().append_column("place", [own.groups.positions]) for name, own in lists.items()}
    every = pa.concat_tables(tables.values())
    queries, items = (
        np.array(pc.dictionary_encode(every[key].combine_chunks()).indices, np.int64) for key in ("query_id", "item_id")
    )
    rows = pd.DataFrame({"query": queries, "pair": pd.factorize(queries << 32 | items)[0], "place": every["place"]})
    owners = np.repeat(np.arange(len(names)), [len(table) for table in tables.values()])
    return {name: rows[(owners == number) & (queries < COUNTED_QUERIES)] for number, name in enumerate(names)}


def greedy_choice(ranks: pd.DataFrame, listed: dict[str, pd.DataFrame], size: int) -> pd.DataFrame:
    """Add, one by one, the retriever that raises the hit rate most; count the candidates that result."""
    hits, covered, steps = _hits(ranks, size), pd.Series(False, ranks.index), []
    every = pd.concat(listed.values())
    proposed = np.zeros(every.pair.to_numpy().max(initial=0) + 1, bool)
    while len(hits.columns):
        best = str(hits[~covered].sum().idxmax())
        covered |= hits.pop(best)
        proposed[listed[best].pair[listed[best].place < size]] = True
        steps.append((size, best, covered.mean(), proposed.sum() / max(every["query"].nunique(), 1)))
    return pd.DataFrame(steps, columns=["each", "added", "hit_rate", "candidates"])


def purchase_overlap(log: Log) -> pd.DataFrame:
    """The Jaccard of the items bought in each two months, weeks or days; in tenths of a log without times."""
    events = log.events([name for name in ("item_id", "time") if name in log.columns], pc.field("bought"))
    items = pd.factorize(events.item_id)[0]
    if "time" in events:
        times = pd.DatetimeIndex(events.time)
        days = (times.max() - times.min()).days
        periods, starts = pd.factorize(
            times.to_period("M" if days > 90 else "W" if days > 20 else "D").start_time, sort=True
        )
        labels = list(starts.strftime("%Y-%m" if days > 90 else "%Y-%m-%d"))
    else:
        periods, labels = np.arange(len(items)) * 10 // len(items), [f"tenth {n + 1}" for n in range(10)]
    bought = np.zeros((len(labels), items.max() + 1), np.float32)
    bought[periods, items] = 1
    shared = bought @ bought.T
    return pd.DataFrame(shared / (shared.diagonal()[:, None] + shared.diagonal() - shared), labels, labels)

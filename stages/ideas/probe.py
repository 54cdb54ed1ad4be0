"""Whether an idea helps: one quick ranker with it and without it, on the same queries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from stages.core.errors import InputError
from stages.core.facts import Facts
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.parallel import in_threads
from stages.core.slates import Slates
from stages.frames.frames import in_chunks
from stages.ideas.features import columns_of, compute
from stages.ideas.gain import Gain
from stages.ideas.idea import Idea
from stages.ideas.proposing import with_retriever
from stages.rank.shared.interface import TrainingData
from stages.rank.shared.training import Rows
from stages.rank.trees import lightgbm

# Shards are taken until each part has this many rows.
ENOUGH_ROWS = {"train": 400_000, "validation": 600_000}
QUICK = {
    "kind": "lightgbm",
    "objective": "listwise",
    "rounds": 100,
    "learning_rate": 0.08,
    "feature_fraction": 0.3,
    "bin_construct_sample_cnt": 20_000,
}
Shards = dict[str, list[Path]]
Parts = dict[str, Slates]


@dataclass(frozen=True)
class _Loaded(Rows):
    slates: Any = None

    def load(self) -> Slates:
        return self.slates


def _shards(folders: Folders, part: str) -> Iterator[Path]:
    rows = 0
    for path in folders.shards(part):
        if rows < ENOUGH_ROWS[part]:
            rows += pq.read_metadata(path).num_rows
            yield path


def _measure(parts: Parts, muted: Sequence[str] = ()) -> tuple[np.ndarray, pd.Series]:
    """Each validation query's metric, and the shares of gain. Muted features are drawn like others, but never used."""
    train, validation = parts["train"], parts["validation"]
    if not train.labels.any():
        raise InputError("no training slate holds an answer, so there is nothing to learn from")
    settings = lightgbm.Settings.model_validate(
        QUICK | {"feature_contri": [float(name not in muted) for name in train.names]}
    )
    ranker = lightgbm.Ranker.fit(TrainingData(_Loaded((), slates=train), None, {}), settings)
    gains = pd.Series(ranker.gains(), train.names)
    return validation.metric.values(validation.hits(ranker.predict(validation))), gains / max(gains.sum(), 1e-30)


def _feature_columns(folders: Folders, task: str, idea: Idea, shards: Shards) -> dict[str, pd.DataFrame]:
    wanted = [(part, path.stem) for part, paths in shards.items() for path in paths]
    pieces = import_module(f"stages.frames.{task}").pieces(folders, lambda *shard: shard in wanted)
    found = {
        (piece.part, piece.shard, piece.window): own.set_axis(piece.rows)
        for piece, own in compute(idea, in_chunks(pieces))
    }
    rows = pd.concat(found).droplevel(2).sort_index()
    return {part: rows.loc[part] for part in shards}


def probe(folders: Folders, facts: Facts, function: Callable[..., Any], options: dict[str, Any]) -> Gain:
    idea = Idea(getattr(function, "__name__", "idea"), function, options)
    shards = {part: list(_shards(folders, part)) for part in ENOUGH_ROWS}
    is_feature = "candidates" in idea.wanted
    if not is_feature and facts.task != "next_item":
        raise InputError(f"{idea.name}: shown lists have no retrievers, and a feature takes `candidates`")
    columns = _feature_columns(folders, facts.task, idea, shards) if is_feature else {}
    stored = {part: Slates.concat(list(in_threads(Slates.read, paths))) for part, paths in shards.items()}
    if is_feature:
        # An idea that is in the pipeline already is measured against slates without it.
        new = list(columns["train"])
        adopted = {name for path in folders.idea_features.glob("*/*.json") for name in read_json(path)["meanings"]}
        others = [name for name in stored["train"].names if name not in adopted.intersection(new)]
        having = {part: own.select(others).joined(columns_of(idea, columns[part])) for part, own in stored.items()}
        del stored
        without = _measure(having, new)[0]
    else:
        having = with_retriever(folders, idea, shards)
        new, without = (
            [name for name in having["train"].names if name not in stored["train"].names],
            _measure(stored)[0],
        )
    values, shares = _measure(having)
    return Gain(idea.name, without, values, shares, having["validation"].select(new))

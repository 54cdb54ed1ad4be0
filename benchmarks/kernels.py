"""Single steps, for comparison with libraries that do only that step. Prints JSON, as the peers' drivers do.

python -m benchmarks.kernels rp3beta|vstan DATA_FOLDER
python -m benchmarks.kernels forest DATASET RANKER     (in a workspace that has run)
"""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np

from stages import competitions
from stages.core import machine
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.metrics import Metric
from stages.core.parallel import in_threads
from stages.core.slates import Slates
from stages.prepare.next_item.history import TEST
from stages.prepare.next_item.load import load
from stages.prepare.next_item.settings import Settings
from stages.retrieve.shared.alone import hits_alone
from stages.retrieve.shared.interface import Retriever, instances


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    started = perf_counter()
    return work(), perf_counter() - started


def retriever(kind: str, folder: Path) -> dict[str, float]:
    """Fit on all training sessions, as the peers do, then list 100 items for each test session."""
    prepared, settings = load(folder, Settings(), 100), instances(kind, {})[kind]
    history, test = prepared.history(TEST), prepared.windows[TEST].queries
    labels = Lists.concat(list(competitions.labels(competitions.of_folder(folder)).values()))
    queries = replace(test, answers=labels.of_queries(test.ids)[0])
    # Load the compiled kernels first, as importing a library does; the whole process's time includes this.
    hits_alone(Retriever.fit(kind, settings, history.take(slice(50))).score, history, queries.take(slice(5)), 100)
    fitted, fit_seconds = timed(lambda: Retriever.fit(kind, settings, history))
    hits, predict_seconds = timed(lambda: hits_alone(fitted.score, history, queries, 100))
    return {"mrr": Metric().mean(hits), "fit_s": fit_seconds, "predict_s": predict_seconds, "sessions": len(queries)}


def forest(dataset: str, name: str) -> dict[str, float]:
    from stages.rank.trees.lightgbm import Ranker, Settings

    folders = Folders.of(dataset)
    ranker = Ranker.read(folders.ranker("trees", name) / "test" / "fold0", Settings(kind="lightgbm"))
    shards = [Slates.read(path) for path in folders.shards("test")[:4]]
    rows = np.ascontiguousarray(Slates.concat(shards).values.T)
    ranker.predict(shards[0])
    ours, our_seconds = timed(lambda: np.concatenate(list(in_threads(ranker.predict, shards))))
    theirs, their_seconds = timed(lambda: ranker.booster.predict(rows, raw_score=True, num_threads=machine.threads()))
    return {
        "rows": len(rows),
        "ours_s": our_seconds,
        "lightgbm_s": their_seconds,
        "largest_difference": np.abs(ours - theirs).max(),
    }


if __name__ == "__main__":
    machine.keep_freed_memory()
    what, *arguments = sys.argv[1:]
    print(json.dumps(forest(*arguments) if what == "forest" else retriever(what, Path(arguments[0]))))

"""The retrieve step: tune one kind of retriever, fit it for every window and try it alone."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from stages.core.files import read_json, replacing_folder
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.metrics import hit_rate, mrr
from stages.core.parallel import blocks, in_threads
from stages.core.settings import param
from stages.core.tuning import tuned
from stages.prepare.next_item.history import VALIDATION, History, window_names
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.interface import Retriever, RetrieverSettings, instances
from stages.retrieve.shared.kernels import top
from stages.retrieve.shared.matrices import rows_of

BATCH = 256
PREVIEW_QUERIES = 2000


def banned_views(sessions: Sessions, repeats: bool) -> sparse.csr_array | None:
    """The filter on viewed items, unless the data shows that they can be the answer."""
    return None if repeats else sessions.matrix()


def as_lists(queries: Queries, best: sparse.csr_array) -> Lists:
    return Lists(queries.ids, rows_of(best), queries.item_ids.take(best.indices), best.data)


def answer_ranks(
    score: Callable[[Sessions], sparse.csr_array], history: History, queries: Queries, length: int
) -> np.ndarray:
    """The rank of each query's answer in the filtered list of one scorer."""

    def ranks(block: slice) -> np.ndarray:
        batch = queries.take(block)
        best = top(
            score(batch.sessions), length, history.allowed, banned_views(batch.sessions, history.catalogue.repeats)
        )
        return as_lists(batch, best).answer_ranks(batch.ids, batch.answers)

    return np.concatenate(list(in_threads(ranks, blocks(len(queries), BATCH))))


def _spread_sample(queries: Queries, count: int) -> Queries:
    validation = np.flatnonzero(queries.splits == "validation")
    return queries.take(np.sort(np.random.default_rng(0).permutation(validation)[:count]))


def retrieve(dataset: str, kind: str) -> dict[str, dict[str, float]]:
    """Store the fitted retrievers of one kind; return how each does on a sample of validation sessions."""
    folders = Folders.of(dataset)
    history, length = History.read(folders.prepared, VALIDATION), read_json(folders.source)["list_length"]
    queries = Queries.read(folders.prepared / f"{VALIDATION}.parquet", history.catalogue)
    code = [Path(__file__).parents[2] / part for part in ("prepare", "retrieve/shared", f"retrieve/{kind}.py")]
    summary = {}
    with replacing_folder(folders.retrievers / kind) as folder:
        for name, given in instances(kind, param(f"next_item.retrievers.{kind}")).items():

            def evaluate(settings: RetrieverSettings, share: float, count: int = given.tune.queries) -> float:
                retriever = Retriever.fit(kind, settings, history.latest(share))
                return mrr(answer_ranks(retriever.score, history, _spread_sample(queries, count), length))

            settings = tuned(name, given, evaluate, [folders.prepared, *code])
            for window in window_names(folders.prepared):
                retriever = Retriever.fit(kind, settings, History.read(folders.prepared, window))
                retriever.write(folder / window, name)
                if window == VALIDATION:
                    ranks = answer_ranks(retriever.score, history, _spread_sample(queries, PREVIEW_QUERIES), length)
                    summary[name] = {"MRR": mrr(ranks), "hit rate": hit_rate(ranks)}
    return summary

"""The retrieve step: tune one kind of retriever, fit it for every window and try it alone."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse

from stages.core.facts import Facts
from stages.core.files import replacing_folder
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.metrics import Hits
from stages.core.needs import lacking
from stages.core.parallel import blocks, in_threads
from stages.core.settings import param
from stages.core.tuning import tuned
from stages.prepare.next_item.history import VALIDATION, History, window_names
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import Sessions
from stages.retrieve.shared.interface import PACKAGE, Retriever, RetrieverSettings, instances
from stages.retrieve.shared.kernels import top
from stages.retrieve.shared.matrices import rows_of

BATCH = 256
PREVIEW_QUERIES = 2000


def banned_views(sessions: Sessions, repeats: bool) -> sparse.csr_array | None:
    """The filter on viewed items, unless the data shows that they can be the answer."""
    return None if repeats else sessions.matrix()


def as_lists(queries: Queries, best: sparse.csr_array) -> Lists:
    return Lists(queries.ids, rows_of(best), queries.item_ids.take(best.indices), best.data)


def hits_alone(score: Callable[[Sessions], sparse.csr_array], history: History, queries: Queries, length: int) -> Hits:
    """Where the answers stand in the filtered list of one scorer."""

    def ranks(block: slice) -> np.ndarray:
        batch = queries.take(block)
        best = top(
            score(batch.sessions), length, history.allowed, banned_views(batch.sessions, history.catalogue.repeats)
        )
        return as_lists(batch, best).answer_ranks(batch.answers)

    return Hits.of_ranks(queries.answers.groups, np.concatenate(list(in_threads(ranks, blocks(len(queries), BATCH)))))


def _spread_sample(queries: Queries, count: int) -> Queries:
    validation = np.flatnonzero(queries.splits == "validation")
    return queries.take(np.sort(np.random.default_rng(0).permutation(validation)[:count]))


def retrieve(dataset: str, kind: str) -> dict[str, dict[str, float]]:
    """Store the fitted retrievers of one kind; return how each does on a sample of validation queries."""
    folders, facts = Folders.of(dataset), Facts.read(Folders.of(dataset).facts)
    if lacking(PACKAGE, kind, facts.has):
        return {}
    history, length = History.read(folders.prepared, VALIDATION), facts.list_length or 0
    queries = Queries.read(folders, VALIDATION, history.catalogue)
    code = [Path(__file__).parents[2] / part for part in ("prepare", "retrieve/shared", f"retrieve/{kind}.py")]
    summary = {}
    with replacing_folder(folders.retrievers / kind) as folder:
        for name, given in instances(kind, param(f"next_item.retrievers.{kind}")).items():

            def evaluate(settings: RetrieverSettings, share: float, count: int = given.tune.queries) -> float:
                retriever = Retriever.fit(kind, settings, history.latest(share))
                return facts.metric.mean(hits_alone(retriever.score, history, _spread_sample(queries, count), length))

            settings = tuned(name, given, evaluate, [folders.prepared, *code])
            for window in window_names(folders.prepared):
                retriever = Retriever.fit(kind, settings, History.read(folders.prepared, window))
                retriever.write(folder / window, name)
                if window == VALIDATION:
                    hits = hits_alone(retriever.score, history, _spread_sample(queries, PREVIEW_QUERIES), length)
                    summary[name] = {str(metric): metric.mean(hits) for metric in facts.metrics}
    return summary

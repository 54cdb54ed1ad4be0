"""Jaccard similarity of items' attributes, or of their attribute categories (Kraus 2023, 3.4.3).

The neighbours of the most active items are stored, as far as a table's size allows. The others' are found when
a query needs them.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.parallel import in_threads
from stages.core.settings import Count
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import Sessions, csr
from stages.retrieve.shared import tables
from stages.retrieve.shared.kernels import multiply, top
from stages.retrieve.shared.matrices import binary, rows_of, scale_columns, summed, with_values

NEEDS = ("attributes",)


class Settings(tables.TableSettings):
    views: Count = 5
    compare: Literal["attributes", "categories"] = "attributes"


def _table(model: Arrays, items: np.ndarray, neighbours: int, each: Callable = map) -> sparse.csr_array:
    """Items x items, with rows only for these sorted `items`."""
    sets, holders = model["sets"], model["holders"]
    sizes, width = np.diff(sets.indptr).astype(np.float32), sets.shape[0]

    def best(block: slice) -> sparse.csr_array:
        shared = multiply(sets[own := items[block]], holders)
        unions = rows_of(shared).spread(sizes[own]) + sizes[shared.indices] - shared.data
        themselves = csr(np.ones(len(own)), own, np.arange(len(own) + 1), width)
        return top(with_values(shared, shared.data / unions), neighbours, banned=themselves)

    rows = sparse.vstack(
        list(each(best, tables.equal_work(np.minimum(tables.product_work(sets[items], holders), width)))), "csr"
    )
    return csr(rows.data, rows.indices, rows.indptr[np.searchsorted(items, np.arange(width + 1))], width)


def fit(history: History, settings: Settings) -> Arrays:
    sets, categories = history.catalogue.attributes, history.catalogue.categories
    if settings.compare == "categories":
        count = len(categories)
        sets = binary(
            multiply(sets, csr(np.ones(count), categories, np.arange(count + 1), categories.max(initial=0) + 1))
        )
    model: Arrays = {"sets": sets, "holders": scale_columns(sets.T.tocsr(), history.allowed)}
    stored = history.busiest(history.activity > 0, tables.MAX_ENTRIES // settings.neighbours)
    waiting = np.diff(sets.indptr) > 0
    waiting[stored] = False
    return model | {"table": _table(model, stored, settings.neighbours, in_threads), "waiting": waiting}


def score(model: Arrays, sessions: Sessions, settings: Settings) -> sparse.csr_array:
    table, waiting = model["table"], model.get("waiting", np.zeros(sessions.item_count, bool))
    weights = tables.view_weights(sessions, waiting | (table.indptr[1:] > table.indptr[:-1]), settings)
    scores = multiply(weights, table)
    if len(needed := np.unique(weights.indices[waiting[weights.indices]])):
        return summed([scores, multiply(weights, _table(model, needed, settings.neighbours))])
    return scores

"""Jaccard similarity of items' attributes, or of their attribute categories (Kraus 2023, 3.4.3)."""

from typing import Literal

import numpy as np
from scipy import sparse

from stages.core.files import Arrays
from stages.core.settings import Count
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import csr
from stages.retrieve.shared import tables
from stages.retrieve.shared.kernels import multiply
from stages.retrieve.shared.matrices import binary, rows_of, scale_columns, with_values
from stages.retrieve.shared.vectors import MAX_ITEMS

NEEDS = ("attributes",)


class Settings(tables.TableSettings):
    views: Count = 5
    compare: Literal["attributes", "categories"] = "attributes"


def fit(history: History, settings: Settings) -> Arrays:
    sets, categories = history.catalogue.attributes, history.catalogue.categories
    if settings.compare == "categories":
        count = len(categories)
        sets = binary(
            multiply(sets, csr(np.ones(count), categories, np.arange(count + 1), categories.max(initial=0) + 1))
        )
    sizes = np.diff(sets.indptr).astype(np.float32)
    targets = np.zeros(history.item_count, bool)
    targets[history.busiest(history.allowed, MAX_ITEMS)] = True
    holders = scale_columns(sets.T.tocsr(), targets)

    def jaccard(block: slice) -> sparse.csr_array:
        shared = multiply(sets[block], holders)
        return with_values(
            shared, shared.data / (rows_of(shared).spread(sizes[block]) + sizes[shared.indices] - shared.data)
        )

    work = np.minimum(tables.product_work(sets, holders), targets.sum())
    return {"table": tables.build_table(jaccard, work, targets, settings.neighbours)}


score = tables.score

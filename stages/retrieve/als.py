"""Cosine between item factors from alternating least squares, with implicit (Kraus 2023, 3.4.6.5)."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from stages.core import machine
from stages.core.files import Arrays
from stages.core.settings import Count, Positive
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables, vectors


class Settings(tables.ViewSettings, tables.RatingSettings):
    factors: Count = 64
    regularization: Positive = 10.0
    confidence: Positive = 20.0
    iterations: Count = 10


def fit(history: History, settings: Settings) -> Arrays:
    from implicit.cpu.als import AlternatingLeastSquares

    seen = np.flatnonzero(history.activity)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors=settings.factors,
            regularization=settings.regularization,
            alpha=settings.confidence,
            iterations=settings.iterations,
            random_state=settings.seed,
            num_threads=machine.threads(),
        )
        model.fit(sparse.csr_matrix(tables.ratings(history, settings)[:, seen]), show_progress=False)
    return vectors.vector_model(history, seen, model.item_factors)


score = vectors.score

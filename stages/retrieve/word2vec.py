"""Word2vec over sessions, with gensim (Kraus 2023, 3.4.6.4)."""

from importlib.util import find_spec

import numpy as np

from stages.core.errors import InputError
from stages.core.files import Arrays
from stages.core.parallel import progress
from stages.core.settings import Count
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables, vectors

NEEDS = ("sequences",)


class Settings(tables.ViewSettings):
    size: Count = 64
    window: Count = 4
    epochs: Count = 10
    negatives: Count = 5
    skip_gram: bool = True


def fit(history: History, settings: Settings) -> Arrays:
    if not find_spec("gensim"):
        raise InputError("word2vec needs gensim, which is not installed; run 'shortlist build-gensim'")
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    ticks = iter(progress(range(settings.epochs), "word2vec epochs"))

    class Progress(CallbackAny2Vec):
        def on_epoch_begin(self, model: Word2Vec) -> None:
            next(ticks)

    sentences = [part.tolist() for part in np.split(history.sessions.items, history.sessions.groups.offsets[1:-1])]
    model = Word2Vec(
        sentences,
        vector_size=settings.size,
        window=settings.window,
        epochs=settings.epochs,
        negative=settings.negatives,
        sg=int(settings.skip_gram),
        min_count=1,
        callbacks=[Progress()],
        seed=settings.seed,
        workers=1,  # With more, the order of updates differs from run to run.
    )
    return vectors.vector_model(history, np.array(model.wv.index_to_key), model.wv.vectors)


score = vectors.score

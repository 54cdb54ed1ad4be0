"""Rating similarity (Kraus 2023, 3.4.6.3): cosine between items' rating vectors, from the last view."""

from stages.core.files import Arrays
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables


class Settings(tables.TableSettings, tables.RatingSettings):
    pass


def fit(history: History, settings: Settings) -> Arrays:
    return tables.cosine_table(history, settings, settings.neighbours)


score = tables.score

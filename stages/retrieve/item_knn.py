"""ItemKNN (Kraus 2023, 3.4.4): cosine between items' rating vectors, over the last views weighted 1/p."""

from stages.core.files import Arrays
from stages.core.settings import Count
from stages.prepare.next_item.history import History
from stages.retrieve.shared import tables


class Settings(tables.TableSettings, tables.RatingSettings):
    views: Count = 6


def fit(history: History, settings: Settings) -> Arrays:
    return tables.cosine_table(history, settings, settings.neighbours)


score = tables.score

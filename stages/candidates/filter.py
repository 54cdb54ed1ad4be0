"""Which items a window's lists may hold, and which fill a short one."""

import numpy as np

from stages.candidates.first_cut import check_rules, passes_rules
from stages.candidates.settings import CandidateSettings
from stages.core.facts import Facts
from stages.core.files import Arrays
from stages.core.folders import Folders
from stages.prepare.next_item.history import TEST, History
from stages.prepare.next_item.queries import Queries, check_enough_candidates
from stages.read.ids import PLACEHOLDERS


def _repeatable(history: History, queries: Queries, has_list: bool) -> Arrays:
    """What a session may be given for having viewed it: the candidates, or else any item of the data set."""
    new = queries.item_ids[history.item_count :].to_pylist() if history.catalogue.repeats and not has_list else []
    return {
        "repeatable": history.allowed | (not has_list),
        "new_items": np.array([item for item in new if item.lower() not in PLACEHOLDERS], str),
    }


def fit_filter(folders: Folders, window: str, settings: CandidateSettings) -> Arrays:
    history = History.read(folders.prepared, window)
    queries = Queries.read(folders, window, history.catalogue)
    allowed = history.allowed & passes_rules(history.catalogue.ids, settings)
    if window == TEST:
        check_rules(queries.item_ids, settings.candidates)
        check_enough_candidates(queries, allowed, history.catalogue.repeats, settings.list_length)
    popularity = history.count(1 / (1 + history.ticks / 14), history.bought) + history.activity / 20
    order = np.argsort(-popularity, kind="stable").astype(np.int32)
    masks = {"allowed": allowed, "filling": order[allowed[order]], "seen": history.activity > 0}
    return masks | _repeatable(history, queries, Facts.read(folders.facts).candidate_list)

"""How the test differs from the training sessions, judged without its labels, so that validation can do likewise."""

import numpy as np

from stages.prepare.next_item.history import History
from stages.prepare.next_item.queries import Queries

# Below this share of answers, viewed items would take more room in the slates than they earn.
MIN_REPEAT_SHARE = 0.01


def looks_like_answers(log: History) -> bool:
    """Whether the candidate list could be what the test sessions bought.

    Such a list is not much longer than one of what the latest quarter of the sessions bought, and lacks some of that.
    A catalogue is longer, or lacks nothing.
    """
    bought = log.sessions.items[log.sessions.ends[log.answered]]
    recent = np.unique(bought[len(bought) * 3 // 4 :])
    return bool(0 < log.allowed.sum() <= 3 * len(recent) and log.allowed[recent].mean() < 0.98)


def looks_whole(log: History, test: Queries) -> bool:
    """Whether the training sessions are uncut, where the test ones are known to be cut.

    Cutting takes off about a fifth, but sessions also grow over the months: Dressipi's whole ones are on average only
    4% longer than its cut ones. So any clear excess counts, over all the sessions or over the latest.
    """
    views = log.sessions.groups.sizes - log.answered
    if not len(test):
        return False
    cut = test.sessions.groups.sizes.mean()
    return bool(views.mean() > 1.02 * cut or views[-len(test) :].mean() > 1.1 * cut)

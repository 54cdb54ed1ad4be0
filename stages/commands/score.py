"""`shortlist score`: any submission against the released labels."""

from argparse import Namespace

import numpy as np

from stages import competitions
from stages.commands.shared.submissions import submissions_of
from stages.core.errors import InputError
from stages.core.metrics import hit_rate, mrr
from stages.read.database import connect, value_of


def main(arguments: Namespace) -> None:
    for submission in submissions_of(arguments):
        answers = competitions.labels(submission.competition, submission.data)
        with connect() as database:
            splits = [split for split in submission.read(database) if split in answers]
            if not splits:
                names = " or ".join(submission.competition.LABEL_FILES)
                raise InputError(f"{submission.data}: has no labels for {submission.path.name}; add {names}")
            for split in splits:
                database.register("answers", answers[split])
                found = database.sql(
                    """SELECT coalesce(rank, 0) AS rank, query_id NOT IN (SELECT query_id FROM submitted) AS missing
                    FROM answers LEFT JOIN submitted USING (query_id, item_id)"""
                ).fetchnumpy()
                ranks, length, missing = np.asarray(found["rank"]), submission.length, int(found["missing"].sum())
                note = f", {missing:,} of them missing and counted as 0" if missing else ""
                if not value_of(database, "SELECT count(*) FROM submitted SEMI JOIN answers USING (item_id)"):
                    note += "; none of its items is any session's answer, so check how the ids are written"
                print(
                    f"{submission.data.name} {split}: MRR {mrr(ranks, length):.5f}, "
                    f"hit rate {hit_rate(ranks, length):.5f}, {len(ranks):,} sessions{note}"
                )

"""`shortlist check`: is this submission valid?"""

from argparse import Namespace

from stages.commands.shared.submissions import submissions_of
from stages.core.errors import InputError
from stages.read.tables import connect, refuse


def main(arguments: Namespace) -> None:
    for submission in submissions_of(arguments):
        path, competition = submission.path, submission.competition
        with connect() as database:
            splits = submission.read(database)
            if len(competition.SUBMISSIONS) > 1 and competition.SUBMISSIONS.get(path.name, splits) != splits:
                raise InputError(f"{path.name}: holds the {splits[0]} sessions; are the files swapped?")
            refuse(
                database,
                "SELECT query_id FROM expected ANTI JOIN submitted USING (query_id)",
                path.name + ": session {} is missing",
            )
            competition.check_submission(database, submission.data, path, submission.length)
        print(f"{path}: valid")

"""`shortlist check`: is this submission valid?"""

from argparse import Namespace

from stages.commands.shared.submissions import submissions_of


def main(arguments: Namespace) -> None:
    for database, submission in submissions_of(arguments):
        submission.check(database)
        print(f"{submission.path}: valid")

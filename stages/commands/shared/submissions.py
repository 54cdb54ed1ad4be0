"""Finding the submission files that a command line names, and their data sets."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection

from stages import competitions
from stages.commands.shared.datasets import checked_name, in_use, only_one
from stages.core.errors import InputError
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.settings import PARAMS, param
from stages.read.database import connect
from stages.serve.bundle import MODELS
from stages.submit.checks import Submission
from stages.submit.writing import SUBMISSIONS


def _configured_length(data: Path) -> int:
    """The `list_length` that a data set was last run with: params.yaml may have moved on to another one."""
    ensemble = Folders(MODELS / data.name).ensemble / "ensemble.json"
    is_own = ensemble.exists() and data.resolve() == competitions.data_folder(data.name).resolve()
    if is_own and (length := read_json(ensemble)["length"]):
        return length
    return param("next_item.list_length") if PARAMS.exists() else 100


def _data_folders(arguments: Namespace) -> list[Path]:
    if arguments.data:
        named = competitions.data_folder(arguments.data)
        given = arguments.invoked_in / Path(arguments.data).expanduser()
        return [
            named
            if named.is_dir()
            else given
            if given.is_dir()
            else competitions.data_folder(checked_name(arguments.data))
        ]
    if not arguments.submissions:
        return [competitions.data_folder(name) for name in in_use()]
    root = SUBMISSIONS.absolute()
    owners = {path.relative_to(root).parts[0] for path in arguments.submissions if root in path.parents}
    own = owners.pop() if len(owners) == 1 and competitions.data_folder(min(owners)).is_dir() else None
    return [competitions.data_folder(only_one(own, "--data"))]


def submissions_of(arguments: Namespace) -> Iterator[tuple[DuckDBPyConnection, Submission]]:
    """Each with a database that holds its data set's test queries."""
    for data in _data_folders(arguments):
        competition = competitions.of_folder(data, whole=False)
        length, files = competition.rules.length(_configured_length(data)), competition.rules.submission.files
        with connect() as database:
            competition.read_expected(database)
            for given in arguments.submissions or [SUBMISSIONS / data.name]:
                if not given.exists():
                    raise InputError(f"{given}: no such file or folder")
                for path in [given / name for name in files] if given.is_dir() else [given]:
                    yield database, Submission(path, competition, length)

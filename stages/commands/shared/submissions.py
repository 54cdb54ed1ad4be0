"""Finding, reading and checking anyone's submission files."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from duckdb import DuckDBPyConnection

from stages import competitions
from stages.commands.shared.datasets import checked_name, in_use, only_one
from stages.core.errors import InputError
from stages.core.settings import PARAMS, param
from stages.read.tables import refuse

SUBMISSIONS = Path("submissions")


@dataclass(frozen=True)
class Submission:
    path: Path
    data: Path
    competition: ModuleType

    @property
    def length(self) -> int:
        return self.competition.list_length(param("next_item.list_length") if PARAMS.exists() else 100)

    def read(self, database: DuckDBPyConnection) -> tuple[str, ...]:
        """Load it as `submitted`, refusing what makes a score meaningless; return the splits it covers."""
        splits = self.competition.read_submission(database, self.data, self.path)
        where = self.path.name + ": session {}"
        foreign = "SELECT query_id FROM submitted ANTI JOIN expected USING (query_id)"
        repeated = "SELECT query_id, item_id FROM submitted GROUP BY ALL HAVING count(*) > 1"
        misnumbered = """SELECT query_id FROM submitted GROUP BY 1
            HAVING min(rank) != 1 OR max(rank) != count(*) OR count(DISTINCT rank) < count(*)"""
        refuse(database, foreign, f"{where} is not in the {' or '.join(splits)} test set")
        refuse(database, repeated, where + " lists item {} more than once")
        refuse(database, misnumbered, where + " has ranks that do not run 1, 2, 3... without gaps or repeats")
        return splits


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


def submissions_of(arguments: Namespace) -> Iterator[Submission]:
    for data in _data_folders(arguments):
        competition = competitions.of_folder(data)
        for given in arguments.submissions or [SUBMISSIONS / data.name]:
            if not given.exists():
                raise InputError(f"{given}: no such file or folder")
            for path in [given / name for name in competition.SUBMISSIONS] if given.is_dir() else [given]:
                yield Submission(path, data, competition)

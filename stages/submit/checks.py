"""Reading and checking anyone's submission file."""

from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read.database import connect, refuse


@dataclass(frozen=True)
class Submission:
    """A file for the data set in the folder `data`, whose lists have `length` items."""

    path: Path
    data: Path
    competition: ModuleType
    length: int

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

    def check(self) -> None:
        files, name = self.competition.SUBMISSIONS, self.path.name
        with connect() as database:
            splits = self.read(database)
            if len(files) > 1 and splits and files.get(name, splits) != splits:
                raise InputError(f"{name}: holds the {splits[0]} sessions; are the files swapped?")
            missing = "SELECT query_id FROM expected ANTI JOIN submitted USING (query_id)"
            refuse(database, missing, name + ": session {} is missing")
            self.competition.check_submission(database, self.data, self.path, self.length)

"""Reading and checking anyone's submission file. The database must hold the competition's table `expected`."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.competitions.shared.interface import BaseCompetition
from stages.core.errors import InputError
from stages.read.database import refuse, value_of


@dataclass(frozen=True)
class Submission:
    """A file for a data set whose lists have `length` items."""

    path: Path
    competition: BaseCompetition
    length: int | None

    @property
    def noun(self) -> str:
        return self.competition.rules.task.query

    def _split(self, database: DuckDBPyConnection) -> str:
        """The one that most of its queries are in."""
        files = self.competition.rules.submission.files
        most = "SELECT split FROM expected SEMI JOIN submitted USING (query_id) GROUP BY 1 ORDER BY count(*) DESC"
        if found := database.execute(most).fetchone():
            return found[0]
        # With a holdout of next to nothing, a split has no queries and its file no rows.
        split = files.get(self.path.name)
        own = "SELECT count(*) FROM expected WHERE $1 ISNULL OR split = $1"
        if database.execute(own, [split]).fetchall()[0][0] or value_of(database, "SELECT count(*) FROM submitted"):
            folder = self.competition.folder
            raise InputError(f"{self.path.name}: none of its {self.noun}s is a test one of {folder}; name its data set")
        return split or min(files.values())

    def read(self, database: DuckDBPyConnection) -> str:
        """Load it as `submitted`, refusing what makes a score meaningless. Returns the split that is `covered`."""
        self.competition.read_submission(database, self.path)
        split, where = self._split(database), f"{self.path.name}: {self.noun} {{}}"
        database.execute("CREATE OR REPLACE TABLE covered AS SELECT query_id FROM expected WHERE split = ?", [split])
        foreign = "SELECT query_id FROM submitted ANTI JOIN covered USING (query_id)"
        refuse(database, foreign, f"{where} is not in the {split.removesuffix('test')} test set".replace("  ", " "))
        database.execute("DELETE FROM submitted WHERE item_id ISNULL")
        repeated = "SELECT query_id, item_id FROM submitted GROUP BY ALL HAVING count(*) > 1"
        misnumbered = """SELECT query_id FROM submitted GROUP BY 1
            HAVING min(rank) != 1 OR max(rank) != count(*) OR count(DISTINCT rank) < count(*)"""
        refuse(database, repeated, where + " lists item {} more than once")
        refuse(database, misnumbered, where + " has ranks that do not run 1, 2, 3... without gaps or repeats")
        return split

    def check(self, database: DuckDBPyConnection) -> None:
        split, name = self.read(database), self.path.name
        if self.competition.rules.submission.files.get(name, split) != split:
            raise InputError(f"{name}: holds the {split} {self.noun}s; are the files swapped?")
        missing = "SELECT query_id FROM covered ANTI JOIN submitted USING (query_id)"
        refuse(database, missing, f"{name}: {self.noun} {{}} is missing")
        self.competition.check_submission(database, self.path, self.length)

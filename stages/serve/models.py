"""A data set's stored models, loaded."""

from dataclasses import dataclass
from pathlib import Path

from stages.competitions.shared.rules import Rules
from stages.core.errors import InputError
from stages.core.facts import Facts
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.slates import Slates
from stages.ensemble.members import Ensemble
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.history import TEST
from stages.rank.shared.interface import FoldEnsemble
from stages.serve.bundle import DESCRIPTION, FORMAT
from stages.serve.migrate import from_format_1


@dataclass(frozen=True)
class Models:
    """`scratch` is a folder that lasts as long as they are used."""

    folders: Folders
    facts: Facts
    rules: Rules
    ensemble: Ensemble
    rankers: list[FoldEnsemble]
    scratch: Path

    @classmethod
    def read(cls, folder: Path, scratch: Path) -> Models:
        if not (folder / DESCRIPTION).exists():
            raise InputError(
                f"{folder}: holds no trained models; 'shortlist use {folder.name}' brings back any that it had, "
                "and 'dvc repro' trains them"
            )
        description, folders = read_json(folder / DESCRIPTION), Folders(folder.absolute())
        if (number := description["format"]) > FORMAT:
            raise InputError(f"{folder}: has format {number}, and this Shortlist reads up to {FORMAT}; upgrade it")
        if number == 1:
            folders = from_format_1(folders.root, description, scratch / folder)
        ensemble, groups = Ensemble(**read_json(folders.ensemble / "ensemble.json")), description["rankers"]
        if guests := [member for member in ensemble.weights if member not in groups]:
            raise InputError(
                f"the ensemble has the guest '{guests[0]}', whose model is not here; "
                f"take it out of ensemble.guests and run 'dvc repro'"
            )
        rankers = [FoldEnsemble.read(folders.ranker(groups[member], member) / TEST) for member in ensemble.weights]
        facts = Facts.read(folders.facts)
        return cls(folders, facts, Rules(**facts.rules), ensemble, rankers, scratch)

    def finish(self, slates: Slates, tails: Lists | None = None, catalogue: Catalogue | None = None) -> Lists:
        """From slates to final lists."""
        scored = [slates.lists.scored(ranker.predict(slates)) for ranker in self.rankers]
        return self.ensemble.finish(self.ensemble.combined(scored), tails, catalogue)

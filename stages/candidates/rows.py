"""The candidates of some queries, and the shards in which they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stages.core.files import read_arrays, read_json, write_arrays
from stages.core.folders import Folders
from stages.core.groups import Groups
from stages.core.lists import Lists
from stages.prepare.next_item.queries import Queries

SHARDS = "shards.json"
FILTER = "filter.npz"


@dataclass(frozen=True)
class CandidateRows:
    """Item codes in the order of their `fused` score. The `logarithmic` retrievers score log-probabilities."""

    groups: Groups
    items: np.ndarray
    fused: np.ndarray
    scores: dict[str, np.ndarray]
    logarithmic: Sequence[str]

    def lists(self, queries: Queries) -> Lists:
        return Lists(queries.ids, self.groups, queries.item_ids.take(self.items), self.fused)

    def take(self, queries: np.ndarray) -> CandidateRows:
        rows, groups = self.groups.rows(queries), Groups.of_sizes(self.groups.sizes[queries])
        scores = {name: own[rows] for name, own in self.scores.items()}
        return CandidateRows(groups, self.items[rows], self.fused[rows], scores, self.logarithmic)


@dataclass(frozen=True)
class Shard:
    """Its slates have the same `part` and `name`, and the same rows."""

    window: str
    part: str
    name: str

    def write(self, folder: Path, asked: np.ndarray, rows: CandidateRows, kept: np.ndarray) -> None:
        """Of the window's queries that were `asked` about, only the `kept` ones' rows are stored."""
        rows = rows.take(kept)
        arrays = {
            "asked": asked,
            "queries": asked[kept],
            "offsets": rows.groups.offsets,
            "items": rows.items,
            "fused": rows.fused,
        }
        arrays |= {"logarithmic": np.array(rows.logarithmic, str)}
        arrays |= {f"score.{name}": own for name, own in rows.scores.items()}
        write_arrays(folder / self.part / f"{self.name}.npz", arrays)

    def asked(self, folder: Path) -> np.ndarray:
        return read_arrays(folder / self.part / f"{self.name}.npz", ["asked"])["asked"]

    def read(self, folder: Path) -> tuple[np.ndarray, CandidateRows]:
        """The numbers of its queries within the window, and their candidates."""
        own = read_arrays(folder / self.part / f"{self.name}.npz")
        scores = {key.removeprefix("score."): values for key, values in own.items() if key.startswith("score.")}
        rows = CandidateRows(Groups(own["offsets"]), own["items"], own["fused"], scores, own["logarithmic"].tolist())
        return own["queries"], rows


def read_shards(folders: Folders) -> list[Shard]:
    """A window's shards lie together."""
    return [Shard(**own) for own in read_json(folders.candidates / SHARDS)]

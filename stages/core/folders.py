"""Where each step keeps its outputs. These paths mirror dvc.yaml."""

from dataclasses import dataclass
from pathlib import Path

PARTS = ("validation", "test")


@dataclass(frozen=True)
class Folders:
    """One data set's outputs under `work/NAME`, or the copy of its models under `models/NAME`."""

    root: Path

    @classmethod
    def of(cls, dataset: str) -> Folders:
        return cls(Path("work", dataset).absolute())

    @property
    def workspace(self) -> Path:
        return self.root.parents[1]

    @property
    def prepared(self) -> Path:
        return self.root / "prepared"

    @property
    def facts(self) -> Path:
        return self.prepared / "catalogue" / "facts.json"

    @property
    def window_queries(self) -> Path:
        return self.root / "queries"

    @property
    def log(self) -> Path:
        return self.root / "frames" / "log"

    @property
    def idea_features(self) -> Path:
        return self.root / "frames" / "features"

    @property
    def candidates(self) -> Path:
        return self.root / "candidates"

    @property
    def retrievers(self) -> Path:
        return self.root / "retrievers"

    @property
    def statistics(self) -> Path:
        return self.root / "statistics"

    @property
    def slate_settings(self) -> Path:
        return self.statistics / "slates.json"

    @property
    def slates(self) -> Path:
        return self.root / "slates"

    @property
    def retrieved(self) -> Path:
        return self.root / "retrieved"

    @property
    def scores(self) -> Path:
        return self.root / "scores"

    @property
    def ensemble(self) -> Path:
        return self.root / "ensemble"

    @property
    def ranks(self) -> Path:
        return self.root / "ranks.parquet"

    def rankers(self, group: str) -> Path:
        return self.root / "rankers" / group

    def ranker(self, group: str, name: str) -> Path:
        return self.rankers(group) / name

    def shards(self, part: str) -> list[Path]:
        return sorted((self.slates / part).glob("*.parquet"))

    def queries(self, part: str) -> Path:
        return self.slates / "queries" / f"{part}.parquet"

    def tails(self, part: str) -> Path:
        return self.candidates / "tails" / f"{part}.parquet"

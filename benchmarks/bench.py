"""Fresh workspaces and measured commands, for the rows of the speed table."""

import argparse
import json
import shlex
import shutil
import sys
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, measure
from stages.commands.shared.params_file import edited
from stages.core import machine
from stages.core.files import read_json, write_json, write_text
from stages.core.settings import PARAMS

KIT = Path(__file__).parents[1]
Row = tuple[str, str, str]


@dataclass(frozen=True)
class Run:
    """One `dvc repro`. `rows` is what each ranker learnt from."""

    workspace: Path
    cost: Cost
    metrics: dict[str, Any]
    rows: dict[str, int]

    def tested(self, metric: str = "mrr") -> float:
        splits = [self.metrics[split] for split in ("leaderboard", "final") if split in self.metrics]
        return sum(own[metric] * own["queries"] for own in splits) / sum(own["queries"] for own in splits)


@dataclass
class Bench:
    options: argparse.Namespace
    details: list[str]

    def run(self, folder: Path, *command: object) -> Cost:
        cost, known = measure(folder, *command), len(self.details)
        self.details.append(f"{folder.name}: {' '.join(Path(str(word)).name for word in command)}: {cost}")
        self.details += [f"    {name}: {seconds:.1f} s, {peak:.1f} GB" for name, (seconds, peak) in cost.stages.items()]
        print(*self.details[known:], sep="\n", file=sys.stderr)
        return cost

    def simulated(self, competition: str, scale: float) -> Path:
        work, seed = self.options.work, self.options.seed
        if not (folder := work / f"{competition}-{scale}-{seed}").exists():
            self.run(work, "shortlist", "simulate", competition, "--scale", scale, "--seed", seed, "--output", folder)
        return folder

    def repro(self, workspace: Path, changes: Mapping[str, Any]) -> Run:
        """Set dotted keys in a workspace's params.yaml and run it."""
        with chdir(workspace):
            write_text(PARAMS, edited(changes)[0])
        cost = self.run(workspace, "dvc", "repro")
        summaries = workspace.glob("work/data/rankers/*/*/summary.json")
        rows = {path.parent.name: read_json(path)["rows"] for path in summaries}
        return Run(workspace, cost, read_json(workspace / "metrics" / "data.json"), rows)

    def pipeline(self, source: Path, preset: str, changes: Mapping[str, Any] | None = None) -> Run:
        """A fresh workspace's whole run. It starts with this checkout's compiled kernels."""
        workspace = self.options.work / f"{preset}-{source.name}"
        shutil.rmtree(workspace, ignore_errors=True)
        self.run(self.options.work, "shortlist", "init", workspace)
        self.run(workspace, "shortlist", "use", source, "--name", "data", "--preset", preset)
        run = self.repro(workspace, changes or {})
        write_json(workspace / "run.json", {"cost": asdict(run.cost), "metrics": run.metrics, "rows": run.rows})
        # The next workspace starts with the kernels that this one compiled.
        for cache in (workspace / "stages").rglob("*.nb[ic]"):
            (target := KIT / cache.relative_to(workspace)).parent.mkdir(exist_ok=True)
            shutil.copyfile(cache, target)
        return run

    def finished(self, source: Path, preset: str) -> Run:
        """The run that an earlier row made of this data, or else a new one."""
        workspace = self.options.work / f"{preset}-{source.name}"
        if not (workspace / "run.json").exists():
            return self.pipeline(source, preset)
        stored = read_json(workspace / "run.json")
        return Run(workspace, Cost(**stored["cost"]), stored["metrics"], stored["rows"])

    def driver(self, *command: object, folder: Path = KIT) -> tuple[Cost, dict[str, float]]:
        cost = self.run(folder, *command)
        return cost, json.loads(cost.output.splitlines()[-1])

    def peer(self, command: str, source: Path, *more: str) -> tuple[Cost, dict[str, float]]:
        return self.driver(*shlex.split(command), source, "--threads", machine.threads(), *more)

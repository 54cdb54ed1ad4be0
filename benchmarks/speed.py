"""Time and memory of the kit as users call it, against its targets and its peers.

Each row is stored under --work when it ends, so the rows can be run one at a time. The table shows all that are stored.
"""

import argparse
import json
import shlex
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import Cost, disk, measure
from stages.core import machine
from stages.core.files import read_json, write_json

KIT = Path(__file__).parents[1]
Row = tuple[str, str, str]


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
        folder = self.options.work / f"{competition}-{scale}-{self.options.seed}"
        if not folder.exists():
            self.run(
                self.options.work,
                "shortlist",
                "simulate",
                competition,
                "--scale",
                scale,
                "--seed",
                self.options.seed,
                "--output",
                folder,
            )
        return folder

    def pipeline(self, source: Path, preset: str) -> tuple[Path, Cost, dict[str, Any]]:
        """A fresh workspace's whole `dvc repro`. It starts with this checkout's compiled kernels."""
        workspace = self.options.work / f"{preset}-{source.name}"
        shutil.rmtree(workspace, ignore_errors=True)
        self.run(self.options.work, "shortlist", "init", workspace)
        self.run(workspace, "shortlist", "use", source, "--name", "data", "--preset", preset)
        cost = self.run(workspace, "dvc", "repro")
        # The next workspace starts with the kernels that this one compiled.
        for cache in (workspace / "stages").rglob("*.nb[ic]"):
            (target := KIT / cache.relative_to(workspace)).parent.mkdir(exist_ok=True)
            shutil.copyfile(cache, target)
        return workspace, cost, read_json(workspace / "metrics" / "data.json")

    def driver(self, *command: object, folder: Path = KIT) -> tuple[Cost, dict[str, float]]:
        cost = self.run(folder, *command)
        return cost, json.loads(cost.output.splitlines()[-1])

    def peer(self, command: str, source: Path, *more: str) -> tuple[Cost, dict[str, float]]:
        return self.driver(*shlex.split(command), source, "--threads", machine.threads(), *more)


def tested(metrics: dict[str, Any]) -> float:
    splits = [metrics["leaderboard"], metrics["final"]]
    return sum(own["mrr"] * own["queries"] for own in splits) / sum(own["queries"] for own in splits)


def _against_rectools(bench: Bench, source: Path) -> str:
    _, ours, metrics = bench.pipeline(source, "fast")
    theirs, scored = bench.peer(bench.options.rectools, source)
    return (
        f"{ours}, MRR {tested(metrics):.4f}; RecTools {theirs}, MRR {scored['mrr']:.4f}: "
        f"{theirs.seconds / ours.seconds:.1f}x, {ours.peak / theirs.peak:.0%} of its memory"
    )


def fast(bench: Bench) -> Iterator[Row]:
    yield "`fast`, Dressipi slice", "RecTools' MRR in half its time", _against_rectools(bench, bench.options.dressipi)


def fast_large(bench: Bench) -> Iterator[Row]:
    scale = bench.options.peer_scale
    measured = _against_rectools(bench, bench.simulated("dressipi", scale))
    yield f"`fast`, simulated Dressipi at scale {scale}", "5x RecTools, its MRR, 25% of its memory", measured


def default(bench: Bench) -> Iterator[Row]:
    workspace, cost, _ = bench.pipeline(bench.options.dressipi, "default")
    yield "default, Dressipi slice", "5 min", str(cost)
    yield "nothing changed", "2 s", str(bench.run(workspace, "dvc", "repro"))
    _, found = bench.driver(
        "env",
        f"PYTHONPATH={KIT}",
        sys.executable,
        "-m",
        "benchmarks.kernels",
        "forest",
        "data",
        "lightgbm_listwise",
        folder=workspace,
    )
    ratio, difference = found["lightgbm_s"] / found["ours_s"], found["largest_difference"]
    yield (
        "scoring slates with LightGBM",
        "4x `Booster.predict`",
        f"{ratio:.0f}x on {found['rows']:,} rows, largest difference {difference:.1g}",
    )
    for command in (["check"], ["score"], ["recommend", "data/data/test_final_sessions.csv", "--output", "lists.csv"]):
        bench.run(workspace, "shortlist", *command)
    shutil.copytree(workspace / "submissions", workspace / "first-submissions")
    shutil.copytree(workspace / "metrics", workspace / "first-metrics")
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace("lightgbm_listwise: {", "lightgbm_listwise: {seed: 1, ", 1))
    yield "one ranker's parameter changed", "45 s", str(bench.run(workspace, "dvc", "repro"))


def hotels(bench: Bench) -> Iterator[Row]:
    yield "default, Trivago slice", "5 min", str(bench.pipeline(bench.options.trivago, "default")[1])


def kernels(bench: Bench) -> Iterator[Row]:
    def ours(kind: str, source: Path) -> tuple[Cost, dict[str, float]]:
        return bench.driver(sys.executable, "-m", "benchmarks.kernels", kind, source)

    def inner(run: tuple[Cost, dict[str, float]]) -> float:
        return run[1]["fit_s"] + run[1]["predict_s"]

    for label, source in (("slice", bench.options.dressipi), ("full-size simulated", bench.simulated("dressipi", 1.0))):
        own = ours("rp3beta", source)
        peer = min(
            (
                bench.peer(bench.options.similarity, source, "--model", name)
                for name in ("similaripy_rp3beta", "implicit_cosine")
            ),
            key=inner,
        )
        measured = f"{inner(own):.2f} s against {inner(peer):.2f} s: {inner(peer) / inner(own):.1f}x; "
        measured += f"as whole processes, reading included, {peer[0].seconds / own[0].seconds:.1f}x"
        yield f"item-item fit and top 100, {label}", "2x similaripy or implicit", measured
        found = ours("vstan", source)[1]
        yield (
            f"session kNN, {label}",
            "10,000 sessions/s",
            f"{found['sessions'] / found['predict_s']:,.0f} sessions/s, MRR {found['mrr']:.4f}",
        )


def _full_size(bench: Bench, competition: str, target: str) -> Iterator[Row]:
    runs = {scale: bench.pipeline(bench.simulated(competition, scale), "default") for scale in (1.0, 0.1)}
    workspace, cost, _ = runs[1.0]
    rows = read_json(workspace / "work/data/rankers/trees/lightgbm_listwise/summary.json")["rows"]
    yield (
        f"default, full-size simulated {competition.title()}",
        target,
        f"{cost}, {disk(workspace):.1f} GB of disk; {rows:,} rows trained on",
    )
    small = runs[0.1][1]

    def growth(step: str) -> str:
        peaks = (max(peak for name, (_, peak) in run.stages.items() if step in name) for run in (small, cost))
        return "{:.1f} to {:.1f} GB".format(*peaks)

    measured = f"{cost.seconds / small.seconds:.1f}x; features {growth('features@')}, score {growth('score@')}"
    yield f"ten times the data, {competition.title()}", "12x the time", measured


def full_dressipi(bench: Bench) -> Iterator[Row]:
    yield from _full_size(bench, "dressipi", "20 min, 6 GB, 10 GB of disk")


def full_trivago(bench: Bench) -> Iterator[Row]:
    yield from _full_size(bench, "trivago", "60 min, 12 GB, 25 GB of disk")


def _paper(bench: Bench, preset: str, competition: str) -> Iterator[Row]:
    scale = bench.options.paper_scale
    cost = bench.pipeline(bench.simulated(competition, scale), preset)[1]
    measured = f"{cost} at scale {scale}" + (f"; projected {cost.seconds / scale / 3600:.1f} h" if scale < 1 else "")
    yield f"`{preset}`, simulated", "20 GB at full size", measured


def thesis(bench: Bench) -> Iterator[Row]:
    yield from _paper(bench, "thesis", "dressipi")


def layer6(bench: Bench) -> Iterator[Row]:
    yield from _paper(bench, "layer6", "trivago")


ROWS = {
    row.__name__: row
    for row in (fast, fast_large, default, hotels, kernels, full_dressipi, full_trivago, thesis, layer6)
}


def main() -> None:
    def path(given: str) -> Path:
        return Path(given).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {', '.join(ROWS)}")
    parser.add_argument("--work", type=path, required=True, help="a scratch folder with room for 40 GB")
    parser.add_argument("--dressipi", type=path, help="a real Dressipi data set")
    parser.add_argument("--trivago", type=path, help="a real Trivago data set")
    parser.add_argument("--rectools", help="the command of a RecTools driver")
    parser.add_argument("--similarity", help="the command of a driver for similaripy and implicit")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--peer-scale", type=float, default=1.0)
    parser.add_argument("--paper-scale", type=float, default=0.1)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.rows:
        bench = Bench(options, [])
        write_json(options.work / f"{name}.json", {"rows": list(ROWS[name](bench)), "details": bench.details})
    stored = [read_json(file) for name in ROWS if (file := options.work / f"{name}.json").exists()]
    print(
        *(line for own in stored for line in own["details"]), "\n| Work | Target | Measured |\n|---|---|---|", sep="\n"
    )
    print(*(f"| {' | '.join(row)} |" for own in stored for row in own["rows"]), sep="\n")


if __name__ == "__main__":
    main()

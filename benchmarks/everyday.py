"""Rows of the speed table for everyday runs, and those set against peers."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import KIT, Bench, Row
from benchmarks.measure import Cost
from benchmarks.records import tested

IDEA = """
def features(past, visible, candidates):
    rate = past.groupby("item_id").bought.mean().rename("conversion")
    usual = visible.join(rate, on="item_id").groupby("query_id").conversion.mean().rename("viewed_conversion")
    return candidates.join(rate, on="item_id").join(usual, on="query_id")
"""


def _against_rectools(bench: Bench, source: Path) -> str:
    ours = bench.pipeline(source, "fast")
    theirs, scored = bench.peer(bench.options.rectools, source)
    return (
        f"{ours.cost}, MRR {ours.tested():.4f}; RecTools {theirs}, MRR {scored['mrr']:.4f}: "
        f"{theirs.seconds / ours.cost.seconds:.1f}x, {ours.cost.peak / theirs.peak:.0%} of its memory"
    )


def fast(bench: Bench) -> Iterator[Row]:
    yield "`fast`, Dressipi slice", "RecTools' MRR in half its time", _against_rectools(bench, bench.options.dressipi)


def fast_large(bench: Bench) -> Iterator[Row]:
    scale = bench.options.peer_scale
    measured = _against_rectools(bench, bench.simulated("dressipi", scale))
    yield f"`fast`, simulated Dressipi at scale {scale}", "5x RecTools, its MRR, 25% of its memory", measured


def default(bench: Bench) -> Iterator[Row]:
    run = bench.pipeline(bench.options.dressipi, "default")
    workspace = run.workspace
    yield "default, Dressipi slice", "2.5 min", str(run.cost)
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
    changed = bench.repro(workspace, {"next_item.trees.lightgbm_listwise.seed": 9})
    yield "one ranker's parameter changed", "45 s", str(changed.cost)


def idea(bench: Bench) -> Iterator[Row]:
    """Probing is timed as a new process, imports included."""
    for preset in ("fast", "default"):
        workspace = bench.finished(bench.options.dressipi, preset).workspace
        probing = f"import shortlist\n{IDEA}\nprint(shortlist.open().probe(features))"
        (workspace / "probe.py").write_text(probing)
        yield f"probing a pandas feature, `{preset}`", "15 s", str(bench.run(workspace, sys.executable, "probe.py"))
    (workspace / "ideas" / "conversion.py").write_text(IDEA)
    cost = bench.repro(workspace, {"next_item.ideas.features": {"conversion": {}}}).cost
    ran = dict.fromkeys(name.partition("@")[0] for name in cost.stages)
    yield "adding it to the default", "no `retrieve` or `candidates`", f"{cost}: {', '.join(ran)}"


def hotels(bench: Bench) -> Iterator[Row]:
    yield "default, Trivago slice", "5 min", str(bench.pipeline(bench.options.trivago, "default").cost)


def described(bench: Bench) -> Iterator[Row]:
    for source in bench.options.described:
        run = bench.pipeline(source, "default")
        yield f"default, {source.name}", "none", f"{run.cost}, {tested(run)}"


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

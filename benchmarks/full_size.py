"""Rows of the speed table for simulated data of the competitions' own size."""

from collections.abc import Iterator
from contextlib import chdir

from benchmarks.bench import KIT, Bench, Row
from benchmarks.measure import Cost, disk
from stages.core.settings import param

PROBE = "lightgbm_listwise"


def _default(bench: Bench, competition: str, target: str) -> Iterator[Row]:
    run = bench.pipeline(bench.simulated(competition, 1.0), "default")
    measured = f"{run.cost}, {disk(run.workspace):.1f} GB of disk; {run.rows[PROBE]:,} rows trained on"
    yield f"default, full-size simulated {competition.title()}", target, measured


def full_dressipi(bench: Bench) -> Iterator[Row]:
    yield from _default(bench, "dressipi", "10 min, 6 GB, 6 GB of disk")


def full_trivago(bench: Bench) -> Iterator[Row]:
    yield from _default(bench, "trivago", "60 min, 12 GB, 25 GB of disk")


def _peak(cost: Cost, step: str) -> float:
    return max(peak for name, (_, peak) in cost.stages.items() if step in name)


def _growth(bench: Bench, competition: str) -> Iterator[Row]:
    large = bench.finished(bench.simulated(competition, 1.0), "default").cost
    small = bench.pipeline(bench.simulated(competition, 0.1), "default").cost
    peaks = (
        f"{step} {_peak(small, f'{step}@'):.1f} to {_peak(large, f'{step}@'):.1f} GB" for step in ("features", "score")
    )
    measured = f"{large.seconds / small.seconds:.1f}x; {', '.join(peaks)}"
    yield f"a tenth to full size, {competition.title()}", "12x the time, memory of a shard", measured


def growth_dressipi(bench: Bench) -> Iterator[Row]:
    yield from _growth(bench, "dressipi")


def growth_trivago(bench: Bench) -> Iterator[Row]:
    yield from _growth(bench, "trivago")


def cap_trivago(bench: Bench) -> Iterator[Row]:
    """Judged through one ranker. The validation queries stay the same, and the refit has no part in their scores."""
    capped, key = bench.finished(bench.simulated("trivago", 1.0), "default"), "shown_list.prepare.max_training_queries"
    with chdir(KIT):
        cap = param(key)
    changes = {key: 4 * cap, "shown_list.refit": False, "shown_list.use.trees": [PROBE], "shown_list.use.networks": []}
    raised = bench.repro(capped.workspace, changes)
    low, high = (run.metrics["models"][PROBE]["validation"]["mrr"] for run in (capped, raised))
    measured = (
        f"{high - low:.4f}: {low:.4f} at {cap:,} queries, {high:.4f} at {4 * cap:,} ({raised.rows[PROBE]:,} rows)"
    )
    yield "validation MRR lost to the cap, Trivago", "under 0.002", measured


def _paper_memory(bench: Bench, preset: str, competition: str, shortened: dict[str, object]) -> Iterator[Row]:
    """All the rows, with training cut short: memory depends on the former and time on the latter."""
    run = bench.pipeline(bench.simulated(competition, 1.0), preset, shortened)
    measured = (
        f"{run.cost.peak:.1f} GB, {disk(run.workspace):.1f} GB of disk; {max(run.rows.values()):,} rows trained on"
    )
    yield f"`{preset}`, full-size simulated, training cut short", "20 GB", measured


def thesis_memory(bench: Bench) -> Iterator[Row]:
    shortened: dict[str, object] = {f"next_item.trees.thesis_{kind}.rounds": 2 for kind in ("pointwise", "listwise")}
    yield from _paper_memory(bench, "thesis", "dressipi", shortened)


def layer6_memory(bench: Bench) -> Iterator[Row]:
    shortened = {
        # One fit of about as many rows as the refit has.
        "shown_list.refit": False,
        "shown_list.prepare.window_days": 0.15,
        "shown_list.use.networks": [],
        "shown_list.use.stacked": ["lstm_svd"],
        "shown_list.trees.gbm.rounds": 3,
        "shown_list.networks.lstm_svd.rounds": 1,
    }
    yield from _paper_memory(bench, "layer6", "trivago", shortened)


def _paper_time(bench: Bench, preset: str, competition: str) -> Iterator[Row]:
    scale = bench.options.paper_scale
    cost = bench.pipeline(bench.simulated(competition, scale), preset).cost
    measured = f"{cost}; projected {cost.seconds / scale / 3600:.1f} h at full size"
    yield f"`{preset}`, simulated at scale {scale}", "none", measured


def thesis_time(bench: Bench) -> Iterator[Row]:
    yield from _paper_time(bench, "thesis", "dressipi")


def layer6_time(bench: Bench) -> Iterator[Row]:
    yield from _paper_time(bench, "layer6", "trivago")

"""What each part of the next-item default adds: the validation metric with and without it, over two periods.

python -m benchmarks.parts DATA_FOLDER

Retrievers, features and the first cut are judged through one LightGBM ranker; rankers through the ensemble.
"""

import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np

from benchmarks.cells import run_cells
from stages.commands.shared.params_file import edited
from stages.core import machine
from stages.core.facts import Facts
from stages.core.folders import Folders
from stages.core.lists import Lists
from stages.core.metrics import Hits, bootstrap_interval
from stages.core.needs import lacking
from stages.core.query_files import read_queries
from stages.core.settings import PARAMS, param, rankers_in_use
from stages.features.next_item.settings import FAMILIES
from stages.prepare.next_item.history import TEST, History
from stages.prepare.next_item.queries import Queries

KIT, TASK, NAME, PROBE = Path(__file__).parents[1], "next_item", "data", "lightgbm_listwise"
LEFT_OUT = ("two_tower", "swing", "gru")
Outcome = tuple[np.ndarray, float]


def configure(values: dict[str, Any]) -> None:
    PARAMS.write_text(edited({f"{TASK}.{key}": value for key, value in values.items()})[0])


def seconds(notebook: str, **parameters: str) -> float:
    started = process_time()
    run_cells(notebook, look=False, dataset=NAME, **parameters)
    return process_time() - started


def make_slates() -> float:
    return seconds("candidates") + seconds("features")


def final_rewards() -> np.ndarray:
    seconds("ensemble")
    folders = Folders.of(NAME)
    answers = read_queries(folders.queries("validation"))[1]
    ranks = Lists.read(folders.ensemble / "validation.parquet").answer_ranks(answers)
    return Facts.read(folders.facts).metric.values(Hits.of_ranks(answers.groups, ranks))


def prepare_without_test() -> None:
    """Shrink the test window to a token, since only validation is measured."""
    seconds("prepare")
    folders = Folders.of(NAME)
    history = History.read(folders.prepared, TEST)
    history.take(slice(-100, None)).write(folders.prepared, TEST)
    Queries.read(folders, TEST, history.catalogue).take(slice(10)).write(folders.window_queries / TEST)


def upstream_parts() -> Iterator[tuple[str, Outcome, Outcome]]:
    """Each part's outcomes with it and without it."""
    use, candidates, original = param(f"{TASK}.use"), param(f"{TASK}.candidates"), PARAMS.read_text()
    fits = {kind: seconds("retrieve", model=kind) for kind in (*use["retrievers"], *LEFT_OUT)}

    def outcome(changes: dict[str, Any]) -> Outcome:
        configure({"use.trees": [PROBE], "use.networks": []} | changes)
        cost = make_slates() + seconds("rank", model=PROBE)
        found = final_rewards(), cost + sum(fits[kind] for kind in param(f"{TASK}.use.retrievers"))
        PARAMS.write_text(original)
        return found

    def but(names: list[str], name: str) -> list[str]:
        return [other for other in names if other != name]

    outcome({})  # The first run also loads the kernels.
    base = outcome({})
    has = Facts.read(Folders.of(NAME).facts).has
    for kind in (kind for kind in use["retrievers"] if not lacking("stages.retrieve", kind, has)):
        propose = {name: count for name, count in candidates["propose"].items() if name != kind}
        yield (
            f"retriever `{kind}`",
            base,
            outcome({"use.retrievers": but(use["retrievers"], kind), "candidates.propose": propose}),
        )
    for kind in LEFT_OUT:
        yield f"retriever `{kind}` (off)", outcome({"use.retrievers": [*use["retrievers"], kind]}), base
    for family in (name for name in use["features"] if not lacking(FAMILIES, name, has)):
        yield f"features `{family}`", base, outcome({"use.features": but(use["features"], family)})
    yield f"first cut to {candidates['keep']}", base, outcome({"candidates.keep": 5000})
    yield "sampling negatives", base, outcome({f"trees.{PROBE}.negatives": 0})


def ranker_parts() -> Iterator[tuple[str, Outcome, Outcome]]:
    make_slates()
    rankers, original = rankers_in_use(TASK), PARAMS.read_text()
    fits = {name: seconds("rank", group=group, model=name) for name, group in rankers.items()}

    def outcome(kept: list[str]) -> Outcome:
        configure(
            {f"use.{group}": [name for name in kept if rankers[name] == group] for group in ("trees", "networks")}
        )
        found = final_rewards(), sum(fits[name] for name in kept)
        PARAMS.write_text(original)
        return found

    base = outcome(list(rankers))
    for name in rankers:
        yield f"ranker `{name}`", base, outcome([other for other in rankers if other != name])
    yield "the ensemble, against `lightgbm_listwise` alone", base, outcome(["lightgbm_listwise"])


def main(data: Path) -> None:
    machine.keep_freed_memory()
    found = defaultdict(list)
    for skipped in (0, 1):
        with TemporaryDirectory() as scratch, chdir(scratch):
            shutil.copy(KIT / PARAMS, PARAMS)
            shutil.copytree(data, Path("data", NAME), ignore=shutil.ignore_patterns("test_*_purchases.csv"))
            PARAMS.write_text(edited({"datasets.shown_list": []})[0])
            configure({"refit": False, "prepare.skip_windows": skipped, "prepare.validation_share": 0.5})
            prepare_without_test()
            for parts in (upstream_parts, ranker_parts):
                for part, present, absent in parts():
                    found[part].append((present[0], absent[0], present[1] - absent[1]))
                    print(f"period {skipped + 1}, {part}: {present[0].mean() - absent[0].mean():+.4f}", file=sys.stderr)
    print(
        "| Part | With | Without | Gain, latest period | Gain, period before | 95% interval | CPU seconds |\n"
        + "|---" * 7
        + "|"
    )
    for part, periods in found.items():
        having, lacking = (np.concatenate([period[side] for period in periods]) for side in (0, 1))
        gains = [f"{period[0].mean() - period[1].mean():+.4f}" for period in periods]
        interval = "{:+.4f} to {:+.4f}".format(*bootstrap_interval(having - lacking))
        cells = part, f"{having.mean():.4f}", f"{lacking.mean():.4f}", *gains, interval, f"{periods[0][2]:.1f}"
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

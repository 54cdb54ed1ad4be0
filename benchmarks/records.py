"""From a benchmark's files to its test scores, each with a 95% interval, and the time of `dvc repro`.

A source is a folder of the papers' pickles, or anything else that `shortlist use` takes.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bench import Bench, Run
from stages.core.facts import Facts
from stages.core.folders import Folders
from stages.score.ranks import ENSEMBLE, Ranks


def tested(run: Run) -> str:
    """Each metric over all test queries, which count as independent."""
    folders = Folders(run.workspace / "work" / "data")
    ranks = Ranks.read(folders.ranks)
    hits = replace(ranks, rows=ranks.rows[ranks.rows.split != "validation"]).hits(ENSEMBLE)
    values = {metric.name: metric.values(hits) for metric in Facts.read(folders.facts).metrics}
    return ", ".join(
        f"{name} {own.mean():.4f} ± {1.96 * own.std() / np.sqrt(len(own)):.4f}" for name, own in values.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--work", type=Path, help="keep the workspaces in this folder; each takes up to 5 GB")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        options.work = (options.work or Path(scratch)).resolve()
        options.work.mkdir(parents=True, exist_ok=True)
        for source in options.sources:
            run = Bench(options, []).pipeline(source.resolve(), options.preset)
            print(f"{source}: {tested(run)}; {run.cost}")


if __name__ == "__main__":
    main()

"""`shortlist compare`: is the difference between two revisions more than noise?"""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo
from ruamel.yaml import YAML

from stages.commands.shared.datasets import checked_name, in_use
from stages.commands.shared.staleness import newer_than
from stages.core.errors import InputError
from stages.core.metrics import Metric, bootstrap_interval, verdict
from stages.core.settings import PARAMS, TASKS
from stages.score.ranks import Ranks

WORKSPACE = "workspace"


def _flat(values: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(values, dict) and values:
        for key, value in values.items():
            yield from _flat(value, f"{prefix}{key}.")
    else:
        yield prefix.rstrip("."), values


@dataclass(frozen=True)
class Result:
    """For each split: its `answers`, and each query's value of the `metric`."""

    answers: dict[str, pd.DataFrame]
    values: dict[str, pd.Series]
    metric: Metric
    params: dict[str, Any]

    @classmethod
    def read(cls, revision: str, name: str) -> Result:
        paths = f"work/{name}/ranks.parquet", str(PARAMS)
        try:
            if revision == WORKSPACE:
                stored, text = (Path(path).read_bytes() for path in paths)
            else:
                with Repo(rev=revision) as repo:
                    stored, text = (repo.dvcfs.read_bytes(path) for path in paths)
        except DvcException, OSError:
            raise InputError(
                f"'{revision}' is no revision with results for {name}; "
                f"run 'dvc repro' and commit dvc.lock, or 'dvc fetch --all-commits'"
            ) from None
        ranks, params = Ranks.read(BytesIO(stored)), YAML(typ="safe").load(text)
        keys = ["query_id", "answer"]
        splits = replace(ranks, rows=ranks.rows.sort_values(keys)).splits()
        answers = {split: own.rows[keys].reset_index(drop=True) for split, own in splits.items()}
        values = {split: pd.Series(own.values()) for split, own in splits.items()}
        used = {task: params[task] for task in TASKS if name in params["datasets"][task]}
        if not used:
            raise InputError(f"{name} is not in use in '{revision}', so its results there may be of other settings")
        if changed := newer_than(paths[0], None if revision == WORKSPACE else revision):
            fix = "run 'dvc repro' first" if revision == WORKSPACE else "name a commit that was made after 'dvc repro'"
            raise InputError(f"{name}: in '{revision}', {changed} changed after the results were made; {fix}")
        return cls(answers, values, ranks.metric, dict(_flat(used)))


def _line(split: str, before: pd.Series, after: pd.Series) -> str:
    low, high = bootstrap_interval((after - before).to_numpy())
    change = f"{after.mean() - before.mean():+.5f}  [{low:+.5f}, {high:+.5f}]"
    change += f"  {verdict(low, high)}, {len(before):,} queries"
    return f"  {split:<12} {before.mean():.5f} -> {after.mean():.5f}  {change}"


def _report(name: str, revisions: tuple[str, str]) -> Iterator[str]:
    before, after = (Result.read(revision, name) for revision in revisions)
    if before.metric.name != after.metric.name:
        raise InputError(f"{name}: {revisions[0]} and {revisions[1]} differ in their metric")
    same = [split for split, answers in before.answers.items() if answers.equals(after.answers.get(split))]
    paired = {split: (before.values[split], after.values[split]) for split in same}
    if "validation" not in paired:
        raise InputError(
            f"{name}: the validation queries of {revisions[0]} and {revisions[1]} differ, "
            f"so their scores cannot be paired; use the same data and prepare settings"
        )
    yield f"{name}: {after.metric} from {revisions[0]} to {revisions[1]}, and the paired difference's 95% interval"
    yield _line("validation", *paired.pop("validation"))
    if paired:
        yield "Test labels, for the record; choose on validation:"
        yield from (_line(split, *pair) for split, pair in paired.items())
    changed = [key for key in before.params | after.params if before.params.get(key) != after.params.get(key)]
    # A section that was empty and now has keys shows as those keys.
    changed = [key for key in changed if not any(other.startswith(f"{key}.") for other in changed)]
    yield "Parameters that differ:" if changed else "No parameter differs."
    yield from (f"  {key}: {before.params.get(key, '-')} -> {after.params.get(key, '-')}" for key in changed)


def main(arguments: Namespace) -> None:
    for name in [checked_name(arguments.name)] if arguments.name else in_use():
        print("\n".join(_report(name, (arguments.before, arguments.after))))

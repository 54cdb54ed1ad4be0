"""Taking in a benchmark as the papers since SR-GNN share it: pickled lists of item numbers.

It becomes a described competition, so nothing pickled is stored or read again.
"""

import pickle
from io import BytesIO
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from stages.competitions.shared.description import FILE
from stages.core.errors import InputError
from stages.read.sources import MAX_PACKING_RATIO

SESSIONS, TEST = "all_train_seq.txt", "test.txt"
DESCRIPTION = """\
title: pickled benchmark
events: {file: train.csv, session: session_id, item: item_id, order: rows}
test_events: {file: test.csv}
task: {query: session, answer: next}
metrics: [mrr@20, hit_rate@20]
sample: sample_submission.csv
labels: solution.csv
"""


class _PlainValues(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only plain lists of numbers are loaded")


def _load(path: Path) -> Any:
    try:
        return _PlainValues(BytesIO(path.read_bytes())).load()
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise InputError(f"{path.name}: cannot be read as a pickle: {error or type(error).__name__}") from None


def _events(sessions: Any, path: Path, first_id: int) -> pd.DataFrame:
    if not (
        isinstance(sessions, list | tuple)
        and sessions
        and all(isinstance(own, list | tuple) and own for own in sessions)
    ):
        raise InputError(f"{path.name}: must hold a list of sessions, each a list of at least one item")
    sizes = list(map(len, sessions))
    # A pickle can name one long list many times over.
    if sum(sizes) > MAX_PACKING_RATIO * path.stat().st_size:
        raise InputError(f"{path.name}: unpacks to more than {MAX_PACKING_RATIO} items a byte")
    items = [item for own in sessions for item in own]
    if any(type(item) is not int or not 0 <= item < 1 << 63 for item in items):
        raise InputError(f"{path.name}: items must be whole numbers from 0")
    return pd.DataFrame({"session_id": np.repeat(first_id + np.arange(len(sizes)), sizes), "item_id": items})


def convert(folder: Path, target: Path) -> None:
    """Every test prefix is a query, and all of them together are the final set."""
    if not (folder / TEST).is_file():
        raise InputError(f"{TEST} is missing beside {SESSIONS}")
    train, test = _events(_load(folder / SESSIONS), folder / SESSIONS, 1), _load(folder / TEST)
    if not (
        isinstance(test, list | tuple)
        and len(test) == 2
        and all(isinstance(own, list) for own in test)
        and len(test[0]) == len(test[1])
    ):
        raise InputError(f"{TEST}: must hold a list of prefixes and an equally long list of their answers")
    first_id = int(train.session_id.max()) + 1
    prefixes = _events(test[0], folder / TEST, first_id)
    answers = _events([[item] for item in test[1]], folder / TEST, first_id).rename(columns={"item_id": "prediction"})
    tables = {
        "train": train,
        "test": prefixes,
        "sample_submission": answers.assign(prediction="1 2 3"),
        "solution": answers,
    }
    for name, table in tables.items():
        table.to_csv(target / f"{name}.csv", index=False, lineterminator="\n")
    (target / FILE).write_text(DESCRIPTION, encoding="utf-8")
    print(f"Read {first_id - 1:,} training sessions and {len(answers):,} test prefixes.")

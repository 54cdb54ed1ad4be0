"""`shortlist recommend`: rank new sessions, users or shown lists with the stored models, without a refit."""

import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa

from stages.commands.shared.datasets import only_one
from stages.competitions.shared.layouts import SubmissionLayout
from stages.core.errors import InputError
from stages.core.lists import Lists
from stages.core.parallel import progress
from stages.read.sources import parts_of
from stages.serve.bundle import MODELS
from stages.serve.models import Models
from stages.submit.writing import write_submission


def _recommend(
    path: Path, name: str | None, encoding: str | None, scratch: Path
) -> tuple[SubmissionLayout, Iterable[Lists]]:
    models = Models.read(MODELS / only_one(name, "--name"), scratch)
    serving = import_module(f"stages.serve.{models.rules.task.section}")
    return models.rules.submission, progress(
        serving.rank(models, parts_of([path], scratch / "parts", encoding)), "shards"
    )


def recommend_frame(sessions: Path | pd.DataFrame, name: str | None) -> pd.DataFrame:
    """Ids come back as text."""
    with TemporaryDirectory() as scratch:
        if isinstance(sessions, pd.DataFrame):
            sessions.to_csv(path := Path(scratch, "sessions.csv"), index=False)
        layout, ranked = _recommend(path if isinstance(sessions, pd.DataFrame) else sessions, name, None, Path(scratch))
        return pa.concat_tables(map(layout.table, ranked)).to_pandas()


def main(arguments: Namespace) -> None:
    if arguments.output and arguments.output.exists():
        raise InputError(f"{arguments.output}: exists; name a new file")
    with TemporaryDirectory() as scratch:
        path = arguments.output or Path(scratch, "lists.csv")
        with redirect_stdout(sys.stderr):
            write_submission(*_recommend(arguments.sessions, arguments.name, arguments.encoding, Path(scratch)), path)
        if not arguments.output:
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)

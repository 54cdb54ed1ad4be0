"""The submit step."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.lists import Lists, find, text
from stages.core.settings import rankers_in_use
from stages.read.tables import connect
from stages.read.writing import write_csv
from stages.submit.bundle import write_bundle

SUBMISSIONS = Path("submissions")


def write_submission(competition: ModuleType, shards: Iterable[Lists], path: Path) -> None:
    rows = pa.concat_tables(competition.submission_table(lists) for lists in shards)
    with connect() as database:
        write_csv(database.from_arrow(rows), path)


def _of_queries(path: Path, query_ids: pa.Array) -> Iterator[Lists]:
    for lists in Lists.read_shards(path):
        yield lists.take(np.flatnonzero(find(lists.query_ids, query_ids) < len(query_ids)))


def submit(task: str, dataset: str) -> dict[str, int]:
    """Write the submissions and `models/NAME`; return the number of queries in each file."""
    folders, source = Folders.of(dataset), read_json(Folders.of(dataset).source)
    competition, queries, counts = (
        competitions.named(source["competition"]),
        pq.ParquetFile(folders.queries("test")).read(),
        {},
    )
    for name, splits in competition.SUBMISSIONS.items():
        wanted = text(queries["query_id"].filter(np.isin(np.array(queries["split"], str), splits)))
        write_submission(
            competition, _of_queries(folders.ensemble / "test.parquet", wanted), SUBMISSIONS / dataset / name
        )
        counts[name] = len(wanted)
    write_bundle(folders, rankers_in_use(task), source)
    return counts

"""The submit step."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.core.lists import Lists, find, text
from stages.core.settings import rankers_in_use
from stages.read.database import connect
from stages.read.writing import write_csv
from stages.submit.bundle import write_bundle
from stages.submit.checks import Submission

SUBMISSIONS = Path("submissions")


def write_submission(competition: ModuleType, shards: Iterable[Lists], path: Path) -> None:
    rows = pa.concat_tables(competition.submission_table(lists) for lists in shards)
    with connect() as database:
        write_csv(database.from_arrow(rows), path)


def _of_queries(path: Path, query_ids: pa.Array) -> Iterator[Lists]:
    for lists in Lists.read_shards(path):
        yield lists.take(np.flatnonzero(find(lists.query_ids, query_ids) < len(query_ids)))


def submit(task: str, dataset: str) -> dict[str, int]:
    """Write the submissions, if all are valid, and `models/NAME`; return the number of queries in each file."""
    folders, source = Folders.of(dataset), read_json(Folders.of(dataset).source)
    competition, queries = competitions.named(source["competition"]), pq.ParquetFile(folders.queries("test")).read()
    length, counts = competition.list_length(read_json(folders.ensemble / "ensemble.json")["length"] or np.inf), {}
    (target := SUBMISSIONS / dataset).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", target) as scratch:
        for name, splits in competition.SUBMISSIONS.items():
            wanted = text(queries["query_id"].filter(np.isin(np.array(queries["split"], str), splits)))
            write_submission(competition, _of_queries(folders.ensemble / "test.parquet", wanted), Path(scratch, name))
            Submission(Path(scratch, name), competitions.data_folder(dataset), competition, length).check()
            counts[name] = len(wanted)
        for name in counts:
            Path(scratch, name).replace(target / name)
    write_bundle(folders, rankers_in_use(task), source)
    return counts

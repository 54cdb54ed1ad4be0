"""The prepare step for next-item data."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import replacing_folder, write_arrays, write_json
from stages.core.folders import Folders
from stages.core.settings import param, section
from stages.prepare.next_item.encode import encode
from stages.prepare.next_item.history import TEST, History
from stages.prepare.next_item.queries import Queries, check_enough_candidates, ordered_views
from stages.prepare.next_item.windows import Settings, Window, cut_windows
from stages.read.tables import connect


@dataclass(frozen=True)
class Prepared:
    log: History
    windows: dict[str, Window]
    test: Queries

    def looks_whole(self) -> bool:
        """Whether training sessions are clearly longer than test ones, as when only those are cut."""
        views = self.log.sessions.groups.sizes - self.log.answered
        return bool(len(self.test) and views.mean() > 1.1 * self.test.sessions.groups.sizes.mean())


def load(folder: Path, settings: Settings, length: int) -> Prepared:
    """Read, check and cut a data set. Test labels are never opened."""
    competition = competitions.of_folder(folder)
    with connect() as database:
        competition.read(database, folder)
        log, ids = encode(database, competition.ALLOWS_REPEATS)
        test = Queries.of_table(ordered_views(database, "test_views"), log.catalogue)
    windows = cut_windows(log, ids, settings)
    check_enough_candidates(test, windows[TEST].allowed, log.catalogue.repeats, length)
    # Pairwise kernels are quadratic in a session's length, so a bot's session is cut short here.
    log = replace(log, sessions=log.sessions.last(settings.max_views))
    return Prepared(log, windows, test.take(settings.sampled(len(test))))


def load_with_params(folder: Path) -> Prepared:
    return load(folder, section(Settings, "next_item.prepare"), param("next_item.list_length"))


def _describe(window: Window) -> dict[str, int]:
    splits = window.queries.splits if window.queries else np.array([])
    return {
        "history_start": window.history.start,
        "history_stop": window.history.stop,
        "candidates": int(window.allowed.sum()),
        "training_queries": int((splits == "train").sum()),
        "validation_queries": int((splits == "validation").sum()),
    }


def prepare(dataset: str) -> dict[str, dict[str, int]]:
    """Write the catalogue, the histories and each window's queries; return the windows' sizes."""
    folders = Folders.of(dataset)
    prepared = load_with_params(competitions.data_folder(dataset))
    sessions = prepared.log.sessions
    summary = {name: _describe(window) for name, window in prepared.windows.items()}
    with replacing_folder(folders.prepared) as folder:
        prepared.log.catalogue.write(folder)
        arrays = {"offsets": sessions.groups.offsets, "items": sessions.items, "times": sessions.times}
        arrays |= {f"allowed_{name}": window.allowed for name, window in prepared.windows.items()}
        write_arrays(folder / "sessions.npz", arrays | {"answered": prepared.log.answered})
        write_json(folder / "windows.json", summary)
        write_json(
            folder / "catalogue" / "source.json",
            competitions.describe(competitions.data_folder(dataset), len(sessions)),
        )
        for name, window in prepared.windows.items():
            if window.queries is not None:
                pq.write_table(window.queries.table(), folder / f"{name}.parquet")
    with replacing_folder(folders.test_queries) as folder:
        pq.write_table(prepared.test.table(), folder / f"{TEST}.parquet")
    return summary

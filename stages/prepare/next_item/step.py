"""The prepare step for next-item data."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.core.files import replacing_folder, write_arrays, write_json
from stages.core.folders import Folders
from stages.core.settings import param, section
from stages.prepare.next_item.clean import check_item_ids, clean
from stages.prepare.next_item.encode import encode, repeat_share
from stages.prepare.next_item.history import SESSION_IDS, TEST, History
from stages.prepare.next_item.likeness import MIN_REPEAT_SHARE, looks_like_answers
from stages.prepare.next_item.queries import Queries, check_enough_candidates, ordered_views
from stages.prepare.next_item.windows import Settings, Window, cut_windows
from stages.read.database import connect


@dataclass(frozen=True)
class Prepared:
    """`source` describes the data set to later steps."""

    log: History
    session_ids: pa.Array
    windows: dict[str, Window]
    test: Queries
    source: dict[str, Any]


def _choose_repeats(share: float, wanted: bool | None) -> bool:
    repeats = share >= MIN_REPEAT_SHARE if wanted is None else wanted
    print(
        f"{share:.2%} of the training answers were viewed earlier in their session. Viewed items are "
        f"{'' if repeats else 'not '}recommended{'' if wanted is None else ', as set by --repeats'}."
    )
    return repeats


def load(folder: Path, settings: Settings, list_length: int, *, new: bool = False) -> Prepared:
    """Read, check and cut a data set. Test labels are never opened. A `new` one's files must also share their ids."""
    competition, source = competitions.of_folder(folder), competitions.describe(folder)
    with connect() as database:
        competition.read(database, folder)
        clean(database)
        if new:
            check_item_ids(database)
        repeats = competition.ALLOWS_REPEATS and _choose_repeats(repeat_share(database), source.get("repeats"))
        log, ids = encode(database, repeats)
        test = Queries.of_table(ordered_views(database, "test_views"), log.catalogue)
    mirror = getattr(competition, "CANDIDATES_ARE_ANSWERS", False) and looks_like_answers(log)
    windows, length = cut_windows(log, ids, settings, mirror=mirror), competition.list_length(list_length)
    check_enough_candidates(test, windows[TEST].allowed, repeats, length)
    if log.allowed.any():
        kind = "its own purchases, since the list looks like the test's" if mirror else "the same list as the test"
        print(f"The candidate list has {log.allowed.sum():,} items. Validation chooses among {kind}.")
    if length != list_length:
        print(f"{competition.TITLE} lists have {length} items, whatever next_item.list_length says.")
    source |= {"training_sessions": len(ids), "list_length": length, "candidate_list": bool(log.allowed.any())}
    # Pairwise kernels are quadratic in a session's length, so a bot's session is cut short here.
    return Prepared(replace(log, sessions=log.sessions.last(settings.max_views)), ids, windows, test, source)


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
        write_json(folder / "catalogue" / "source.json", prepared.source)
        pq.write_table(pa.table({"session_id": prepared.session_ids}), folder / SESSION_IDS)
        for name, window in prepared.windows.items():
            if window.queries is not None:
                pq.write_table(window.queries.table(), folder / f"{name}.parquet")
    with replacing_folder(folders.test_queries) as folder:
        pq.write_table(prepared.test.table(), folder / f"{TEST}.parquet")
    return summary

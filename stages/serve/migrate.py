"""Models of format 1 as format 2. The stored files stay as they are: the result links to them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages import competitions
from stages.competitions import own_log
from stages.core.facts import Facts
from stages.core.files import stored, write_json
from stages.core.folders import Folders
from stages.core.lists import text


def from_format_1(folder: Path, description: dict[str, Any], target: Path) -> Folders:
    shutil.copytree(folder, target, copy_function=lambda source, link: Path(link).symlink_to(source))
    folders, name = Folders(target), description["competition"]
    catalogue = folders.prepared / "catalogue"
    rules = own_log.Competition.rules_of(description) if name == "own_log" else competitions.named(name).RULES
    known = {key: description[key] for key in ("competition", "simulated", "training_sessions")}
    Facts(rules=rules.model_dump(), **known).write(folders.facts)
    (folders.statistics / "recipe.json").rename(folders.slate_settings)
    # The defaults are what format 1 took for granted: sessions, no users, and ages in days.
    write_json(catalogue / "traits.json", {})
    pq.write_table(pa.table({"user_id": text([])}), catalogue / "users.parquet")
    if (path := catalogue / "ledger" / "neighbours" / "sums.npy").exists():
        with stored(path.resolve()):
            sums = np.load(path, allow_pickle=False)
        path.unlink()
        np.save(path, sums.view([("transitions", np.float32)]))
    return folders

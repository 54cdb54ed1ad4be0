"""`shortlist use`: check a data set, copy it to `data/NAME`, track it and make it the one in use."""

import filecmp
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

from stages import competitions
from stages.commands.shared import own_log
from stages.commands.shared.datasets import checked_name
from stages.commands.shared.params_file import edited, read_preset
from stages.commands.shared.sources import unpack
from stages.commands.shared.tools import call
from stages.core.errors import InputError
from stages.core.files import replacing_folder, write_text
from stages.core.settings import PARAMS, TASKS, param, parse
from stages.prepare.next_item import step as next_item
from stages.prepare.shown_list import step as shown_list
from stages.read.tables import connect


def _fill(arguments: Namespace, folder: Path) -> None:
    columns = arguments.session, arguments.item, arguments.time
    if not any([*columns, arguments.event, arguments.target, arguments.items, arguments.holdout is not None]):
        unpack(arguments.source, folder)
    elif not all(columns) or (arguments.event is None) != (arguments.target is None):
        raise InputError("a log of your own needs --session, --item and --time; --event and --target go together")
    else:
        holdout = 0.1 if arguments.holdout is None else arguments.holdout
        own_log.convert(
            own_log.Log(arguments.source, *columns, arguments.event, arguments.target, arguments.items, holdout), folder
        )


def _check(folder: Path, name: str, preset: dict[str, Any]) -> str:
    """Read the whole data set as the pipeline will; return the text of params.yaml that selects it."""
    competition = competitions.of_folder(folder)
    if (size := sum(path.stat().st_size for path in folder.iterdir())) > 10**8:
        print(f"Checking {size / 1e6:,.0f} MB of data, which takes about a minute a gigabyte.", flush=True)
    values = preset | {f"datasets.{task}": [name] * (task == competition.TASK) for task in (*TASKS, "simulated")}
    text, params = edited(values)
    own = params[competition.TASK]
    with connect() as database:
        labelled = competition.answers(database, folder)
    if competition.TASK == "next_item":
        prepared = next_item.load(
            folder, parse(next_item.Settings, own["prepare"], "next_item.prepare"), own["list_length"]
        )
        cut = competition.CUTS_TEST_SESSIONS and prepared.looks_whole()
        if cut != own["prepare"].get("cut_sessions", True):
            print(
                f"Set next_item.prepare.cut_sessions to {str(cut).lower()}, "
                f"so that validation sessions are as long as test ones."
            )
            text = edited(values | {"next_item.prepare.cut_sessions": cut})[0]
    else:
        shown_list.load(folder, parse(shown_list.Settings, own["prepare"], "shown_list.prepare"))
    print(f"Checked a {competition.TITLE} data set, {'with' if labelled else 'without'} test labels.")
    return text


def _same_files(one: Path, other: Path) -> bool:
    names = sorted(path.name for path in one.iterdir())
    return (
        names == sorted(path.name for path in other.iterdir())
        and filecmp.cmpfiles(one, other, names, shallow=False)[0] == names
    )


def _is_versioned(target: Path) -> bool:
    """Whether git holds the folder's pointer, and DVC's cache the folder as it is now."""
    pointer = f"{target}.dvc"
    committed = not call("git", "cat-file", "-e", f"HEAD:./{pointer}", check=False).returncode
    unchanged = committed and not call("git", "diff", "--quiet", "HEAD", "--", pointer, check=False).returncode
    return unchanged and not call("dvc", "status", "--quiet", pointer, check=False).returncode


def main(arguments: Namespace) -> None:
    source: Path = arguments.source
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    name = checked_name(
        arguments.name or re.sub(r"[^\w-]+", "-", source.resolve().name.partition(".")[0], flags=re.ASCII).strip("-_")
    )
    if name in param("simulate"):
        raise InputError(f"'{name}' is the name of a demo, whose folder DVC rewrites; choose another with --name")
    target, preset = competitions.data_folder(name), read_preset(arguments.preset) if arguments.preset else {}
    if target.resolve() == source.resolve():
        text = _check(target, name, preset)
    elif any(target.resolve() in path.resolve().parents for path in (source, arguments.items or source)):
        raise InputError(f"{source}: lies in {target}, which would be replaced; choose another name with --name")
    else:
        with replacing_folder(target) as folder:
            _fill(arguments, folder)
            if target.exists() and not _same_files(folder, target) and not _is_versioned(target):
                raise InputError(
                    f"{target} holds other data that is not safely versioned; "
                    f"run 'dvc add {target}' and commit {target}.dvc, or choose another --name"
                )
            text = _check(folder, name, preset)
    call("dvc", "add", str(target))
    write_text(PARAMS, text)
    print(f"{target} is in use. Run 'dvc repro', and commit {target}.dvc with {PARAMS} and dvc.lock.")

"""`shortlist use`: check a data set, copy it to `data/NAME`, track it and make it the one in use."""

import filecmp
import re
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from stages import competitions
from stages.commands.shared import own_log, versions
from stages.commands.shared.datasets import checked_name, in_use
from stages.commands.shared.params_file import edited, editing, read_preset
from stages.commands.shared.sources import unpack
from stages.core.errors import InputError
from stages.core.files import replacing_folder, write_text
from stages.core.settings import PARAMS, TASKS, param, parse
from stages.prepare.next_item import step as next_item
from stages.prepare.next_item.likeness import looks_whole
from stages.prepare.shown_list import step as shown_list
from stages.read.checks import check_matches
from stages.read.database import connect

_CUT = "next_item.prepare.cut_sessions"


def _log_options(arguments: Namespace) -> dict[str, Any]:
    given = {field.name: getattr(arguments, field.name, None) for field in fields(own_log.Log)}
    return {name: value for name, value in given.items() if value is not None and name != "encoding"}


def _fill(arguments: Namespace, folder: Path) -> None:
    if not (options := _log_options(arguments)):
        unpack(arguments.source, folder, arguments.encoding)
    elif not {"session", "item", "time"} <= {*options} or ("event" in options) != ("target" in options):
        raise InputError("a log of your own needs --session, --item and --time; --event and --target go together")
    else:
        own_log.convert(own_log.Log(arguments.source, encoding=arguments.encoding, **options), folder)


def _selecting(name: str, task: str) -> dict[str, Any]:
    lists = {f"datasets.{own}": [name] * (own == task) for own in TASKS}
    return lists | {"datasets.simulated": [name] * (name in param("simulate"))}


def _check_labels(labels: dict[str, pa.Table], items: pa.Array) -> None:
    with connect() as database:
        database.register("items", pa.table({"item_id": items}))
        database.register("labels", pa.concat_tables(labels.values()))
        check_matches(database, "SELECT item_id FROM labels", "SELECT item_id FROM items", "items in the test labels")


def _check(folder: Path, name: str, preset: dict[str, Any], *, new: bool) -> str:
    """Read the whole data set as the pipeline will; return the text of params.yaml that selects it."""
    competition = competitions.of_folder(folder)
    if (size := sum(path.stat().st_size for path in folder.iterdir())) > 10**8:
        print(f"Checking {size / 1e6:,.0f} MB of data, which takes about a minute a gigabyte.", flush=True)
    text, params = edited(values := preset | _selecting(name, competition.TASK))
    own, labels = params[competition.TASK], competitions.labels(competition, folder)
    if competition.TASK == "next_item":
        settings = parse(next_item.Settings, own["prepare"], "next_item.prepare")
        prepared = next_item.load(folder, settings, own["list_length"], new=new)
        if new and labels:
            _check_labels(labels, prepared.log.catalogue.ids)
        cut = competition.CUTS_TEST_SESSIONS and looks_whole(prepared.log, prepared.test)
        if cut != settings.cut_sessions:
            print(f"Set {_CUT} to {str(cut).lower()}, so that validation sessions are as long as test ones.")
            text = edited(values | {_CUT: cut})[0]
    else:
        shown_list.load(folder, parse(shown_list.Settings, own["prepare"], "shown_list.prepare"), new=new)
    print(f"Checked a {competition.TITLE} data set, {'with' if labels else 'without'} test labels.")
    return text


def _same_files(one: Path, other: Path) -> bool:
    names = sorted(path.name for path in one.iterdir())
    return (
        names == sorted(path.name for path in other.iterdir())
        and filecmp.cmpfiles(one, other, names, shallow=False)[0] == names
    )


def _add(arguments: Namespace, name: str, preset: dict[str, Any]) -> str:
    source, target = arguments.source, competitions.data_folder(name)
    if not source.exists():
        raise InputError(f"{source}: no such file, folder or data set")
    if name in param("simulate"):
        raise InputError(f"'{name}' is the name of a demo, whose folder DVC rewrites; choose another with --name")
    if any(path.resolve().is_relative_to(target.resolve()) for path in (source, arguments.items or source)):
        raise InputError(f"{source}: lies in {target}, which would be replaced; choose another name with --name")
    with replacing_folder(target) as folder:
        _fill(arguments, folder)
        if target.exists() and not _same_files(folder, target) and not versions.is_versioned(target):
            raise InputError(
                f"{target} holds other data that is not safely versioned; "
                f"run 'dvc add {target}' and commit {target}.dvc, or choose another --name"
            )
        text = _check(folder, name, preset, new=True)
    versions.track(target)
    return text


def _is_here(arguments: Namespace, name: str) -> bool:
    """Whether the source is `data/NAME` itself, or just the name of a data set that the workspace knows."""
    source, target = arguments.source, competitions.data_folder(name)
    if _log_options(arguments) or arguments.encoding:
        return False
    known = target.is_dir() or versions.pointer_of(target).exists() or name in param("simulate")
    return known and (
        source.resolve() == target.resolve() or (source == arguments.invoked_in / name and not source.exists())
    )


def _go_back(name: str, preset: dict[str, Any]) -> str:
    if name in param("simulate"):
        competition = competitions.named(param(f"simulate.{name}.competition"))
        cut = {_CUT: competition.CUTS_TEST_SESSIONS} if competition.TASK == "next_item" else {}
        return edited(preset | _selecting(name, competition.TASK) | cut)[0]
    if versions.bring_back([target := competitions.data_folder(name)]):
        raise InputError(f"{target}: is in neither DVC's cache nor its remote; add it again from its source")
    text = _check(target, name, preset, new=not versions.pointer_of(target).exists())
    versions.track(target)
    return text


def main(arguments: Namespace) -> None:
    stem = arguments.source.resolve().name.partition(".")[0]
    name = checked_name(arguments.name or re.sub(r"[^\w-]+", "-", stem, flags=re.ASCII).strip("-_"))
    preset = read_preset(arguments.preset) if arguments.preset else {}
    with editing():
        here = _is_here(arguments, name)
        text = _go_back(name, preset) if here else _add(arguments, name, preset)
        versions.keep_results({*in_use()} - {name})
        write_text(PARAMS, text)
        if here and (lost := versions.bring_back(versions.results_of(name))):
            print(f"{len(lost)} of its results, such as {lost[0]}, are in neither DVC's cache nor its remote.")
    print(f"{competitions.data_folder(name)} is in use. Run 'dvc repro', then 'git add --all' and commit.")

"""Changing values in params.yaml while keeping its comments and all else."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from stages.commands.shared.params_formats import upgrades
from stages.core.errors import InputError, nearest
from stages.core.settings import PARAMS, read_params
from stages.fingerprint.schema import check_params

PRESETS = Path("presets")


@contextmanager
def editing() -> Iterator[None]:
    """Let one command at a time change params.yaml and `data/`; another waits for it."""
    lock = FileLock(".dvc/tmp/shortlist.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print("Waiting for another 'shortlist use' to finish.", flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def read_preset(name: str) -> dict[str, Any]:
    """A preset's values, by dotted key."""
    known = [path.stem for path in PRESETS.glob("*.yaml")]
    if name not in known:
        raise InputError(f"no preset '{name}'; {nearest(name, known)}")
    return YAML(typ="safe").load(PRESETS / f"{name}.yaml")


def _replace(node: CommentedMap, key: str, value: Any) -> None:
    """A list or a mapping goes below its key, where DVC would put it, unless it stood on one line before."""
    old, comments = node.get(key), node.ca.items.get(key)
    if isinstance(value, dict | list):
        value = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
        if not value or (old and isinstance(old, CommentedMap | CommentedSeq) and old.fa.flow_style()):
            value.fa.set_flow_style()
    node[key] = value
    # What lay between the key and the old value would break the new one.
    if isinstance(old, CommentedMap | CommentedSeq) and not old.fa.flow_style() and comments:
        own = comments[2] and comments[2].value.strip().partition("\n")[0]
        del node.ca.items[key]
        if own:
            node.yaml_add_eol_comment(own, key, comments[2].column)


def edited(values: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The text of params.yaml with these dotted keys set, and its checked values."""
    if older := upgrades(read_params()):
        print(f"{PARAMS} gets the parts and `auto` values of this release; 'dvc params diff' shows them.")
    yaml, before = YAML(), PARAMS.read_text(encoding="utf-8-sig")
    yaml.preserve_quotes, yaml.width = True, 10_000
    yaml.representer.add_representer(type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null"))
    document = yaml.load(before)
    for key, value in (older | dict(values)).items():
        *parents, last = key.split(".")
        node = document
        for parent in parents:
            node = node.setdefault(parent, {})
        if last not in node or node[last] != value:
            _replace(node, last, value)
    yaml.dump(document, text := StringIO())
    # A comment inside a replaced value has lost its place, but not its words.
    orphans = [
        comment for comment in re.findall(r"(?:^|\s)(#.*\S)", before, re.MULTILINE) if comment not in text.getvalue()
    ]
    after = text.getvalue() + "".join(f"{comment}\n" for comment in orphans)
    check_params(params := YAML(typ="safe").load(after))
    return after, params

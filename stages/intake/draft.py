"""A first `competition.yaml` for unknown files, guessed from their names and columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stages.core.errors import InputError
from stages.read.cells import plain
from stages.read.database import connect
from stages.read.headers import written_header

_TABLE = r"\.(csv|tsv|txt|dat|jsonl|ndjson|json|parquet|pq)(\.gz)?$"
_ROLES = {
    "user": r"user|customer|visitor|client|member|^uid$",
    "session": r"session|visit|invoice_?(no|id)?$|^(order|transaction|basket)_?(id|no)$",
    "item": r"item|product|sku|article|stock|track|song|movie|book|^aid$",
    "time": r"time|date|^(ts|at|t_dat|day)$|_at$",
    "order": r"^(step|position|seq|sequence|basket|order|order_number)$",
    "event": r"^(event|event_type|event_name|type|kind|action|action_type|behaviou?r)$",
}
MAX_FILES = 50


@dataclass(frozen=True)
class _Table:
    name: str
    header: list[str]

    def roles(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for role, pattern in _ROLES.items():
            columns = [name for name in self.header if re.search(pattern, plain(name)) and name not in found.values()]
            if columns:
                found[role] = columns[0]
        return found

    def is_called(self, pattern: str) -> bool:
        return bool(re.search(pattern, Path(self.name).name.lower()))


def _tables(folder: Path) -> Iterator[_Table]:
    """The largest first."""
    files = [path for path in folder.rglob("*") if path.is_file() and re.search(_TABLE, path.name.lower())]
    with connect() as database:
        for path in sorted(files, key=lambda path: (-path.stat().st_size, path))[:MAX_FILES]:
            with suppress(InputError):
                yield _Table(path.relative_to(folder).as_posix(), written_header(database, path, []))


def _written(value: str) -> str:
    return (
        value if re.fullmatch(r"(?!(no|yes|on|off|null|true|false)$)[a-z_][\w./-]*", value, re.I) else json.dumps(value)
    )


def _line(key: str, values: dict[str, str]) -> str:
    return f"{key}: {{{', '.join(f'{name}: {_written(value)}' for name, value in values.items())}}}"


def _task(roles: dict[str, str], sample: _Table | None) -> str:
    if "user" in roles and ("session" not in roles or (sample and "user" in sample.roles())):
        answer = "period, days: 7" if "time" in roles else "basket" if roles["order"] != "rows" else "last"
        return f"task: {{query: user, answer: {answer}}}  # A guess: period, basket, last or next."
    return "task: {query: session, answer: next}  # A guess: next, last, or target with its event."


def draft(folder: Path, title: str) -> str | None:
    """None if the folder holds no table."""
    tables = list(_tables(folder))
    sample = next((table for table in tables if table.is_called("sample|submission")), None)
    labels = next((table for table in tables if table.is_called("solution|label|truth|answer")), None)
    if not (others := [table for table in tables if table not in (sample, labels)]):
        return None
    logs = [table for table in others if "item" in table.roles() and {"user", "session"} & {*table.roles()}]
    events = next((table for table in logs if not table.is_called("test")), others[0])
    roles = events.roles()
    roles |= {"session": "COLUMN"} if not {"user", "session"} & {*roles} else {}
    roles |= {"item": roles.get("item", "COLUMN")} | ({} if {"time", "order"} & {*roles} else {"order": "rows"})
    unused = ", ".join(name for name in events.header if name not in roles.values())
    lines = [f"title: {_written(title)}", _line("events", {"file": events.name} | roles)]
    lines += [f"# Its other columns, which `keep` can add: {unused}"] * bool(unused)
    lines += [_line("test_events", {"file": own.name}) for own in logs if own != events and own.is_called("test")][:1]
    for role in sorted({"item", "user"} & {*roles}):
        described = [own for own in others if own not in logs and roles[role] in own.header and len(own.header) > 1]
        lines += [_line(f"{role}s", {"file": own.name, role: roles[role]}) for own in described[:1]]
    lines += [_task(roles, sample), "metrics: [mrr@20, recall@20]  # A guess: put the competition's own first."]
    lines += [f"{key}: {_written(own.name)}" for key, own in (("sample", sample), ("labels", sample and labels)) if own]
    return "\n".join(lines)

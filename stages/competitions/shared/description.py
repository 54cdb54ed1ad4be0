"""`competition.yaml`: a competition described in a few lines."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from stages.competitions.shared.rules import Metrics, Task
from stages.core.errors import InputError, nearest
from stages.core.metrics import Metric
from stages.core.settings import MAX_LIST_LENGTH, Strict, parse, read_yaml
from stages.read.attributes import AttributeColumns
from stages.read.cells import plain
from stages.read.events import ROWS, EventColumns, Text
from stages.read.sources import checked_encoding

FILE = "competition.yaml"


class File(Strict):
    file: Text


class EventsFile(EventColumns, File):
    pass


class ItemsFile(AttributeColumns, File):
    item: Text | None = None


class UsersFile(AttributeColumns, File):
    user: Text | None = None


class CandidatesFile(File):
    item: Text | None = None


class Description(Strict):
    """docs/competitions.md explains each key."""

    title: Text = "competition"
    events: EventsFile
    test_events: File | None = None
    learn_from_test: bool = False
    items: ItemsFile | None = None
    users: UsersFile | None = None
    candidates: CandidatesFile | None = None
    task: Task
    metrics: Metrics
    sample: Text | None = None
    labels: Text | None = None
    holdout: Annotated[float, Field(ge=0, le=0.5)] | None = None
    repeats: bool | None = None
    encoding: Annotated[str, AfterValidator(checked_encoding)] | None = None

    def _faults(self) -> Iterator[tuple[object, str]]:
        events, task, has_test = self.events, self.task, bool(self.sample or self.test_events)
        yield task.query == "impression", "task: shown lists cannot be described; see docs/extending.md"
        yield not getattr(events, task.query, None), f"events: 'query: {task.query}' needs the `{task.query}` column"
        yield not (events.time or events.order), "events: name the `time` column, an `order` column, or 'order: rows'"
        yield task.answer == "period" and not events.time, "events: 'answer: period' needs the `time` column"
        yield task.event and not events.event, f"events: 'event: {task.event}' in the task needs the `event` column"
        yield (
            task.answer == "basket" and events.order == ROWS and not events.session,
            "events: with 'order: rows' each row would be a basket; name the baskets' column as `session`",
        )
        yield self.users and not events.user, "users: needs the `user` column under events"
        yield self.learn_from_test and not self.test_events, "learn_from_test: needs `test_events` to learn from"
        yield self.labels and not has_test, "labels: needs `sample` or `test_events`, which say what they answer"
        yield self.holdout is not None and has_test, "holdout: the test is given by `sample` or `test_events`"
        for name in self.metrics:
            wrong = name != "auc" and not Metric.parse(name).at <= MAX_LIST_LENGTH
            yield wrong, f"metrics: '{name}' needs a K from 1 to {MAX_LIST_LENGTH}, as in {name.split('@')[0]}@20"
        roles = [events.item, events.session, events.user, events.time, events.event, *events.keep]
        names = [plain(name) for name in roles if name]
        for name in names:
            yield names.count(name) > 1, f"events: the column '{name}' is named twice"
        by_id = events.order and plain(events.order) in (plain(events.item), plain(getattr(events, task.query) or ""))
        yield by_id, "events: ids say nothing of order, and would decide the answers"

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for wrong, message in self._faults():
            if wrong:
                raise ValueError(message)
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        return parse(cls, read_yaml(path), "", Path(path.name))

    def files(self) -> dict[str, str]:
        """The file, folder or glob that each key names."""
        named = {key: getattr(value, "file", None) for key, value in self} | {
            "sample": self.sample,
            "labels": self.labels,
        }
        return {key: file for key, file in named.items() if file}


def find_files(folder: Path, key: str, pattern: str) -> list[Path]:
    """What a key's file, folder or glob stands for. Labels may be yet to come, so only they may be absent."""
    own = Path(pattern).expanduser()
    if (path := folder / own).exists():
        return [path]
    found = sorted(folder / name for name in glob.glob(str(own), root_dir=folder, recursive=True))  # noqa: PTH207
    if not found and key != "labels":
        raise InputError(f"{FILE}: {key}: no file '{pattern}'; {nearest(path.name, names_beside(path))}")
    return found


def names_beside(path: Path) -> list[str]:
    return [other.name for other in path.parent.glob("*") if other.name != FILE]

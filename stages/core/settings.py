"""Reading `params.yaml` into typed settings, with one-line errors."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError

from stages.core.errors import InputError, nearest

PARAMS = Path("params.yaml")
TASKS = ("next_item", "shown_list")
GROUPS = ("trees", "networks")
# The group of each list under `use`. Stacked networks read a tree ranker's leaves, so their stages wait for the trees.
RANKER_LISTS = {"trees": "trees", "networks": "networks", "stacked": "networks"}
# Names become paths, DVC stage names and words of a shell command.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$"

MAX_LIST_LENGTH = 1000

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Count = Annotated[int, Field(ge=1)]
Whole = Annotated[int, Field(ge=0)]
ListLength = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(gt=0, le=1)]
Auto = Literal["auto"]
"""The value is chosen to fit the data, and printed by the `prepare` stage."""
Rate = Annotated[float, Field(ge=0, lt=1)]


class Strict(BaseModel):
    """Settings that refuse unknown keys and values of the wrong type."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields and cls.model_config.get("extra") != "allow":
                raise ValueError(f"unknown key '{key}'; {nearest(str(key), cls.model_fields)}")
        return values


class Range(Strict):
    """The values one setting may take in a search: `low` to `high`, or one of `choices`."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[bool | int | float | str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if not self.choices and (self.low is None or self.high is None or self.low > self.high):
            raise ValueError("give either choices, or low and high with low <= high")
        if self.log and (self.low or 0) <= 0:
            raise ValueError("a log range needs low > 0")
        return self


class Tune(Strict):
    """An Optuna search over a model's own settings."""

    trials: Whole = 0
    queries: Count = 8000
    space: dict[str, Range] = Field(default_factory=dict)


class Tunable(Strict):
    """The settings of a retriever or ranker."""

    seed: Whole = 0
    tune: Tune = Field(default_factory=Tune)

    @model_validator(mode="after")
    def _space_holds_valid_settings(self) -> Self:
        if self.tune.trials and not self.tune.space:
            raise ValueError("tune.trials needs a tune.space to search")
        for key, span in self.tune.space.items():
            for value in span.choices or (span.low, span.high):
                try:
                    self.updated({key: value})
                except ValidationError as error:
                    raise ValueError(_explain(error, "tune.space")) from None
        return self

    def updated(self, values: Mapping[str, Any]) -> Self:
        """These settings with `values` in place and no search left to run."""
        return self.model_validate({**self.model_dump(exclude={"tune"}), **values})

    def is_whole(self, key: str) -> bool:
        if key not in type(self).model_fields:
            return isinstance(self.tune.space[key].low, int) and isinstance(self.tune.space[key].high, int)
        annotation = type(self).model_fields[key].annotation
        return any(int in (own, *get_args(own)) for own in (annotation, *get_args(annotation)))


def _explain(error: ValidationError, key: str) -> str:
    first = error.errors()[0]
    # Pydantic also names the member of a union that it tried.
    path = [part for part in first["loc"] if not re.match(r"(constrained-|literal\[|function-|list\[)", str(part))]
    where = ".".join(str(part) for part in (key, *path) if part != "")
    message = first["msg"].removeprefix("Value error, ")
    if first["type"] == "literal_error":
        options = [option.strip("'") for option in first["ctx"]["expected"].replace(" or ", ", ").split(", ")]
        message = f"unknown value '{first['input']}'; {nearest(str(first['input']), options)}"
    elif first["type"] not in ("value_error", "missing"):
        message += f", not {first['input']!r}"
    return f"{where}: {message}" if where else message


def parse[S: Strict](kind: type[S], values: Any, key: str, file: Path = PARAMS) -> S:
    """Check the `values` found at `key` of a settings file."""
    try:
        return kind.model_validate({} if values is None else values)
    except ValidationError as error:
        raise InputError(f"{file}: {_explain(error, key)}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """A file of settings, read as DVC reads it."""
    try:
        values = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise InputError(f"{path.name}: {' '.join(str(error).split())[:300]}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path.name}: must hold lines of 'key: value'")
    return values


def read_params() -> dict[str, Any]:
    return read_yaml(PARAMS)


def param(key: str) -> Any:
    """The value at a dotted `key`. The calling stage lists that key under `params` in dvc.yaml."""
    value: Any = read_params()
    for part in key.split("."):
        if part not in value:
            raise InputError(f"{PARAMS}: {key} is missing; {nearest(part, value)}")
        value = value[part]
    return value


def section[S: Strict](kind: type[S], key: str) -> S:
    return parse(kind, param(key), key)


def rankers_in_use(task: str) -> dict[str, str]:
    """Each ranker's group, trees first."""
    return {name: group for key, group in RANKER_LISTS.items() for name in param(f"{task}.use.{key}")}


def ideas_of(section: Mapping[str, Any], kind: str) -> dict[str, dict[str, Any]]:
    """A task's pandas `retrievers` or `features`, each with its keyword arguments."""
    return {name: options or {} for name, options in section.get("ideas", {}).get(kind, {}).items()}

"""The settings that decide a next-item slate."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from stages.core.facts import Facts
from stages.core.metrics import Metric
from stages.core.needs import lacking
from stages.core.settings import Count, ListLength, Name, Positive, Strict, Weight, param, parse
from stages.prepare.next_item.history import TEST
from stages.retrieve.shared.interface import PACKAGE

FAMILIES = "stages.features.next_item.families"
MAX_SLATE_SIZE = 5000


class Blend(Strict):
    """Each member's scores are min-max scaled to run from `floor` to its weight, then summed."""

    weights: Annotated[dict[Name, Positive], Field(min_length=1)]
    floor: Weight = 0.01


class Candidates(Strict):
    propose: dict[Name, ListLength]
    keep: Annotated[Count, Field(le=MAX_SLATE_SIZE)] = MAX_SLATE_SIZE
    block: list[int | str] = Field(default_factory=list)
    allow: list[int | str] = Field(default_factory=list)


class SlateSettings(Strict):
    """All that is needed, beside the fitted models, to make slates. It names only parts that are on.

    If `spaced`, a submission separates items by spaces, so an id that holds one cannot be listed.
    """

    list_length: ListLength
    retrievers: list[Name]
    blends: dict[Name, Blend]
    candidates: Candidates
    features: list[Name]
    metric_name: str = "mrr"
    spaced: bool = False

    @property
    def metric(self) -> Metric:
        return Metric.parse(self.metric_name, self.list_length)


def _switched_on(package: str, key: str, facts: Facts) -> list[str]:
    reasons = {name: lacking(package, name, facts.has) for name in param(f"next_item.use.{key}")}
    if off := [name for name, reason in reasons.items() if reason]:
        print(f"These {key} are off, since the data cannot feed them: {', '.join(off)}")
    return [name for name in reasons if name not in off]


def read_slate_settings(facts: Facts, fitted: Path) -> SlateSettings:
    """From params.yaml, and the folder of `fitted` retrievers."""
    kinds, candidates = _switched_on(PACKAGE, "retrievers", facts), dict(param("next_item.candidates"))
    on = [path.stem for kind in kinds for path in (fitted / kind / TEST).glob("*.json")]
    blends = {}
    for name in param("next_item.use.blends"):
        blend = param(f"next_item.blends.{name}")
        if weights := {member: weight for member, weight in blend["weights"].items() if member in on}:
            blends[name] = blend | {"weights": weights}
    candidates["propose"] = {name: count for name, count in candidates["propose"].items() if name in (*on, *blends)}
    values: dict[str, Any] = {"retrievers": kinds, "blends": blends, "candidates": candidates}
    values |= {"features": _switched_on(FAMILIES, "features", facts), "list_length": facts.list_length}
    values |= {"metric_name": facts.metric.name, "spaced": facts.rules["submission"]["spaced"]}
    return parse(SlateSettings, values, "next_item")

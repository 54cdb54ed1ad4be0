"""The settings that decide a next-item slate."""

from typing import Annotated, Any

from pydantic import Field

from stages.core.settings import Count, Name, Positive, Strict, Weight, param, parse

MAX_LIST_LENGTH = 1000
MAX_SLATE_SIZE = 5000
ListLength = Annotated[int, Field(ge=1, le=MAX_LIST_LENGTH)]


class Blend(Strict):
    """Each member's scores are min-max scaled to run from `floor` to its weight, then summed."""

    weights: Annotated[dict[Name, Positive], Field(min_length=1)]
    floor: Weight = 0.01


class Candidates(Strict):
    propose: dict[Name, ListLength]
    keep: Annotated[Count, Field(le=MAX_SLATE_SIZE)] = MAX_SLATE_SIZE
    block: list[int | str] = Field(default_factory=list)
    allow: list[int | str] = Field(default_factory=list)


class Recipe(Strict):
    """All that is needed, beside the fitted models, to make slates."""

    list_length: ListLength
    retrievers: list[Name]
    blends: dict[Name, Blend]
    candidates: Candidates
    features: list[Name]


def read_recipe(list_length: int) -> Recipe:
    values: dict[str, Any] = {"list_length": list_length, "candidates": param("next_item.candidates")}
    values |= {key: param(f"next_item.use.{key}") for key in ("retrievers", "features")}
    blends = {name: param(f"next_item.blends.{name}") for name in param("next_item.use.blends")}
    return parse(Recipe, values | {"blends": blends}, "next_item")

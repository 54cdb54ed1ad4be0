"""Reorder: sort each slate, spread its top over different items if asked, fill it and crop it."""

from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from stages.core.groups import Groups, ratio
from stages.core.lists import Lists, find
from stages.core.settings import Rate, Strict
from stages.prepare.next_item.catalogue import Catalogue
from stages.retrieve.shared.kernels import pair_products


class Settings(Strict):
    """`diversity` is the weight of maximal marginal relevance's penalty, over the first `depth` items."""

    diversity: Rate = 0.0
    depth: Annotated[int, Field(ge=2, le=200)] = 20


def diversified(lists: Lists, catalogue: Catalogue, settings: Settings) -> Lists:
    """Pick, place by place, the item with the best rank less its attribute Jaccard to those already picked."""
    head = lists.groups.positions < settings.depth
    groups, attributes = lists.groups.where(head), catalogue.attributes.copy()
    attributes.resize(len(catalogue) + 1, attributes.shape[1])
    items = find(lists.item_ids.filter(head), catalogue.ids)
    sizes, relevance = np.diff(attributes.indptr)[items], 1 - groups.positions / settings.depth
    likeness, places = np.zeros(len(items)), np.full(len(items), np.nan)
    for place in range(settings.depth):
        worth = np.where(np.isnan(places), (1 - settings.diversity) * relevance - settings.diversity * likeness, np.nan)
        picked = np.flatnonzero(groups.ranks(worth) == 1)
        places[picked] = np.fmin(places[picked], place)
        shared = pair_products(attributes[items[picked]], attributes, groups.offsets, items)
        likeness = np.fmax(likeness, ratio(shared, groups.spread(sizes[picked]) + sizes - shared))
    order = lists.groups.positions.astype(np.float32)
    order[head] = places
    return lists.scored(-order).sorted()


def followed_by(lists: Lists, tails: Lists) -> Lists:
    """Each list with its query's tail, if it has one, after it."""
    places = find(lists.query_ids, tails.query_ids)
    own = tails.take(places[places < len(tails.groups)])
    owners = np.concatenate([lists.groups.owners, np.flatnonzero(places < len(tails.groups))[own.groups.owners]])
    items = pa.concat_arrays([lists.item_ids, own.item_ids]).take(np.argsort(owners, kind="stable"))
    return Lists(
        lists.query_ids,
        Groups.of_sizes(np.bincount(owners, minlength=len(places))),
        items,
        np.zeros(len(owners), np.float32),
    )


def finish(scored: Lists, tails: Lists | None, length: float, settings: Settings, catalogue: Catalogue | None) -> Lists:
    """The final lists, best first, with 1 / rank as the score."""
    lists = scored.sorted()
    if settings.diversity and catalogue is not None:
        lists = diversified(lists, catalogue, settings)
    if tails is not None:
        lists = followed_by(lists, tails)
    return lists.scored(1 / (lists.groups.positions + 1)).where(lists.groups.positions < length)

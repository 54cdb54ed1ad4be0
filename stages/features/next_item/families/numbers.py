"""The items' numeric attributes, as they are and against those of the query's items."""

from collections.abc import Iterator

import numpy as np

from stages.core.files import Arrays
from stages.core.groups import ratio
from stages.core.slates import Column, Feature
from stages.features.next_item.batch import Batch

NEEDS = ("numbers",)


def features(batch: Batch, statistics: Arrays) -> Iterator[Column]:
    events = batch.sessions
    for name, values in batch.catalogue.numbers.items():
        seen, own = values[events.codes], batch.of_item(values, np.nan)
        weights = ~np.isnan(seen) / events.places
        usual = batch.groups.spread(ratio(events.groups.sum(np.nan_to_num(seen) * weights), events.groups.sum(weights)))
        yield Feature(f"number_{name}", f"The item's {name}"), own
        meaning = f"The relative difference, -1 to 1, of the item's {name} from the mean of the query's recent items"
        yield Feature(f"relative_number_{name}", meaning), ratio(own - usual, np.abs(own) + np.abs(usual))

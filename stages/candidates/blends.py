"""The min-max similarity ensemble (Kraus 2023, 3.4.6.6), over any retrievers."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from stages.candidates.settings import Blend
from stages.core.groups import ratio
from stages.retrieve.shared.matrices import rows_of, summed, with_values
from stages.retrieve.shared.products import Scores


def blend(scores: Mapping[str, Scores], settings: Blend) -> sparse.csr_array:
    scaled = []
    for name, weight in settings.weights.items():
        own = scores[name].tocsr()
        values, rows = own.data, rows_of(own)
        low, high, floor = rows.min(values), rows.max(values), settings.floor
        if settings.over_all_items:
            # Every item would get the floor, which changes no order.
            low, floor = np.where(rows.sizes < own.shape[1], np.minimum(low, 0), low), 0
        stretch = np.nan_to_num(ratio(weight - settings.floor, high - low))
        scaled.append(with_values(own, (values - rows.spread(low)) * rows.spread(stretch) + floor))
    return summed(scaled)

"""The min-max similarity ensemble (Kraus 2023, 3.4.6.6), over any retrievers."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from stages.candidates.settings import Blend
from stages.core.groups import ratio
from stages.retrieve.shared.matrices import rows_of, summed, with_values


def blend(scores: Mapping[str, sparse.csr_array], settings: Blend) -> sparse.csr_array:
    scaled = []
    for name, weight in settings.weights.items():
        values, rows = scores[name].data, rows_of(scores[name])
        low, high = rows.min(values), rows.max(values)
        stretch = np.nan_to_num(ratio(weight - settings.floor, high - low))
        scaled.append(with_values(scores[name], (values - rows.spread(low)) * rows.spread(stretch) + settings.floor))
    return summed(scaled)

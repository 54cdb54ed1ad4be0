"""Input embedding (Volkovs et al. 2019, 3.2): features in forms that gradient descent can use."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from stages.core.files import Arrays
from stages.core.slates import Feature
from stages.rank.networks.shared.quantiles import along_lines, fit_line

Scaling = Literal["yeo_johnson", "quantiles"]
LAMBDAS = np.linspace(-2, 3, 21)
MAX_CODE = 255
MAX_DEVIATIONS = 5


def yeo_johnson(values: np.ndarray, power: float) -> np.ndarray:
    from scipy import stats  # It takes half a second to load.

    return stats.yeojohnson(values.astype(np.float64), power)


def least_skewed_power(values: np.ndarray) -> float:
    """The Yeo-Johnson lambda that leaves the least skew; 1, the identity, where none matters."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 3:
        return 1.0

    def skew(power: float) -> float:
        centred = (changed := yeo_johnson(distinct, power)) - np.average(changed, weights=counts)
        return abs(np.average(centred**3, weights=counts)) / (np.average(centred**2, weights=counts) ** 1.5 + 1e-300)

    return float(min(LAMBDAS, key=skew))


def _fit_powers(known: list[np.ndarray]) -> Arrays:
    powers = [least_skewed_power(column) for column in known]
    changed = [
        yeo_johnson(column, power) if len(column) else np.zeros(1) for column, power in zip(known, powers, strict=True)
    ]
    means, deviations = np.array([(column.mean(), column.std()) for column in changed]).T
    return {"powers": np.array(powers), "means": means, "deviations": deviations}


def fit_scaling(values: np.ndarray, features: Sequence[Feature], how: Scaling) -> Arrays:
    """From a sample of features x rows. Ordinals enter both as numbers and as embeddings."""
    known, kinds = [column[np.isfinite(column)] for column in values], np.array([feature.kind for feature in features])
    fitted = {"lines": np.array(list(map(fit_line, known)))} if how == "quantiles" else _fit_powers(known)
    varies = fitted["lines"].any((1, 2)) if how == "quantiles" else fitted["deviations"] > 1e-9
    gaps = np.isnan(values)
    # Many features are missing together; one flag serves them all.
    flagged = np.isin(np.arange(len(values)), np.unique(np.packbits(gaps, 1), axis=0, return_index=True)[1])
    return fitted | {
        "numbers": (kinds != "category") & varies,
        "flags": flagged & gaps.any(1) & ~gaps.all(1),
        "codes": kinds != "number",
        "signed": kinds == "ordinal",
        "largest": np.array([min(np.abs(column).max(initial=0), MAX_CODE) for column in known]).astype(np.int64),
        "per_query": np.array([feature.per_query for feature in features]),
    }


def scale(values: np.ndarray, scaling: Arrays, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features of one `side` as rows x numbers and rows x signed codes; a missing code is past the largest."""
    features, flags = np.flatnonzero(scaling["numbers"] & side), np.isnan(values[scaling["flags"] & side])
    dense = np.empty((values.shape[1], len(features) + len(flags) + 1), np.float32)
    dense[:, len(features) : -1], dense[:, -1] = flags.T, 1
    if "lines" in scaling:
        along_lines(np.ascontiguousarray(values), features, scaling["lines"], dense)
    else:
        for column, row in enumerate(features):
            changed = (yeo_johnson(values[row], scaling["powers"][row]) - scaling["means"][row]) / scaling[
                "deviations"
            ][row]
            dense[:, column] = np.nan_to_num(changed.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS))
    coded, largest = values[scaling["codes"] & side], scaling["largest"][scaling["codes"] & side, None]
    codes = np.where(np.isnan(coded), largest + 1, coded.clip(-largest, largest))
    return torch.from_numpy(dense).half().numpy(), np.ascontiguousarray(codes.T, np.int16)


class Embed(nn.Module):
    """Joins the numbers with `embed(x)` for categories and `sign(x) * embed(|x|)` for ordinals."""

    def __init__(self, scaling: Arrays, side: np.ndarray, size: int) -> None:
        super().__init__()
        coded = scaling["codes"] & side
        sizes = scaling["largest"][coded] + 2
        self.starts = nn.Buffer(torch.from_numpy(np.cumsum(sizes) - sizes), persistent=False)
        self.signed = nn.Buffer(torch.from_numpy(scaling["signed"][coded]), persistent=False)
        self.table = nn.Parameter(0.1 * torch.randn(int(sizes.sum()), size))
        self.width = int((scaling["numbers"] & side).sum() + (scaling["flags"] & side).sum() + 1 + coded.sum() * size)

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        if not codes.shape[-1]:
            return numbers.to(self.table.dtype)  # Or gradients would be made for the numbers too.
        vectors = self.table.index_select(0, (codes.abs() + self.starts).flatten()).view(
            *codes.shape, self.table.shape[1]
        )
        signs = torch.where(self.signed, codes.sign(), 1)
        return torch.cat([numbers.to(vectors.dtype), (vectors * signs[..., None]).flatten(-2)], -1)

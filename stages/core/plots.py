"""The few plots that several notebooks draw. The others are drawn in their cells."""

from collections.abc import Collection, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stages.core.metrics import CUTOFFS, Hits, Metric, bootstrap_interval

STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "date.converter": "concise",
    "font.size": 10,
    "legend.frameon": False,
    "text.parse_math": False,
}
COLOURS = plt.colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def panels(*titles: str, height: float = 3.2) -> list[Axes]:
    """One figure with axes for each title, up to three a row."""
    plt.rcParams.update(STYLE)
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = -(-len(titles) // columns)
    figure = plt.figure(figsize=((7, 10, 11.5)[columns - 1], height * rows), layout="tight")
    return [figure.add_subplot(rows, columns, place, title=title) for place, title in enumerate(titles, 1)]


def _name_rows(axes: Axes, names: Collection[Any], unit: str) -> None:
    axes.set(
        yticks=range(len(names)), yticklabels=list(map(str, names)), ylim=(max(len(names), 1) - 0.5, -0.5), xlabel=unit
    )


def bars(axes: Axes, values: pd.Series, unit: str, marked: Collection[str] = ()) -> None:
    """From the top down, with the `marked` ones in another colour."""
    drawn = axes.barh(range(len(values)), values, color=["C1" if name in marked else "C0" for name in values.index])
    axes.bar_label(
        drawn,
        fmt=lambda value: f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.3f}",
        padding=3,
    )
    axes.set_xlim(0, 1.3 * max(values, default=0) or 1)
    axes.locator_params("x", nbins=4)
    _name_rows(axes, values.index, unit)


def intervals(axes: Axes, values: Mapping[str, np.ndarray], unit: str) -> None:
    """Each one's mean over queries, with its 95% interval."""
    axes.hlines(range(len(values)), *np.transpose([bootstrap_interval(own, 500) for own in values.values()]))
    axes.plot([np.nanmean(own) for own in values.values()], range(len(values)), "o")
    axes.locator_params("x", nbins=5)
    axes.grid(axis="x", alpha=0.3)
    _name_rows(axes, values, unit)


def alone(hits: Mapping[str, Hits], metric: Metric) -> None:
    """Retrievers' hit rates at N, and their metric."""
    curves, scores = panels("Hit rate at N", "Alone, with the 95% interval")
    for name, own in hits.items():
        curves.plot(CUTOFFS, [Metric("hit_rate", at).mean(own) for at in CUTOFFS], "o-", markersize=4, label=name)
    curves.set(xlabel="N, the items taken from the top of a list", ylabel="share of queries with an answer", ylim=0)
    curves.legend()
    intervals(scores, {name: metric.values(own) for name, own in hits.items()}, str(metric))


def right_and_wrong(axes: Axes, values: np.ndarray, labels: np.ndarray) -> None:
    """A feature's distribution over the answers and over the other candidates, with its far ends drawn in."""
    known = np.isfinite(values)
    ends = [np.quantile(values[known & own], [0.02, 0.98]) for own in (labels, ~labels) if (known & own).any()]
    low, high = (float(np.min(ends)), float(np.max(ends))) if ends else (0.0, 0.0)
    edges = np.linspace(low, high, 26) if high > low else np.array([low - 0.5, low + 0.5])
    for name, own in (("wrong", ~labels), ("right", labels)):
        shares = np.histogram(values[known & own].astype(float).clip(low, high), edges)[0] / max(own.sum(), 1)
        missing = (own & ~known).sum() / max(own.sum(), 1)
        axes.stairs(
            shares, edges, fill=True, alpha=0.55, label=name + f" ({missing:.0%} missing)" * int(missing > 0.005)
        )
    axes.set(xlabel="value", ylabel="share of the items")
    axes.margins(y=0.45)  # Room for the legend.
    axes.locator_params(nbins=4)
    axes.legend()


def heat_map(axes: Axes, values: pd.DataFrame, form: str = "") -> None:
    """With a `form`, such as `.2f`, each cell shows its value; without, a colour bar is the key."""
    cells, step = np.nan_to_num(values.to_numpy(float)), 1 if form else len(values) // 13 + 1
    image = axes.imshow(cells, cmap="Blues", aspect="auto", interpolation="none")
    names = map(str, values.columns[::step])
    axes.set_xticks(range(0, values.shape[1], step), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(0, len(values), step), map(str, values.index[::step]))
    for (row, column), value in np.ndenumerate(cells) if form else ():
        colour = "white" if value > 0.4 * cells.min() + 0.6 * cells.max() else "black"
        axes.text(column, row, format(value, form), ha="center", va="center", color=colour)
    if not form:
        axes.figure.colorbar(image)


def trials(rows: list[dict[str, Any]], metric: str) -> None:
    """An Optuna search: its course, and the metric against each setting. The first row is the configured values."""
    table = pd.DataFrame(rows)
    keys = list(table.columns.drop(["state", "value"]))
    course, *others = panels("Optuna's trials", *keys)
    done = table[table.state == "complete"]
    course.plot(done.value, "o", label=f"{len(done)} of {len(table) - 1} were fitted whole")
    course.plot(table.value.cummax().ffill(), drawstyle="steps-post", label="best so far")
    course.axhline(table.value[0], color="grey", linestyle=":", label="as configured")
    course.set(xlabel="trial", ylabel=metric)
    course.legend()
    for axes, key in zip(others, keys, strict=True):
        numeric = pd.api.types.is_numeric_dtype(done[key])
        axes.plot(done[key] if numeric else done[key].astype(str), done.value, "o")
        axes.set(xlabel=key, ylabel=metric)

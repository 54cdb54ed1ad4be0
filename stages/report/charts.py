"""The report's plots, as SVG."""

from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "shortlist",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
styled = partial(matplotlib.rc_context, _STYLE)
COLOURS = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def _axes(title: str, left: float = 0.1, right: float = 0.97, bottom: float = 0.12) -> Axes:
    # Fixed margins: a layout engine would draw each figure twice.
    axes = Figure((6.4, 4.4)).add_axes((left, bottom, right - left, 0.92 - bottom))
    axes.figure.suptitle(title, fontweight="bold", fontsize=10)
    return axes


def _svg(axes: Axes) -> bytes:
    axes.figure.canvas.figure.savefig(image := BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()


def lines(values: pd.DataFrame, title: str, *, as_places: bool = False) -> bytes:
    """One line a column over N. As places, it is a bump chart."""
    axes, steps = _axes(title, right=0.72), range(len(values))
    shown = values.rank(axis=1, ascending=False, method="first") if as_places else values
    for name in values.iloc[-1].sort_values(ascending=False, kind="stable").index:
        axes.plot(
            steps, shown[name], "o-", markersize=3, label=name, color=COLOURS[list(values).index(name) % len(COLOURS)]
        )
    axes.set(xticks=steps, xticklabels=values.index, xlabel="N")
    if as_places:
        axes.set(ylim=(values.shape[1] + 0.5, 0.5), yticks=range(1, values.shape[1] + 1), ylabel="place")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    return _svg(axes)


def heat_map(values: pd.DataFrame, title: str, *, percent: bool = False) -> bytes:
    axes, cells = _axes(title, left=0.22, bottom=0.24 if percent else 0.16), values.to_numpy()
    image = axes.imshow(cells, cmap="Blues", aspect="auto", interpolation="none")
    step = len(values) // 20 + 1
    axes.set_xticks(
        range(0, values.shape[1], step), map(str, values.columns[::step]), rotation=45, ha="right", fontsize=8
    )
    axes.set_yticks(range(0, len(values), step), map(str, values.index[::step]), fontsize=8)
    if percent:
        for (row, column), value in np.ndenumerate(cells):
            axes.text(
                column,
                row,
                f"{100 * value:.0f}",
                ha="center",
                va="center",
                fontsize=8,
                color="white" if value > 0.4 * cells.min() + 0.6 * cells.max() else "black",
            )
    else:
        axes.figure.colorbar(image)
    return _svg(axes)


def greedy_path(steps: pd.DataFrame, title: str) -> bytes:
    axes = _axes(title)
    for each, own in steps.groupby("each"):
        axes.plot(own.candidates, own.hit_rate, "o-", label=f"{each} from each")
        for row in own.head(4).itertuples():
            axes.annotate(
                f"+ {row.added}", (row.candidates, row.hit_rate), (6, -8), textcoords="offset points", fontsize=8
            )
    axes.set(xlabel="candidates a query", ylabel="share of the answers found")
    axes.legend(frameon=False, loc="lower right")
    return _svg(axes)


def bars(values: pd.Series, title: str) -> bytes:
    axes = _axes(title, left=0.45)
    axes.barh(range(len(values)), values, tick_label=list(values.index))
    axes.set(ylim=(len(values) - 0.5, -0.5))
    axes.tick_params(labelsize=8)
    return _svg(axes)

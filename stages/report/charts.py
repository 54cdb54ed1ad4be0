"""The report's plots, as SVG. They are narrow, so that their text stays readable on a phone."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from textwrap import fill
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stages.core import plots

_STYLE = plots.STYLE | {"svg.fonttype": "none", "svg.hashsalt": "shortlist", "font.size": 9.5, "axes.titlesize": 10}


def _svg(draw: Callable[..., Axes]) -> Callable[..., bytes]:
    """The image grows to hold every label."""

    @wraps(draw)
    def drawn(*arguments: Any, **options: Any) -> bytes:
        with matplotlib.rc_context(_STYLE):
            figure, image = draw(*arguments, **options).figure.canvas.figure, BytesIO()
            figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None, "Creator": None})
        return image.getvalue()

    return drawn


def _axes(title: str, width: float = 3.5, height: float = 2.6) -> Axes:
    """The size is in inches, and leaves out the labels."""
    axes = Figure((width, height)).add_axes((0, 0, 1, 1))
    axes.set_title(fill(title, 42), loc="right" if width < 3 else "center")
    return axes


def places(values: pd.DataFrame) -> pd.DataFrame:
    """Each column's place in each row. Ties share one."""
    return values.rank(axis=1, ascending=False, method="min")


@_svg
def lines(values: pd.DataFrame, title: str, unit: str, *, as_places: bool = False) -> Axes:
    """One line a column over N. As places, it is a bump chart."""
    axes, steps = _axes(title, height=max(2.6, 0.17 * values.shape[1])), range(len(values))
    shown = places(values) if as_places else values
    for name in values.iloc[-1].sort_values(ascending=False, kind="stable").index:
        colour = plots.COLOURS[list(values).index(name) % len(plots.COLOURS)]
        axes.plot(steps, shown[name], "o-", markersize=3, label=name, color=colour)
    axes.set(xticks=steps, xticklabels=values.index, xlabel="N, the items taken from the top of a list", ylabel=unit)
    if as_places:
        axes.set(ylim=(values.shape[1] + 0.5, 0.5), yticks=range(1, values.shape[1] + 1), ylabel=f"place by {unit}")
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.45, -0.5 / axes.figure.canvas.figure.get_figheight()),
        ncols=2,
        columnspacing=1,
    )
    return axes


@_svg
def heat_map(values: pd.DataFrame, title: str, rows: str, columns: str, form: str = "") -> Axes:
    side = max(2.5, 0.25 * len(values) * bool(form))
    plots.heat_map(axes := _axes(title, side + 0.45 * (not form), side), values, form)
    axes.set(ylabel=rows, xlabel=columns)
    return axes


@_svg
def greedy_path(steps: pd.DataFrame, title: str) -> Axes:
    """The points are in the order of the table beside it."""
    axes = _axes(title)
    for each, own in steps.groupby("each"):
        axes.plot(own.candidates, own.hit_rate, "o-", label=f"{each} from each")
    axes.set(xlabel="candidates a query", ylabel="share of the answers found")
    axes.legend(loc="lower right")
    return axes


@_svg
def bars(values: pd.Series, title: str, unit: str) -> Axes:
    plots.bars(axes := _axes(title, 2.2, 0.22 * len(values) + 0.2), values, unit)
    return axes

"""`reports/NAME/index.html`: one page that holds the whole study and the executed notebooks."""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from stages.core.facts import Facts
from stages.report import notebooks, results


def published_scores(facts: Facts, test_queries: int) -> dict[str, float]:
    """The leaderboard's scores, if this is the whole official data set: on anything else they don't compare."""
    sizes, official = (
        {"training_sessions": facts.training_sessions, "test_queries": test_queries},
        facts.rules["official_size"],
    )
    whole = (
        official and not facts.simulated and all(abs(sizes[key] / size - 1) < 0.001 for key, size in official.items())
    )
    return facts.rules["published"] if whole else {}


def _pixels(image: bytes) -> int:
    """An SVG's own width."""
    return round(float(re.findall(rb'width="([\d.]+)pt"', image)[0]) * 4 / 3)


def render(**values: Any) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["data_url"] = lambda image: f"data:image/svg+xml;base64,{b64encode(image).decode()}"
    pages.filters["pixels"] = _pixels
    pages.filters["prose"] = lambda text: Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))
    return pages.get_template("page.html").render(values, code_style=notebooks.STYLE, few=results.FEW_QUERIES)

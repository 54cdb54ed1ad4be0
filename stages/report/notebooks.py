"""The executed notebooks as HTML, so that the page needs no other file."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter
from nbconvert.preprocessors import CoalesceStreamsPreprocessor
from pygments.formatters import HtmlFormatter

from stages.core.files import stored

STYLE = HtmlFormatter().get_style_defs(".highlight")
_ORDER = """simulate prepare shown_prepare explore_next_item explore_shown_list retrieve idea_retrieve candidates
    idea_features features shown_features rank ensemble submit score"""


@dataclass(frozen=True)
class Rendered:
    name: str
    seconds: float
    html: str


def rendered(folder: Path, models: Collection[str]) -> list[Rendered]:
    """In the pipeline's order: those of the stages before the report that ran, and are still in use."""
    exporter = HTMLExporter(
        template_name="basic",
        exclude_anchor_links=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        preprocessors=[CoalesceStreamsPreprocessor(enabled=True)],
    )
    exporter.log.setLevel("ERROR")  # It warns of every plot that has no alternative text.
    found = []
    for step in _ORDER.split():
        for path in (folder / f"{name}.ipynb" for name in (step, *(f"{step}-{model}" for model in models))):
            if path.exists():
                with stored(path):
                    notebook = nbformat.read(path, 4)
                if seconds := notebook.metadata.get("papermill", {}).get("duration"):
                    found.append(Rendered(path.stem, seconds, exporter.from_notebook_node(notebook)[0]))
    return found

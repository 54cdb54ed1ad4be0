"""A line on each retriever, for the report."""

from stages.candidates.builder import CandidateBuilder
from stages.core import plugins
from stages.core.files import read_json
from stages.core.folders import Folders
from stages.retrieve.shared import baselines
from stages.retrieve.shared.interface import PACKAGE


def about(builder: CandidateBuilder, folders: Folders) -> dict[str, dict[str, str]]:
    """Each one's `role` and `line`, which is the first of its docstring."""
    found = {}
    for name, retriever in builder.retrievers.items():
        module = plugins.load(PACKAGE, retriever.kind)
        line = (module.__doc__ or f"From stages/retrieve/{retriever.kind}.py.").strip().splitlines()[0]
        found[name] = {
            "role": "baseline" if module.score is baselines.score else "retriever",
            "line": line if name == retriever.kind else f"{retriever.kind}, with other settings.",
        }
    for name in builder.settings.idea_retrievers:
        found[name] = {
            "role": "retriever",
            "line": read_json(folders.retrievers / name / "test" / f"{name}.json")["line"],
        }
    for name, blend in builder.settings.blends.items():
        found[name] = {"role": "retriever", "line": f"A weighted sum of the scores of {', '.join(blend.weights)}."}
    return found

"""What each model is, in a line."""

from collections.abc import Mapping
from typing import Any

from stages.core.files import read_json
from stages.core.folders import Folders
from stages.score.ranks import ENSEMBLE

_KINDS = {
    "lightgbm": "LightGBM trees",
    "xgboost": "XGBoost trees",
    "catboost": "CatBoost trees",
    "lstm": "An LSTM over the slate",
    "summary": "A network that sets each item against a summary of the slate",
    "transformer": "A transformer over the slate",
}
_OBJECTIVES = {"pointwise": "each item judged by itself", "listwise": "each slate judged as a whole"}
_SHOWN = {"shown_order": {"role": "baseline", "line": "The list in the order that the visitor was shown."}}


def _ranker(summary: Mapping[str, Any]) -> str:
    settings = summary["settings"]
    leaves = f" and the leaves of {settings['leaves']}" if settings.get("leaves") else ""
    kind = _KINDS.get(settings["kind"], f"A {settings['kind']} ranker")
    return f"{kind}{leaves}, {_OBJECTIVES[settings['objective']]}; trained on {summary['rows']:,} rows."


def describe_models(folders: Folders, summaries: Mapping[str, Any]) -> dict[str, dict[str, str]]:
    """Each model's `role` and `line`. `summaries` are the rankers'."""
    about = folders.candidates / "about.json"
    found = {name: {"role": "ranker", "line": _ranker(summary)} for name, summary in summaries.items()}
    found[ENSEMBLE] = {"role": "submitted", "line": "The weighted average of the rankers, filled to the list's length."}
    return found | (read_json(about) if about.exists() else _SHOWN)

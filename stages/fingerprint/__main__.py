"""`python -m stages.fingerprint`. DVC sees no imports, so each stage depends on a file that this one writes for it."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stages.core.errors import InputError
from stages.core.files import replacing_folder
from stages.core.settings import RANKER_LISTS, TASKS, ideas_of, read_params
from stages.fingerprint.sources import fingerprint, read_source
from stages.fingerprint.validate import validate_once
from stages.ideas.source import path_of
from stages.runner.tidy import tidy

FINGERPRINTS = Path("work", ".fingerprints")
RUNNER = Path("stages", "runner", "__main__.py")
_PLAIN = "prepare shown_prepare explore_next_item explore_shown_list ensemble submit score"
Stage = tuple[str, str, list[Path]]
"""The name of its fingerprint, its notebook, and the files that it loads by name."""


def _files(folder: str, names: list[str]) -> list[Path]:
    return [Path("stages", folder, f"{name}.py") for name in names]


def _stages_of(task: str, own: dict[str, Any]) -> Iterator[Stage]:
    use = own["use"]
    families = _files(f"features/{task}/families", use["features"])
    if task == "next_item":
        retrievers = _files("retrieve", use["retrievers"])
        yield from ((f"retrieve-{path.stem}", "retrieve", [path]) for path in retrievers)
        yield "candidates", "candidates", retrievers
    features = "features" if task == "next_item" else "shown_features"
    yield features, features, families
    for kind, notebook in (("retrievers", "idea_retrieve"), ("features", "idea_features")):
        for name in ideas_of(own, kind):
            yield f"{notebook}-{task}-{name}", notebook, [path_of(name), *_files("frames", [task])]
    for listing, group in RANKER_LISTS.items():
        for name in use[listing]:
            files = _files(f"rank/{group}", [own[group][name]["kind"]])
            if leaves := own[group][name].get("leaves"):
                files += _files("rank/trees", [own["trees"][leaves]["kind"]])
            yield f"rank-{task}-{name}", "rank", files


def _stages(params: dict[str, Any]) -> Iterator[Stage]:
    for notebook in _PLAIN.split():
        yield notebook, notebook, _files("frames", [notebook.removeprefix("explore_")] * ("explore" in notebook))
    for name in params["datasets"]["simulated"]:
        yield f"simulate-{name}", "simulate", _files("simulate", [params["simulate"][name]["competition"]])
    for task in TASKS:
        yield from _stages_of(task, params[task]) if params["datasets"][task] else ()


def write_fingerprints() -> None:
    stages = [(name, Path("notebooks", f"{own}.ipynb"), files) for name, own, files in _stages(read_params())]
    texts = {name: fingerprint([RUNNER, notebook, *files]) for name, notebook, files in stages}
    # The report shows the other notebooks, so a new plot in one of them belongs in it.
    shown = "".join(f"# {path} {read_source(path).digest}\n" for path in sorted({own for _, own, _ in stages}))
    texts["report"] = fingerprint([RUNNER, Path("notebooks", "report.ipynb")]) + shown
    with replacing_folder(FINGERPRINTS) as folder:
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        validate_once()
        tidy()
        write_fingerprints()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")

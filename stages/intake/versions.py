"""What git and DVC hold of a data set and its results, so that a switch to another one loses nothing."""

from collections.abc import Collection
from pathlib import Path

from dvc.repo import Repo

from stages.core.tools import call


def pointer_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.dvc")


def is_cached(folder: Path) -> bool:
    """Whether DVC's cache holds the folder as it is now."""
    return not call("dvc", "status", "--quiet", pointer_of(folder).as_posix(), check=False).returncode


def is_versioned(folder: Path) -> bool:
    """Whether git holds the folder's pointer too."""
    pointer = pointer_of(folder).as_posix()
    committed = not call("git", "cat-file", "-e", f"HEAD:./{pointer}", check=False).returncode
    unchanged = committed and not call("git", "diff", "--quiet", "HEAD", "--", pointer, check=False).returncode
    return unchanged and is_cached(folder)


def track(folder: Path) -> None:
    """The pointer is staged too, since an experiment sees only the files that git knows."""
    call("dvc", "add", str(folder))
    call("git", "add", str(pointer_of(folder)))


def _belongs(path: str, datasets: Collection[str]) -> bool:
    """As `models/NAME` and `metrics/NAME.json` do."""
    return any(part.partition(".")[0] in datasets for part in Path(path).parts[1:2])


def keep_results(datasets: Collection[str]) -> None:
    """`dvc checkout` deletes what it wrote for stages that have left the pipeline, unless it has no note of it."""
    with Repo() as repo, repo.state.links as written:
        for path in [path for path in written if _belongs(path, datasets)]:
            del written[path]


def bring_back(paths: Collection[Path]) -> list[Path]:
    """Restore those that are missing, from git, DVC's cache or its remote; return any that none of them has."""
    for path in paths:
        if not path.exists():
            call("git", "checkout", "--", str(path), check=False)
    for command in ("checkout", "pull"):
        if paths := [path for path in paths if not path.exists()]:
            call("dvc", command, "--allow-missing", *map(str, paths), check=False)
    return [path for path in paths if not path.exists()]


def results_of(dataset: str) -> list[Path]:
    """The outputs that dvc.lock records for a data set in use."""
    with Repo() as repo:
        recorded = [out.def_path for out in repo.index.outs if out.hash_info]
    return [Path(path) for path in recorded if _belongs(path, [dataset])]

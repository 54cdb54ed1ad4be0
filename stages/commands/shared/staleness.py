"""Whether a revision's results came from the settings, code and data that it holds."""

import hashlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from dvc.repo import Repo
from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.tree import Tree


def _stages_behind(repo: Repo, output: str) -> list[Any]:
    """The stage that writes `output`, and all before it."""
    last = [stage for stage in repo.index.stages if any(out.def_path == output for out in stage.outs)]
    return [stage for own in last for stage in repo.stage.collect(own.addressing, with_deps=True)]


def _folder_changed(repo: Repo, dep: Any) -> bool:
    """Hash a committed folder as DVC did on disk. One that had files of which the commit knows nothing cannot tell."""
    tree, root, blobs = Tree(), f"/{dep.def_path}", repo.scm.dulwich.repo
    for path, info in repo.dvcfs.fs.find(root, detail=True, dvcfiles=True).items():
        # Read through DVC, each file of git's would start a thread and wait for it.
        digest = info.get("md5") or hashlib.md5(blobs[info["fs_info"]["sha"].encode()].data).hexdigest()
        tree.add(PurePosixPath(path).relative_to(root).parts, None, HashInfo("md5", digest))
    tree.digest()
    return len(tree) >= dep.meta.nfiles and tree.hash_info.value != dep.hash_info.value


def _changed_in_commit(repo: Repo, stages: list[Any]) -> Iterator[str]:
    outs = {out.def_path: out.hash_info for stage in stages for out in stage.outs}
    yield from (dep.def_path for stage in stages for dep in stage.params if dep.workspace_status())
    deps = {(dep.def_path, dep.hash_info): dep for stage in stages for dep in stage.deps if dep not in stage.params}
    for (path, recorded), dep in deps.items():
        if not recorded or path in outs:
            changed = not recorded or recorded != outs[path]
        elif not recorded.isdir and str(PurePosixPath(path).parent) in outs:
            changed = not repo.dvcfs.exists(path) or repo.dvcfs.info(path).get("md5") != recorded.value
        else:
            changed = _folder_changed(repo, dep) if recorded.isdir else dep.exists and dep.changed_checksum()
        if changed:
            yield path


def _is_unfetched(dep: Any) -> bool:
    """Data and work that are absent have not changed: a teammate may have pulled only the results."""
    return not dep.exists and dep.def_path.startswith(("data/", "work/"))


def _changed_in_workspace(stages: list[Any]) -> Iterator[str]:
    for stage in stages:
        yield from (dep.def_path for dep in stage.deps if not _is_unfetched(dep) and dep.workspace_status())
        if stage.changed_stage():
            yield "dvc.yaml"


def newer_than(output: str, revision: str | None) -> str | None:
    """A path that changed after `output` was made from it, in a revision or else in the workspace."""
    with Repo(rev=revision) as repo:
        stages = _stages_behind(repo, output)
        return next(_changed_in_commit(repo, stages) if revision else _changed_in_workspace(stages), None)

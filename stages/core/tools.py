"""Calling git and DVC."""

import subprocess
import sys
from pathlib import Path

from stages.core.errors import InputError


def call(*command: str, folder: Path = Path(), check: bool = True) -> subprocess.CompletedProcess[str]:
    program = [sys.executable, "-m", "dvc"] if command[0] == "dvc" else [command[0]]
    done = subprocess.run([*program, *command[1:]], cwd=folder, capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise InputError(f"'{' '.join(command)}' failed: {' '.join(done.stderr.split())[:300]}")
    return done


def start_repository(folder: Path) -> None:
    """Make a git repository with a first commit, which DVC's experiments and diffs need."""
    call("git", "init", "--quiet", folder=folder)
    call("git", "add", "--all", folder=folder)
    known = not call("git", "var", "GIT_COMMITTER_IDENT", folder=folder, check=False).returncode
    identity = () if known else ("-c", "user.name=Shortlist", "-c", "user.email=shortlist@localhost")
    call(
        "git",
        *identity,
        "commit",
        "--quiet",
        "--no-gpg-sign",
        "--message",
        "Start a Shortlist workspace",
        folder=folder,
    )

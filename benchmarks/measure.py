"""Wall time and peak memory of a command and all its children."""

import os
import re
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

GB = 1e9


@dataclass
class Cost:
    """`stages` holds the seconds and peak gigabytes of each DVC stage that the command ran."""

    seconds: float = 0.0
    peak: float = 0.0
    output: str = ""
    stages: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __str__(self) -> str:
        duration = f"{self.seconds:.1f} s" if self.seconds < 300 else f"{self.seconds / 60:.1f} min"
        return f"{duration}, {self.peak:.1f} GB"


def _resident(process: psutil.Process) -> float:
    """Of the whole process group, since stages are forks of a process that has left the tree.

    Forks share the libraries' pages with it, so only a process's own pages count, and the shared ones once.
    """
    own, shared = 0, 0
    for member in psutil.process_iter():
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            if os.getpgid(member.pid) == process.pid:
                memory = member.memory_full_info()
                own, shared = own + memory.uss, max(shared, memory.rss - memory.uss)
    return (own + shared) / GB


def measure(folder: Path, *command: object) -> Cost:
    """Run a command, sampling the resident memory of its processes once a second."""
    started, lines, samples, marks = time.perf_counter(), [], [], []
    with psutil.Popen(
        list(map(str, command)),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as process:
        finished = threading.Event()

        def sample() -> None:
            while not finished.wait(1):
                samples.append((time.perf_counter(), _resident(process)))

        threading.Thread(target=sample, daemon=True).start()
        for line in process.stdout:
            lines.append(line)
            if stage := re.match(r"Running stage '(.+)'", line):
                marks.append((stage[1], time.perf_counter()))
                print(f"  {marks[-1][1] - started:6.0f} s  {stage[1]}", flush=True)
        failed = process.wait()
        finished.set()
    ended = time.perf_counter()
    if failed:
        raise SystemExit(f"{command} failed with status {failed}:\n{''.join(lines[-20:])}")

    def span(start: float, stop: float) -> tuple[float, float]:
        return stop - start, max((size for moment, size in samples if start <= moment <= stop), default=0.0)

    stops = [*(moment for _, moment in marks), ended][1:]
    stages = {name: span(start, stop) for (name, start), stop in zip(marks, stops, strict=True)}
    return Cost(*span(started, ended), "".join(lines), stages)


def disk(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / GB

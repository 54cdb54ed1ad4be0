"""Executing a stage's notebook, and keeping the executed copy."""

import logging
import os
import sys
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError

from stages.core.errors import InputError
from stages.runner.kernel import kernel
from stages.runner.skip import skipped
from stages.runner.tidy import tidy


def executed_copy(notebook: str, parameters: dict[str, str]) -> Path:
    suffix = f"-{parameters['model']}" if "model" in parameters else ""
    return Path("reports", parameters["dataset"], "notebooks", f"{notebook}{suffix}.ipynb")


def execute(notebook: str, parameters: dict[str, str]) -> None:
    copy = executed_copy(notebook, parameters)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if skipped(notebook, parameters, copy):
        return
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    # A kernel cannot see the terminal, and a log file should not fill with progress bars.
    os.environ.setdefault("TQDM_MININTERVAL", "1" if sys.stderr.isatty() else "15")
    try:
        with kernel() as manager:
            papermill.execute_notebook(
                Path("notebooks", f"{notebook}.ipynb"),
                copy,
                parameters,
                km=manager,
                kernel_name="python3",
                progress_bar=False,
                coalesce_streams=True,
                request_save_on_cell_execute=False,
                stdout_file=sys.stdout,
                stderr_file=sys.stderr,
            )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())[:500]
        named = cause if error.ename == InputError.__name__ else f"{error.ename}: {cause}".removesuffix(": ")
        raise InputError(f"{named} (see {copy})") from None
    except DeadKernelError:
        raise InputError(
            f"the kernel died, as it does when memory runs out or a library crashes (see {copy})"
        ) from None


def run_stage(notebook: str, parameters: dict[str, str]) -> None:
    tidy()
    execute(notebook, parameters)

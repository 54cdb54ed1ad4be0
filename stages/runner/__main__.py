"""`python -m stages.runner NOTEBOOK NAME=VALUE...`: the command of every DVC stage."""

import os
import sys
from pathlib import Path

from stages.core import machine
from stages.core.errors import InputError
from stages.runner.skip import skipped
from stages.runner.validate import validate_once


def executed_copy(notebook: str, parameters: dict[str, str]) -> Path:
    suffix = f"-{parameters['model']}" if "model" in parameters else ""
    return Path("reports", parameters["dataset"], "notebooks", f"{notebook}{suffix}.ipynb")


def execute(notebook: str, parameters: dict[str, str]) -> None:
    copy = executed_copy(notebook, parameters)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if skipped(notebook, parameters, copy):
        return
    import papermill
    from papermill.engines import papermill_engines

    from stages.runner.engine import InProcess

    papermill_engines.register("in_process", InProcess)
    try:
        papermill.execute_notebook(
            Path("notebooks", f"{notebook}.ipynb"), copy, parameters, engine_name="in_process", progress_bar=False
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(error.evalue.split())[:500]
        named = cause if error.ename == InputError.__name__ else f"{error.ename}: {cause}".removesuffix(": ")
        raise InputError(f"{named} (see {copy})") from None


def main() -> None:
    notebook, *pairs = sys.argv[1:]
    try:
        machine.limit_threads()
        machine.keep_freed_memory()
        validate_once()
        execute(notebook, dict(pair.split("=", 1) for pair in pairs))
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
    # Every output is closed by now, and unloading the libraries would add a third of a second to each stage.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()

"""`python -m stages.runner NOTEBOOK NAME=VALUE...`: the command of every DVC stage that has a notebook."""

import os
import sys
import traceback

from stages.core import machine
from stages.core.errors import InputError
from stages.runner.warm import hand_over


def main() -> None:
    status, report = 1, None
    try:
        machine.limit_threads()
        machine.keep_freed_memory()
        report = hand_over()
        from stages.runner.execute import run_stage

        run_stage(sys.argv[1], dict(pair.split("=", 1) for pair in sys.argv[2:]))
        status = 0
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("error: interrupted", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.stdout.flush()
    if report:
        report.send(bytes([status]))
    # Every output is closed by now, and unloading the libraries would only take time.
    os._exit(status)


if __name__ == "__main__":
    main()

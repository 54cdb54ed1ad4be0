"""A papermill engine that runs cells in this process.

There is no kernel to start, find or leave behind. Prints and progress bars go straight to the terminal,
and Ctrl-C reaches the running code.
"""

import traceback
from typing import Any

from IPython.core.display_functions import publish_display_data
from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from nbformat.v4 import new_output
from papermill.engines import Engine
from traitlets.config import Config


class Publishing(DisplayHook):
    """Sends the value of a cell to the notebook and not to the terminal."""

    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: Any, md_dict: Any = None) -> None:
        publish_display_data(format_dict, md_dict)


class Shell(InteractiveShell):
    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        """The traceback goes to the executed notebook instead."""

    showsyntaxerror = showtraceback


class InProcess(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **kwargs: Any) -> None:
        shell = Shell.instance(displayhook_class=Publishing, config=Config(HistoryManager={"enabled": False}))
        for number, cell in enumerate((cell for cell in nb_man.nb.cells if cell.cell_type == "code"), 1):
            with capture_output(stdout=False, stderr=False) as shown:
                result = shell.run_cell(cell.source)
            cell.execution_count = number
            cell.outputs = [new_output("display_data", data=output.data) for output in shown.outputs]
            if error := result.error_before_exec or result.error_in_exec:
                details = {
                    "ename": type(error).__name__,
                    "evalue": str(error),
                    "traceback": traceback.format_exception(error),
                }
                cell.outputs.append(new_output("error", **details))
                nb_man.cell_exception(cell)
                return

"""`shortlist preset`: write a preset's values into params.yaml."""

from argparse import Namespace

from stages.commands.shared.params_file import edited, editing, read_preset
from stages.core.files import write_text
from stages.core.settings import PARAMS


def main(arguments: Namespace) -> None:
    with editing():
        write_text(PARAMS, edited(read_preset(arguments.preset))[0])
    print(f"Wrote preset '{arguments.preset}' into {PARAMS}. 'dvc params diff' shows the change.")

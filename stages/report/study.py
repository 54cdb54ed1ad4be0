"""`reports/NAME/study`: the report's tables and plots, each also a file."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from IPython.display import display

from stages.core.files import replacing_folder


@dataclass
class Study:
    """Tables and plots by file name."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    plots: dict[str, bytes] = field(default_factory=dict)

    def plot(self, name: str, image: bytes) -> None:
        """Keep it, and show it in the notebook."""
        self.plots[name] = image
        display({"image/svg+xml": image.decode(), "text/plain": name}, raw=True)

    def write(self, target: Path) -> None:
        with replacing_folder(target) as folder:
            for name, table in self.tables.items():
                table.round(5).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
            for name, image in self.plots.items():
                (folder / f"{name}.svg").write_bytes(image)

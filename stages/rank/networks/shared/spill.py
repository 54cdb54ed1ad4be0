"""Keeping a network's training inputs on disk: at full size they outgrow a laptop's memory."""

import os
from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass(frozen=True)
class Spilled:
    """A table in a scratch file. It is mapped only while rows are taken, so the system chooses what stays in memory."""

    file: IO[bytes]
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    @classmethod
    def append(cls, file: IO[bytes], table: np.ndarray) -> Spilled:
        offset = file.seek(0, os.SEEK_END)
        file.write(np.ascontiguousarray(table).data)
        file.flush()
        return cls(file, offset, table.dtype, table.shape)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.memmap(self.file, self.dtype, "r", self.offset, self.shape)[rows]

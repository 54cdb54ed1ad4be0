"""The DuckDB database that users' files are read into, and what every check of it needs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

import duckdb

from stages.core import machine
from stages.core.errors import InputError

# Sorting needs about this much for each thread, however small the data.
_THREAD_BYTES = 250_000_000


@contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """A database that spills beside the workspace and never downloads an extension."""
    memory = machine.reading_memory()
    config: dict = {
        "threads": max(min(machine.threads(), memory // _THREAD_BYTES), 1),
        "memory_limit": f"{memory}B",
        "temp_directory": f".spill-{uuid4().hex}.partial",
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(config=config) as database:
            database.execute("SET TimeZone = 'UTC'")
            yield database
    except duckdb.OutOfMemoryException:
        raise InputError(
            f"out of memory while reading data, for which {memory / 1e9:.2g} GB are allowed and the rest goes to "
            "disk; free some memory or disk, or set SHORTLIST_MEMORY_GB"
        ) from None
    except duckdb.IOException as error:
        code = re.search(r'"errno":"(\d+)"', said := str(error).partition("\n")[0])
        raise OSError(f"cannot write to the disk: {os.strerror(int(code[1]))}" if code else said) from None


def value_of(database: duckdb.DuckDBPyConnection, query: str) -> int:
    """The one number that a query finds, or the number of rows that a statement changes."""
    return database.execute(query).fetchall()[0][0]


def refuse(database: duckdb.DuckDBPyConnection, query: str, message: str) -> None:
    """Raise `message`, filled with the first row that `query` finds, if it finds any."""
    if row := database.execute(f"FROM ({query}) ORDER BY ALL LIMIT 1").fetchone():
        values = iter(row)
        raise InputError(re.sub("{}", lambda _: " ".join(str(next(values, "")).split())[:60], message))


def leave_out(database: duckdb.DuckDBPyConnection, table: str, condition: str, where: str, what: str) -> None:
    """Delete the rows that meet `condition`, and say how many `what` they were."""
    if count := value_of(database, f"DELETE FROM {table} WHERE {condition}"):
        print(f"{where}: left out {count:,} {what}")

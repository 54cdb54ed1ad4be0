"""Writing CSV files for people."""

from pathlib import Path

from duckdb import DuckDBPyRelation

from stages.core.files import replacing


def write_csv(rows: DuckDBPyRelation, path: Path) -> None:
    with replacing(path) as scratch:
        rows.write_csv(str(scratch.absolute()), header=True, use_tmp_file=False)

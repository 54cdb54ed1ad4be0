"""From a table with a row an item to the (item, category, value) rows that a data set stores."""

from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.core.errors import InputError
from stages.read import ids, numbers
from stages.read.cells import plain
from stages.read.database import leave_out, refuse, value_of
from stages.read.events import Layout, leave_out_blanks
from stages.read.headers import header_names
from stages.read.tables import Kind, load
from stages.read.writing import write_csv

MAX_VALUES = 20
MAX_ATTRIBUTES = 50_000


def _add_column(database: DuckDBPyConnection, column: str, name: str, file: str) -> str:
    """Add a column of `wide` to `long`; return how it was read."""
    number = "NULL::DOUBLE"
    if not name.endswith("id"):
        number = numbers.expression(database, "wide", column, f"{file}, column {name}")
    database.execute(
        f"""CREATE OR REPLACE TABLE own AS SELECT item_id, {column} AS text, {number} AS number FROM wide
        WHERE {column} NOTNULL AND (number = -1 OR NOT {ids.is_placeholder(column)})"""
    )
    measured = f"SELECT count(DISTINCT number) > {MAX_VALUES} AND 2 * count(number) > count(*) FROM own"
    if is_measure := value_of(database, measured):
        database.execute(
            f"""INSERT INTO long SELECT item_id, ?, 'quantile ' ||
            floor(percent_rank() OVER (ORDER BY number) * {MAX_VALUES - 1e-9})::INT FROM own WHERE number NOTNULL""",
            [name],
        )
        database.execute("DELETE FROM own WHERE number NOTNULL")
    value = ids.without_zeros("trim(unnest(string_split(text, '|')))")
    database.execute(f"INSERT INTO long SELECT item_id, ?, {value} FROM own", [name])
    [(count, example)] = database.execute("SELECT count(DISTINCT text), min(text) FROM own").fetchall()
    if not is_measure:
        return f"{name} as {count:,} categories"
    return f"{name} as numbers" + (f" and {count:,} other values, such as {example[:20]!r}" if count else "")


def write_attributes(database: DuckDBPyConnection, parts: Sequence[Path], layout: Layout, target: Path) -> None:
    """Each other column is a category. '|' separates values, and a column of many numbers is cut into quantiles.

    Where the log's columns go by number, the items are in this table's first column, under any name.
    """
    file, item = parts[0].name, layout.headers["item_id"]
    header = header_names(database, parts[0], [] if item.isdecimal() else [item])
    key = plain(item) if plain(item) in header and not item.isdecimal() else header[0]
    if database.execute("FROM placed WHERE lower(item_id) = ? LIMIT 1", [key]).fetchall() and item.isdecimal():
        raise InputError(f"{file}: has no header row; add one that names its columns")
    names = {f"column{place}": name for place, name in enumerate(header) if name != key}
    if not names:
        raise InputError(f"{file}: has no column beside '{key}'; add attributes or leave out --items")
    kinds: dict[str, Kind] = {"item_id": "id", **dict.fromkeys(names, "text")}
    load(database, "wide", parts, kinds, headers={"item_id": key} | names, may_be_blank=kinds)
    leave_out_blanks(database, "wide", "item", file, layout.missing)
    database.execute("CREATE TABLE long (item_id VARCHAR, category VARCHAR, value VARCHAR)")
    print(f"{file}: read {', '.join(_add_column(database, column, name, file) for column, name in names.items())}")
    # Labels that people typed vary in case and spacing; ids mean what they say.
    tidy = r"lower(nfc_normalize(trim(regexp_replace(value, '\s+', ' ', 'g'))))"
    database.execute(f"UPDATE long SET value = {tidy} WHERE NOT suffix(category, 'id')")
    common = f"""SELECT category, value FROM long WHERE value != ''
        GROUP BY ALL ORDER BY count(*) DESC, 1, 2 LIMIT {MAX_ATTRIBUTES}"""
    rare = f"attributes that are empty or not among the {MAX_ATTRIBUTES:,} most common"
    leave_out(database, "long", f"(category, value) NOT IN ({common})", file, rare)
    refuse(database, "SELECT 1 FROM long HAVING count(*) = 0", f"{file}: has no attributes; leave out --items")
    rows = "SELECT DISTINCT item_id, category AS feature_category_id, value AS feature_value_id FROM long ORDER BY ALL"
    write_csv(database.sql(rows), target)

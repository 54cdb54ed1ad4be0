"""From a competition's tables to the catalogue: a code for each item, user, attribute and kept value."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.competitions.shared.rules import Rules
from stages.core.files import Arrays
from stages.core.lists import find, text
from stages.prepare.next_item.catalogue import KIND, Catalogue, Traits, Users
from stages.prepare.next_item.clock import Clock
from stages.prepare.next_item.sessions import csr
from stages.read import numbers
from stages.read.attributes import is_code
from stages.read.database import value_of
from stages.read.events import slugs
from stages.read.ids import as_label, is_placeholder

MAX_CATEGORIES = 250
MAX_KINDS = 8


def _ids(database: DuckDBPyConnection, *sources: str) -> pa.Array:
    every = " UNION ".join(sources)
    rows = f"SELECT id FROM ({every}) every(id) WHERE NOT {is_placeholder('id')} ORDER BY length(id), id"
    return text(database.sql(rows).to_arrow_table()["id"])


def _by_name(database: DuckDBPyConnection, query: str, ids: pa.Array) -> Arrays:
    """From rows of `(name, id, value)`: for each name, a value for every id's code and NaN for an unknown one."""
    rows, found = database.sql(query).to_arrow_table(), {}
    codes, names, values = find(text(rows["id"]), ids), np.array(rows["name"], str), np.array(rows["value"])
    for name, slug in zip(distinct := np.unique(names), slugs(distinct), strict=True):
        found[slug] = own = np.full(len(ids) + 1, np.nan, np.float32)
        own[codes[names == name]], own[-1] = values[names == name], np.nan
    return found


def _note_cut(what: str, counts: list[int], kept: int) -> None:
    """`counts` runs from the most common value down."""
    if len(counts) > kept:
        print(
            f"Of {len(counts):,} values of {what}, only the {kept} most common are told apart; "
            f"the rest are {sum(counts[kept:]) / sum(counts):.1%} of its rows."
        )


def _users(database: DuckDBPyConnection, logs: list[str]) -> Users:
    ids = _ids(database, *(f"SELECT user_id FROM {log}" for log in logs), "SELECT id FROM user_attributes")
    codes = f"""SELECT name, id, min(code) AS value FROM user_attributes JOIN (SELECT name, value,
        row_number() OVER (PARTITION BY name ORDER BY count(*) DESC, value) - 1 AS code
        FROM user_attributes GROUP BY 1, 2) USING (name, value) WHERE code < {MAX_CATEGORIES} GROUP BY ALL"""
    counted = """SELECT name, list(n ORDER BY n DESC)
        FROM (SELECT name, value, count(*) AS n FROM user_attributes GROUP BY 1, 2) GROUP BY 1 ORDER BY 1"""
    for name, counts in database.execute(counted).fetchall():
        _note_cut(f"the users' {name}", counts, MAX_CATEGORIES)
    return Users(ids, _by_name(database, codes, ids), _by_name(database, "FROM user_numbers", ids))


def read_numbers(database: DuckDBPyConnection, table: str, column: str) -> pa.Table:
    """Each different `text` of a kept column, with its `number`."""
    database.execute(
        f"""CREATE OR REPLACE TABLE texts AS SELECT DISTINCT {column}::VARCHAR AS text FROM {table}
        WHERE text = '-1' OR NOT {is_placeholder("text")}"""
    )
    number = numbers.expression(database, "texts", "text", f"the kept column {column.removeprefix('kept_')}")
    return database.sql(f"SELECT text, {number} AS number FROM texts").to_arrow_table()


def _columns(database: DuckDBPyConnection, all_answer: bool) -> dict[str, list[str] | None]:
    def commonest(column: str, count: int, where: str = "true") -> list[str]:
        rows = f"""SELECT {as_label(column)} AS text, count(*) FROM events
            WHERE {where} AND NOT {is_placeholder("text")} GROUP BY 1 ORDER BY 2 DESC, 1"""
        found = database.execute(rows).fetchall()
        _note_cut(f"the events' {column.removeprefix('kept_')}", [times for _, times in found], count)
        return [value for value, _ in found[:count]]

    kinds = commonest("event", MAX_KINDS, f"({all_answer} OR NOT is_answer)")
    found: dict[str, list[str] | None] = {KIND: kinds} if len(kinds) > 1 else {}
    for column in (name for name in database.table("events").columns if name.startswith("kept_")):
        parsed = read_numbers(database, "events", column)
        others = parsed["text"].filter(parsed["number"].is_null())
        if 2 * len(others) < len(parsed) and not is_code(column):
            found[column], how = None, "numbers"
            how += f", without {len(others):,} other values such as {min(others.to_pylist())[:20]!r}" if others else ""
        else:
            found[column], how = commonest(column, MAX_CATEGORIES), "categories"
        print(f"The kept column {column.removeprefix('kept_')} is read as {how}.")
    return found


def make_catalogue(database: DuckDBPyConnection, rules: Rules, repeats: bool, tick_days: float | None) -> Catalogue:
    """Test queries add nothing unless they may be learnt from, so that no list depends on another query."""
    task, logs = rules.task, ["events", *["test_events"] * rules.learn_from_test]
    listed = "SELECT id FROM item_attributes", "SELECT item_id FROM candidates"
    ids = _ids(database, *(f"SELECT item_id FROM {log}" for log in logs), *listed)
    database.register("items", pa.table({"id": ids, "code": np.arange(len(ids))}))
    pairs = database.sql(
        """SELECT DISTINCT code, dense_rank() OVER (ORDER BY name) - 1 AS category,
        dense_rank() OVER (ORDER BY name, value) - 1 AS attribute
        FROM item_attributes JOIN items USING (id) ORDER BY code, attribute"""
    ).fetchnumpy()
    attribute = np.asarray(pairs["attribute"])
    categories = np.zeros(attribute.max(initial=-1) + 1, np.int32)
    categories[attribute] = pairs["category"]
    attributes = csr(
        np.ones(len(attribute)), attribute, np.searchsorted(pairs["code"], np.arange(len(ids) + 1)), len(categories)
    )
    clock, all_answer = Clock(tick_days=None), task.answer in ("next", "period")
    if value_of(database, "SELECT bool_or(date != 0) FROM events"):
        ends = f"SELECT max(date) AS date FROM events GROUP BY sequence_id{', moment' * task.has_baskets}"
        times = np.asarray(database.sql(ends).fetchnumpy()["date"])
        clock = Clock(tick_days=tick_days) if tick_days else Clock.fitted(times, task.days)
    traits = Traits(
        clock=clock,
        by_user=task.query == "user",
        baskets=task.has_baskets,
        all_answer=all_answer,
        columns=_columns(database, all_answer),
    )
    item_numbers = _by_name(database, "FROM item_numbers", ids)
    return Catalogue(ids, attributes, categories, repeats, item_numbers, _users(database, logs), traits)

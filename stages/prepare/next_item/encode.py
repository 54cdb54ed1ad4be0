"""From a competition's tables of events to arrays: the training log, and queries without answers."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.core.groups import Groups
from stages.core.lists import Lists, find, text
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.log import NO_CUT, Log
from stages.prepare.next_item.queries import Queries
from stages.prepare.next_item.sessions import BASKET, Sessions
from stages.prepare.next_item.vocabulary import read_numbers
from stages.read.events import by_lot, recency
from stages.read.ids import as_label


def _kept_values(
    database: DuckDBPyConnection, table: str, name: str, cells: pa.Array, catalogue: Catalogue
) -> np.ndarray:
    """Numbers, or codes of categories; NaN where a value is missing or unknown."""
    if (categories := catalogue.traits.columns[name]) is not None:
        return np.append(np.arange(len(categories)), np.nan)[find(cells, text(categories))]
    known = read_numbers(database, table, name)
    return np.append(np.array(known["number"], float), np.nan)[find(cells, text(known["text"]))]


def _encode(
    database: DuckDBPyConnection, table: str, ids: pa.Array, catalogue: Catalogue, more: str = ""
) -> tuple[Sessions, pa.Array, pa.Table]:
    """The sequences with these `ids`, the ids of their item codes, and each event's `user` and any `more` columns."""
    kept = catalogue.traits.columns
    cells = "".join(f", {name if own is None else as_label(name)}::VARCHAR AS {name}" for name, own in kept.items())
    database.register("numbered", pa.table({"sequence_id": ids, "number": np.arange(len(ids))}))
    rows = database.sql(
        f"""SELECT number, item_id, date, moment::INT AS moment, user_id{cells}{more}
        FROM {table} JOIN numbered USING (sequence_id)
        ORDER BY number, moment, date, step, {by_lot("sequence_id", "item_id")}, {", ".join(["event", *kept])}"""
    ).to_arrow_table()
    codes, item_ids = catalogue.encode(text(rows["item_id"]))
    columns = {
        name: _kept_values(database, table, name, text(rows[name]), catalogue).astype(np.float32) for name in kept
    }
    columns |= {BASKET: np.array(rows["moment"])} if catalogue.traits.baskets else {}
    groups, user_ids, users = (
        Groups.of_sizes(np.bincount(rows["number"], minlength=len(ids))),
        catalogue.users.ids,
        None,
    )
    rows = rows.append_column("user", [find(text(rows["user_id"]), user_ids).astype(np.int32)])
    if len(user_ids):
        # A user with no events is still known by the query's id.
        named = find(ids, user_ids) if catalogue.traits.by_user else len(user_ids)
        users = np.where(groups.sizes > 0, groups.min(np.array(rows["user"])), named).astype(np.int32)
    return Sessions(groups, codes, np.array(rows["date"], np.int64), len(catalogue), columns, users), item_ids, rows


def encode_log(database: DuckDBPyConnection, catalogue: Catalogue) -> Log:
    ordered = f"SELECT sequence_id FROM events GROUP BY 1 ORDER BY {recency(database)}"
    ids = text(database.sql(ordered).to_arrow_table()["sequence_id"])
    sessions, _, rows = _encode(database, "events", ids, catalogue, f", coalesce(cut, {NO_CUT}) AS cut, is_answer")
    listed = np.zeros(len(catalogue), bool)
    listed[find(text(database.sql("SELECT item_id FROM candidates").to_arrow_table()["item_id"]), catalogue.ids)] = True
    return Log(
        sessions, ids, np.array(rows["cut"]), np.array(rows["is_answer"]), np.array(rows["user"]), catalogue, listed
    )


def encode_queries(database: DuckDBPyConnection, catalogue: Catalogue) -> Queries:
    """Those of the table `queries`, in its order, with their `test_events`."""
    listed = database.sql("SELECT query_id, split FROM queries").to_arrow_table()
    ids = text(listed["query_id"])
    sessions, item_ids, _ = _encode(database, "test_events", ids, catalogue)
    answers = Lists.unscored(ids, Groups.of_sizes(np.zeros(len(ids), int)), text([]))
    return Queries(np.array(listed["split"], str), answers, sessions, item_ids)

"""From a competition's tables to the catalogue and the training sessions."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from stages.core.groups import Groups
from stages.core.lists import find, text
from stages.prepare.next_item.catalogue import Catalogue
from stages.prepare.next_item.history import History
from stages.prepare.next_item.sessions import TYPICAL_DWELL_SECONDS, Sessions, csr
from stages.read.database import value_of
from stages.read.events import by_lot


def repeat_share(database: DuckDBPyConnection) -> float:
    """The share of the training purchases that were viewed earlier in their session."""
    repeated = value_of(database, "SELECT count(*) FROM purchases SEMI JOIN views USING (session_id, item_id)")
    return repeated / max(value_of(database, "SELECT count(*) FROM purchases"), 1)


def _catalogue(database: DuckDBPyConnection, repeats: bool) -> Catalogue:
    # Test sessions add no item, so that no session's list depends on another's.
    database.execute(
        """CREATE TABLE items AS SELECT item_id, (row_number() OVER (ORDER BY length(item_id),
        item_id) - 1)::INT AS code
        FROM (SELECT item_id FROM views UNION SELECT item_id FROM purchases
        UNION SELECT item_id FROM attributes UNION SELECT item_id FROM candidates)"""
    )
    ids = text(database.sql("SELECT item_id FROM items ORDER BY code").to_arrow_table()["item_id"])
    pairs = database.sql(
        """SELECT DISTINCT code, dense_rank() OVER (ORDER BY feature_category_id) - 1 AS category,
        dense_rank() OVER (ORDER BY feature_category_id, feature_value_id) - 1 AS attribute
        FROM attributes JOIN items USING (item_id) ORDER BY code, attribute"""
    ).fetchnumpy()
    attribute = np.asarray(pairs["attribute"])
    categories = np.zeros(attribute.max(initial=-1) + 1, np.int32)
    categories[attribute] = pairs["category"]
    offsets = np.searchsorted(pairs["code"], np.arange(len(ids) + 1))
    attributes = csr(np.ones(len(attribute)), attribute, offsets, len(categories))
    return Catalogue(ids, attributes, categories, repeats)


def encode(database: DuckDBPyConnection, repeats: bool) -> tuple[History, pa.Array]:
    """All training sessions, oldest first, with the candidate list as `allowed`; and their ids."""
    catalogue = _catalogue(database, repeats)
    database.execute(
        f"""CREATE TABLE sessions AS SELECT *, row_number() OVER (ORDER BY ended, {by_lot("session_id")}) - 1 AS number
        FROM (SELECT session_id, answer, CASE WHEN answer ISNULL THEN viewed
        ELSE greatest(viewed, coalesce(bought, viewed + {TYPICAL_DWELL_SECONDS * 1000})) END AS ended
        FROM (SELECT session_id, max(date) AS viewed FROM views GROUP BY 1)
        LEFT JOIN (SELECT session_id, code AS answer, date AS bought FROM purchases JOIN items USING (item_id))
        USING (session_id))"""
    )
    events = database.sql(
        f"""SELECT number, date, code FROM (
        SELECT number, date, false AS bought, step, {by_lot("session_id", "item_id")} AS lot, code
        FROM views JOIN items USING (item_id) JOIN sessions USING (session_id)
        UNION ALL SELECT number, ended, true, NULL, NULL, answer FROM sessions WHERE answer NOTNULL)
        ORDER BY number, date, bought, step, lot"""
    ).fetchnumpy()
    described = database.sql(
        "SELECT session_id, answer NOTNULL AS answered FROM sessions ORDER BY number"
    ).to_arrow_table()
    groups = Groups.of_sizes(np.bincount(events["number"]))
    sessions = Sessions(groups, np.asarray(events["code"]), np.asarray(events["date"]), len(catalogue))
    allowed = np.zeros(len(catalogue), bool)
    allowed[find(text(database.sql("SELECT item_id FROM candidates").to_arrow_table()["item_id"]), catalogue.ids)] = (
        True
    )
    return History(sessions, np.array(described["answered"]), catalogue, allowed), text(described["session_id"])

"""RecSys Challenge 2019: put the hotel that a visitor clicks at the top of the list shown."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from stages.core.lists import Lists
from stages.read.checks import check_periods, check_session_lengths
from stages.read.database import refuse
from stages.read.events import drop_duplicates
from stages.read.tables import Kind, load

TITLE = "Trivago"
TASK = "shown_list"
FILES = ("train.csv", "test.csv", "item_metadata.csv")
LABEL_FILES = ("validation.csv", "confirmation.csv")
SUBMISSIONS = {"submission.csv": ("test",)}
OFFICIAL_SIZE = {"training_sessions": 910_683, "test_queries": 253_573}
PUBLISHED = {"Winner": 0.6857, "Layer 6": 0.6855, "Layer 6, single model": 0.6828}
MAX_SHOWN = 200

_KEY: dict[str, Kind] = {"user_id": "id", "session_id": "id", "timestamp": "time", "step": "whole"}
_TEXT = ("action_type", "platform", "city", "device", "current_filters", "impressions", "prices")
_BLANK = ("reference", "platform", "city", "current_filters", "impressions", "prices")
_QUERY_ID = "concat_ws('|', user_id, session_id, timestamp // 1000, step)"
_CLICKOUT = "lower(action_type) = 'clickout item'"


def read_events(database: DuckDBPyConnection, table: str, path: Path) -> None:
    """Make a table of events in the layout that `prepare` takes; `query_id` is set on clickouts."""
    load(database, "raw", path, {**_KEY, "reference": "id", **dict.fromkeys(_TEXT, "text")}, may_be_blank=_BLANK)
    check_session_lengths(database, "raw", path.name)
    drop_duplicates(database, "raw", [*_KEY, "reference", *_TEXT], path.name)
    refuse(
        database,
        r"SELECT row FROM raw WHERE contains('|' || impressions, '|0') AND regexp_matches(impressions, '(^|\|)0\d')",
        path.name + ", row {}, column impressions: item ids are read as numbers, so they may not start with 0",
    )
    database.execute(
        f"""CREATE OR REPLACE TABLE {table} AS SELECT row, user_id, session_id, timestamp AS time, step,
        lower(action_type) AS action, reference, platform, city, device, current_filters AS filters,
        CASE WHEN {_CLICKOUT} THEN {_QUERY_ID} END AS query_id,
        CASE WHEN {_CLICKOUT} THEN TRY_CAST(string_split(impressions, '|') AS INT[]) END AS shown,
        CASE WHEN {_CLICKOUT} THEN TRY_CAST(string_split(prices, '|') AS FLOAT[]) END AS prices FROM raw;
        DROP TABLE raw"""
    )
    for wrong, message in {
        "contains(user_id || session_id, '|')": "user_id: ids may not hold '|'",
        "shown ISNULL OR list_count(shown) < len(shown) OR list_min(shown) < 0": (
            "impressions: a clickout needs whole-number item ids joined by '|' (is the file cut short?)"
        ),
        f"len(shown) > {MAX_SHOWN}": f"impressions: the list is over the limit of {MAX_SHOWN} items",
        "prices ISNULL OR list_count(prices) != len(shown) OR len(prices) != len(shown)": (
            "prices: there must be one number for each of the impressions (is the file cut short?)"
        ),
        "list_min(prices) < 0 OR NOT isfinite(list_max(prices))": "prices: a price is negative or not finite",
    }.items():
        refuse(
            database,
            f"SELECT row FROM {table} WHERE query_id NOTNULL AND ({wrong})",
            f"{path.name}, row {{}}, column {message}",
        )


def _check_targets(database: DuckDBPyConnection, table: str, name: str) -> None:
    refuse(
        database,
        f"SELECT query_id FROM {table} WHERE query_id NOTNULL AND reference ISNULL GROUP BY 1 HAVING count(*) > 1",
        name + ": the clickout {} stands twice; remove one of the rows",
    )
    refuse(
        database,
        f"SELECT 1 FROM {table} HAVING count(query_id) FILTER (reference ISNULL) = 0",
        name + ": no 'clickout item' row has an empty reference, so there is nothing to predict; use the masked file",
    )


def read_targets(database: DuckDBPyConnection, path: Path) -> None:
    """Make the table `test_events`."""
    read_events(database, "test_events", path)
    _check_targets(database, "test_events", path.name)


def read(database: DuckDBPyConnection, folder: Path) -> None:
    """Make the tables `train_events`, `test_events` and `properties`."""
    read_events(database, "train_events", folder / "train.csv")
    read_targets(database, folder / "test.csv")
    check_periods(database, "SELECT time FROM train_events", "SELECT time FROM test_events")
    load(
        database,
        "metadata",
        folder / "item_metadata.csv",
        {"item_id": "whole", "properties": "text"},
        may_be_blank=["properties"],
    )
    database.execute(
        "CREATE VIEW properties AS SELECT item_id, unnest(string_split(properties, '|')) AS property FROM metadata"
    )


def _read_expected(database: DuckDBPyConnection, folder: Path) -> None:
    read_targets(database, folder / "test.csv")
    database.execute(
        "CREATE OR REPLACE TABLE expected AS SELECT query_id, user_id, "
        "shown FROM test_events WHERE query_id NOTNULL AND reference ISNULL"
    )


def answers(database: DuckDBPyConnection, folder: Path) -> dict[str, pa.Table]:
    """`(query_id, item_id)` for each split whose labels are present."""
    present = {
        split: name
        for split, name in zip(("leaderboard", "final"), LABEL_FILES, strict=True)
        if (folder / name).exists()
    }
    if present:
        _read_expected(database, folder)
    found = {}
    for split, name in present.items():
        load(
            database,
            "labels",
            folder / name,
            {**_KEY, "action_type": "text", "reference": "id"},
            may_be_blank=["reference"],
        )
        database.execute(
            f"""CREATE OR REPLACE TABLE clicked AS SELECT {_QUERY_ID} AS query_id, min(reference) AS item_id
            FROM labels WHERE {_CLICKOUT} AND reference NOTNULL GROUP BY 1"""
        )
        fix = "use whole files from the same download"
        refuse(
            database,
            "SELECT user_id FROM labels ANTI JOIN test_events USING (user_id)",
            f"{name}: user {{}} is not in test.csv; {fix}",
        )
        refuse(
            database,
            "SELECT query_id FROM expected SEMI JOIN labels USING (user_id) ANTI JOIN clicked USING (query_id)",
            f"{name}: has no answer for the clickout {{}}; {fix}",
        )
        refuse(database, "SELECT 1 FROM clicked HAVING count(*) = 0", f"{name}: has no clickouts; {fix}")
        found[split] = database.sql("FROM clicked SEMI JOIN expected USING (query_id) ORDER BY 1").to_arrow_table()
    return found


def list_length(configured: int) -> int:
    return MAX_SHOWN


def submission_table(lists: Lists) -> pa.Table:
    """The rows of a submission, from lists sorted best first."""
    keys = pc.split_pattern(lists.query_ids, "|")
    items = pc.binary_join(pa.ListArray.from_arrays(lists.groups.offsets, lists.item_ids), " ")
    return pa.table(
        {name: pc.list_element(keys, place) for place, name in enumerate(_KEY)} | {"item_recommendations": items}
    )


def read_submission(database: DuckDBPyConnection, folder: Path, path: Path) -> tuple[str, ...]:
    """Make the tables `submitted(query_id, item_id, rank)` and `expected(query_id)`; return the splits covered."""
    load(database, "lines", path, {**_KEY, "item_recommendations": "text"})
    database.execute(
        rf"""CREATE OR REPLACE TABLE submitted AS SELECT query_id, unnest(items) AS item_id,
        generate_subscripts(items, 1) AS rank
        FROM (SELECT {_QUERY_ID} AS query_id, string_split_regex(item_recommendations, '\s+') AS items FROM lines)"""
    )
    _read_expected(database, folder)
    return ("leaderboard", "final")


def check_submission(database: DuckDBPyConnection, folder: Path, path: Path, length: int) -> None:
    """The rules beyond those of every submission."""
    shown = "(SELECT query_id, unnest(shown)::VARCHAR AS item_id FROM expected)"
    for one, other, fault in (
        ("submitted", shown, "lists item {}, which was not shown"),
        (shown, "submitted", "leaves out the shown item {}"),
    ):
        refuse(
            database,
            f"SELECT query_id, item_id FROM {one} ANTI JOIN {other} USING (query_id, item_id)",
            f"{path.name}: clickout {{}} {fault}",
        )

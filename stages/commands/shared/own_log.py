"""Turning any session log into a data set: answers, a held-out last period and attributes."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from stages.competitions import own_log
from stages.competitions.shared.session_files import SPLITS, check_order
from stages.core.errors import InputError, nearest
from stages.core.files import write_json
from stages.read.checks import check_session_lengths
from stages.read.tables import Kind, connect, header_names, load
from stages.read.writing import write_csv

MAX_VALUES = 20
MAX_ATTRIBUTES = 50_000


@dataclass(frozen=True)
class Log:
    path: Path
    session: str
    item: str
    time: str
    event: str | None
    target: str | None
    items: Path | None
    holdout: float

    @property
    def headers(self) -> dict[str, str]:
        return {"session_id": self.session, "item_id": self.item, "date": self.time}


def _read_events(database: DuckDBPyConnection, log: Log) -> None:
    """Make `events`, numbered within each session; a target follows the other events of its moment."""
    columns: dict[str, Kind] = {"session_id": "id", "item_id": "id", "date": "time"}
    if log.event:
        columns["event"] = "id"
    load(database, "raw", log.path, columns, headers=log.headers | {"event": log.event or ""}, may_be_blank=["item_id"])
    if blank := database.execute("DELETE FROM raw WHERE item_id ISNULL").fetchall()[0][0]:
        print(f"{log.path.name}: left out {blank:,} rows that name no item")
    check_session_lengths(database, "raw", log.path.name)
    check_order(database, "raw", f"{log.path.name}, column {log.time}")
    if log.event:
        kinds = [
            kind for (kind,) in database.execute("SELECT DISTINCT event FROM raw ORDER BY 1 LIMIT 1000").fetchall()
        ]
        if log.target not in kinds:
            raise InputError(
                f"{log.path.name}, column {log.event}: no event is '{log.target}'; {nearest(str(log.target), kinds)}"
            )
    database.execute(
        f"""CREATE TABLE events AS SELECT session_id, item_id, date, is_target, row_number() OVER
        (PARTITION BY session_id ORDER BY date, is_target, length(item_id), item_id) AS step
        FROM (SELECT *, {"event = ?" if log.event else "false"} AS is_target FROM raw)""",
        [log.target] if log.event else [],
    )


def _split(database: DuckDBPyConnection, log: Log) -> None:
    """Make `placed`: each event with its session's file and the step of its answer."""
    answer = "min(step) FILTER (is_target AND step > 1)" if log.event else "nullif(max(step), 1)"
    database.execute(
        f"""CREATE TABLE sessions AS SELECT *, row_number() OVER (ORDER BY ended, length(session_id),
        session_id) AS number
        FROM (SELECT session_id, answer, max(date) FILTER (step <= coalesce(answer, step)) AS ended
        FROM events JOIN (SELECT session_id, {answer} AS answer FROM events GROUP BY 1) USING (session_id)
        GROUP BY 1, 2)"""
    )
    [(cut,)] = database.execute(
        "SELECT quantile_disc(number, ?) FROM sessions WHERE answer NOTNULL", [1 - log.holdout]
    ).fetchall()
    if cut is None:
        raise InputError(f"{log.path.name}: no session has an event before its answer; check --session")
    database.execute(
        f"""CREATE TABLE placed AS FROM events JOIN (SELECT session_id, answer, CASE
        WHEN number <= {cut} OR {log.holdout == 0} THEN 'train' WHEN answer ISNULL THEN NULL
        WHEN row_number() OVER (PARTITION BY answer ISNULL ORDER BY number) % 2 = 0 THEN 'test_{SPLITS[0]}'
        ELSE 'test_{SPLITS[1]}' END AS file FROM sessions) USING (session_id)"""
    )
    for condition, reason in (
        ("step > answer", "follow their session's answer"),
        ("file ISNULL", "are in held-out sessions without an answer"),
    ):
        if count := database.execute(f"DELETE FROM placed WHERE {condition}").fetchall()[0][0]:
            print(f"{log.path.name}: left out {count:,} events that {reason}")


def _write_attributes(database: DuckDBPyConnection, path: Path, item: str, target: Path) -> None:
    """Each other column is a category. '|' separates values, and a column of many numbers is cut into quantiles."""
    names = {f"column{place}": name for place, name in enumerate(header_names(database, path, item))}
    if not names:
        raise InputError(f"{path.name}: has no column beside '{item}'; add attributes or leave out --items")
    load(
        database,
        "wide",
        path,
        dict.fromkeys(["item_id", *names], "id"),
        headers={"item_id": item} | names,
        may_be_blank=names,
    )
    database.execute("CREATE TABLE long (item_id VARCHAR, category VARCHAR, value VARCHAR)")
    for column, name in names.items():
        number = f"TRY_CAST({column} AS DOUBLE)"
        [(measured,)] = database.execute(
            f"SELECT count({number}) = count({column}) AND count(DISTINCT {number}) > {MAX_VALUES} FROM wide"
        ).fetchall()
        quantile = f"'quantile ' || floor(percent_rank() OVER (ORDER BY {number}) * {MAX_VALUES - 1e-9})::INT"
        value = quantile if measured and not name.endswith("id") else f"trim(unnest(string_split({column}, '|')))"
        database.execute(f"INSERT INTO long SELECT item_id, ?, {value} FROM wide WHERE {column} NOTNULL", [name])
    common = f"""SELECT category, value FROM long WHERE value != ''
        GROUP BY ALL ORDER BY count(*) DESC, 1, 2 LIMIT {MAX_ATTRIBUTES}"""
    if count := database.execute(f"DELETE FROM long WHERE (category, value) NOT IN ({common})").fetchall()[0][0]:
        print(
            f"{path.name}: left out {count:,} attributes that are empty or not among the {MAX_ATTRIBUTES:,} most common"
        )
    write_csv(
        database.sql(
            "SELECT DISTINCT item_id, category AS feature_category_id, value AS feature_value_id FROM long ORDER BY ALL"
        ),
        target,
    )


def convert(log: Log, target: Path) -> None:
    if not 0 <= log.holdout <= 0.5:
        raise InputError(f"--holdout must be a share from 0 to 0.5, not {log.holdout}")
    with connect() as database:
        _read_events(database, log)
        _split(database, log)
        for file in ("train", *(f"test_{split}" for split in SPLITS)):
            for kind, condition in (("sessions", "step IS DISTINCT FROM answer"), ("purchases", "step = answer")):
                rows = f"""SELECT session_id, item_id, epoch_ms(date) AS date FROM placed
                    WHERE file = '{file}' AND {condition} ORDER BY 1, step"""
                write_csv(database.sql(rows), target / f"{file}_{kind}.csv")
        if log.items:
            _write_attributes(database, log.items, log.item, target / "item_features.csv")
    write_json(target / own_log.DESCRIPTION, {"format": own_log.FORMAT, "headers": log.headers})

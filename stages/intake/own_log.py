"""Turning any session log into a data set: answers, a held-out last period and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from stages.competitions import own_log
from stages.competitions.shared.cuts import check_target
from stages.competitions.shared.holdout import find_latest
from stages.competitions.shared.layouts import SPLITS
from stages.core.errors import InputError
from stages.core.files import write_csv, write_json
from stages.core.settings import parse
from stages.read.attributes import AttributeColumns, read_attributes
from stages.read.cells import plain
from stages.read.database import connect, leave_out, refuse, value_of
from stages.read.events import EventColumns, by_lot, read_events
from stages.read.headers import header_names
from stages.read.sources import parts_of


@dataclass(frozen=True)
class LogOptions:
    """The options of `shortlist use`."""

    path: Path
    item: str
    time: str
    session: str | None = None
    user: str | None = None
    event: str | None = None
    target: str | None = None
    items: Path | None = None
    holdout: float = 0.1
    order: str | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    repeats: bool | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.holdout <= 0.5:
            raise InputError(f"--holdout must be a share from 0 to 0.5, not {self.holdout}")
        if bool(self.event) != bool(self.target):
            raise InputError("--event and --target go together")
        if self.order and plain(self.order) in (plain(self.session or self.user or ""), plain(self.item)):
            raise InputError(f"--order {self.order}: ids say nothing of order, and would decide the answers")

    @property
    def columns(self) -> EventColumns:
        """The `events` of a competition.yaml that these options stand for."""
        named = {key: getattr(self, key) for key in ("session", "user", "item", "time", "order", "event")}
        return parse(EventColumns, named | {"missing": list(self.missing)}, "", Path("shortlist use"))


def _find_answers(database: DuckDBPyConnection, log: LogOptions) -> None:
    """Make `events`: those that a query may see and, with `is_answer`, the one that it must predict.

    The answer is drawn by lot from its moment, and the rest of that moment is hidden. Only where nothing precedes it,
    as in a basket, are its other items the visible ones.
    """
    database.execute(
        f"""CREATE TABLE events AS SELECT *, row_number() OVER () AS number,
        dense_rank() OVER (PARTITION BY session_id ORDER BY date, step) AS moment
        FROM (SELECT session_id, session_id AS sequence_id, user_id, item_id, date, step,
        {"coalesce(lower(event) = lower(?), false)" if log.event else "false"} AS is_target FROM raw)""",
        [log.target] if log.event else [],
    )
    database.execute(
        f"""DROP TABLE raw; CREATE TABLE answers AS
        SELECT session_id, number AS answer, item_id AS answer_item, moment AS answer_moment FROM events
        LEFT JOIN (SELECT session_id, min(item_id) AS one, max(item_id) AS other FROM events
        WHERE moment = 1 AND NOT is_target GROUP BY 1) USING (session_id)
        WHERE is_target = {bool(log.event)} AND (moment > 1 OR item_id != one OR item_id != other)
        QUALIFY row_number() OVER (PARTITION BY session_id
        ORDER BY moment {"ASC" if log.event else "DESC"}, {by_lot("session_id", "item_id")}) = 1;
        CREATE OR REPLACE TABLE events AS SELECT *, coalesce(number = answer, false) AS is_answer
        FROM events LEFT JOIN answers USING (session_id)"""
    )
    if not value_of(database, "SELECT count(*) FROM answers"):
        raise InputError(f"{log.path.name}: no session has an event before its answer; check --session")
    leave_out(database, "events", "moment > answer_moment", log.path.name, "events that follow their session's answer")
    mates = "moment = answer_moment AND NOT is_answer AND (moment > 1 OR is_target OR item_id = answer_item)"
    leave_out(database, "events", mates, log.path.name, "events of the same moment as their session's answer")
    if baskets := value_of(database, "SELECT count(*) FROM answers WHERE answer_moment = 1"):
        print(
            f"{log.path.name}: in {baskets:,} sessions nothing precedes the answer, so it is predicted from the other "
            "items of its moment; --order says if they have an order"
        )


def _split(database: DuckDBPyConnection, log: LogOptions) -> None:
    """Make `placed`: each event with its session's file."""
    find_latest(database, log.holdout)
    database.execute(
        f"""CREATE TABLE placed AS SELECT events.*, CASE WHEN place ISNULL THEN 'train'
        WHEN answered THEN 'test_' || {list(SPLITS)}[number_held % 2 + 1] END AS file
        FROM events LEFT JOIN (SELECT *, row_number() OVER (PARTITION BY answered ORDER BY place) AS number_held
        FROM held_sequences) USING (sequence_id)"""
    )
    leave_out(
        database, "placed", "file ISNULL", log.path.name, "events that are in held-out sessions without an answer"
    )


def _write_sessions(database: DuckDBPyConnection, target: Path) -> None:
    more = ", moment AS step" if value_of(database, "SELECT count(step) FROM placed") else ""
    more += ", user_id" if value_of(database, "SELECT count(user_id) FROM placed") else ""
    for file in ("train", *(f"test_{split}" for split in SPLITS)):
        for kind, is_answer in (("sessions", False), ("purchases", True)):
            rows = f"""SELECT session_id, item_id, epoch_ms(date) AS date{more} FROM placed WHERE file = '{file}'
                AND is_answer = {is_answer} ORDER BY session_id, moment, {by_lot("session_id", "item_id")}"""
            write_csv(database.sql(rows), target / f"{file}_{kind}.csv")


def _write_items(database: DuckDBPyConnection, parts: list[Path], log: LogOptions, target: Path) -> None:
    if log.item.isdecimal():
        first = header_names(database, parts[0], [])[0]
        if database.execute("FROM placed WHERE lower(item_id) = ? LIMIT 1", [first]).fetchall():
            raise InputError(f"{parts[0].name}: has no header row; add one that names its columns")
    read_attributes(database, "item", parts, log.item, AttributeColumns(), log.missing)
    rows = "SELECT DISTINCT id AS item_id, name AS feature_category_id, value AS feature_value_id FROM item_attributes"
    write_csv(database.sql(f"{rows} ORDER BY ALL"), target / "item_features.csv")
    for table in own_log.ITEM_TABLES:
        if value_of(database, f"SELECT count(*) FROM {table}"):
            write_csv(database.sql(f"FROM {table} ORDER BY ALL"), target / f"{table}.csv")


def convert(log: LogOptions, target: Path) -> None:
    """Without sessions, each user's events are one."""
    with connect() as database, TemporaryDirectory(".partial", ".", target.parent) as scratch:
        parts = parts_of([log.path], Path(scratch, "log"), log.encoding, log.items)
        read_events(database, "raw", parts, log.columns, log.path.name, by="session" if log.session else "user")
        refuse(database, "SELECT 1 FROM raw HAVING count(*) = 0", f"{log.path.name}: has no events; get a whole copy")
        if not log.session:
            database.execute("CREATE OR REPLACE TABLE raw AS SELECT *, user_id AS session_id FROM raw")
        database.execute("ALTER TABLE raw ADD COLUMN IF NOT EXISTS user_id VARCHAR")
        if log.target:
            check_target(database, "raw", log.target, f"{log.path.name}, column {log.event}")
        _find_answers(database, log)
        _split(database, log)
        _write_sessions(database, target)
        if log.items:
            _write_items(database, parts_of([log.items], Path(scratch, "items"), log.encoding), log, target)
    events = log.columns.model_dump(exclude={"event"})
    write_json(target / own_log.DESCRIPTION, {"format": own_log.FORMAT, "events": events, "repeats": log.repeats})

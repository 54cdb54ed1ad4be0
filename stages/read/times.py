"""Times as people write them, in UNIX milliseconds. A time without a zone is UTC."""

import re

import duckdb

from stages.core.errors import InputError

DAY = 86_400_000
TYPICAL_DWELL_SECONDS = 45
_CLOCKS = (" %H:%M:%S.%f", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_DAY_FIRST = ("%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")


def _unix_nanoseconds(cell: str) -> str:
    """UNIX times come in seconds, or thousandths down to nanoseconds; each unit is known from 1973 to 2255."""
    units = " ".join(
        f"""WHEN TRY_CAST({cell} AS DOUBLE) BETWEEN 1e{8 + 3 * step} AND 9e{9 + 3 * step} THEN CASE
        WHEN contains({cell}, '.') THEN (TRY_CAST({cell} AS DECIMAL(28, 9)) * {1000 ** (3 - step)})::BIGINT
        ELSE TRY_CAST({cell} AS BIGINT) * {1000 ** (3 - step)} END"""
        for step in range(4)
    )
    return f"CASE WHEN contains({cell}, '+') THEN NULL {units} END"


def nanoseconds(cell: str) -> str:
    """SQL for what the time in `cell` holds beyond whole milliseconds."""
    return rf"""CASE WHEN NOT contains({cell}, ':') THEN coalesce({_unix_nanoseconds(cell)} % 1000000, 0)
        WHEN strlen({cell}) < 22 THEN 0
        ELSE rpad(regexp_extract({cell}, ':\d\d\.\d{{3}}(\d{{1,6}})', 1), 6, '0')::BIGINT END"""


def _spelled(cell: str, dates: tuple[str, ...]) -> str:
    return f"epoch_ms(try_strptime({cell}, {[date + clock for date in dates for clock in _CLOCKS]}))"


def expression(database: duckdb.DuckDBPyConnection, cell: str, where: str) -> str:
    """SQL for the time in `cell` of the view `body`. Refuses dates that read both day and month first."""
    day_first, month_first = _spelled(cell, _DAY_FIRST), _spelled(cell, _MONTH_FIRST)
    year_last = rf"regexp_matches({cell}, '^\d\d?[/.-]\d\d?[/.-]')"
    [(as_day, as_month, unclear)] = database.execute(
        f"""SELECT count({day_first}), count({month_first}), min({cell}) FILTER ({day_first} != {month_first})
        FROM body WHERE {year_last}"""
    ).fetchall()
    if as_day == as_month and unclear:
        raise InputError(f"{where}: {unclear!r} could be day or month first; write dates as 2021-05-31")
    return rf"""CASE
        WHEN TRY_CAST({cell} AS DOUBLE) NOTNULL THEN {_unix_nanoseconds(cell)} // 1000000
        WHEN {year_last} THEN {day_first if as_day > as_month else month_first}
        WHEN regexp_matches({cell}, '^\d{{4}}[/-]') THEN epoch_ms(coalesce(
            TRY_CAST({cell} AS TIMESTAMP WITH TIME ZONE), try_strptime({cell}, '%Y-%m-%dT%H:%M%z')))
        ELSE {_spelled(cell, _MONTH_NAMED)} END"""


def is_cut(last: str, before: str) -> bool:
    """Whether the time `last` is only the start of one written like `before`. A fraction may have fewer digits."""
    last, before = (re.sub(r"\d", "0", re.sub(r"(?<=[\d:]{5})\.\d+", "", time)) for time in (last, before))
    return last != before and before.startswith(last)

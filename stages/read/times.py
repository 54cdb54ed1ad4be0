"""Times as people write them, in UNIX milliseconds. A time without a zone is UTC."""

import duckdb

from stages.core.errors import InputError

_CLOCKS = (" %H:%M:%S.%f", " %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
_DAY_FIRST = ("%d/%m/%y", "%d/%m/%Y", "%d.%m.%y", "%d.%m.%Y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y")
_MONTH_NAMED = ("%d %b %Y", "%d %B %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
# UNIX times come in seconds, or thousandths down to nanoseconds; these bounds are 1973 to 2286 in each.
_UNITS = ((1e8, 1e10, 1e3), (1e11, 1e13, 1.0), (1e14, 1e16, 1e-3), (1e17, 1e19, 1e-6))


def _spelled(cell: str, dates: tuple[str, ...]) -> str:
    return f"epoch_ms(try_strptime({cell}, {[date + clock for date in dates for clock in _CLOCKS]}))"


def expression(database: duckdb.DuckDBPyConnection, cell: str, where: str) -> str:
    """SQL for the time in `cell` of the view `body`. Refuses dates that read both day and month first."""
    number = f"TRY_CAST({cell} AS DOUBLE)"
    units = " ".join(f"WHEN {number} BETWEEN {low} AND {high} THEN {number} * {unit}" for low, high, unit in _UNITS)
    day_first, month_first = _spelled(cell, _DAY_FIRST), _spelled(cell, _MONTH_FIRST)
    year_last = rf"regexp_matches({cell}, '^\d\d?[/.-]\d\d?[/.-]')"
    [(as_day, as_month, unclear)] = database.execute(
        f"""SELECT count({day_first}), count({month_first}), min({cell}) FILTER ({day_first} != {month_first})
        FROM body WHERE {year_last}"""
    ).fetchall()
    if as_day == as_month and unclear:
        raise InputError(f"{where}: {unclear!r} could be day or month first; write dates as 2021-05-31")
    return rf"""CASE
        WHEN {number} NOTNULL THEN CASE WHEN NOT contains({cell}, '+') THEN round(CASE {units} END)::BIGINT END
        WHEN {year_last} THEN {day_first if as_day > as_month else month_first}
        WHEN regexp_matches({cell}, '^\d{{4}}[/-]') THEN epoch_ms(coalesce(
            TRY_CAST({cell} AS TIMESTAMP WITH TIME ZONE), try_strptime({cell}, '%Y-%m-%dT%H:%M%z')))
        ELSE {_spelled(cell, _MONTH_NAMED)} END"""

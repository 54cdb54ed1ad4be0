"""Numbers as people write them: with a decimal point or comma, grouped thousands, a currency or a percent sign."""

import duckdb

from stages.core.errors import InputError


def _written(cell: str, decimal: str, thousands: str) -> str:
    bare = rf"regexp_replace({cell}, '[\p{{Sc}}%\p{{Z}}]', '', 'g')"
    grouped = rf"regexp_full_match({bare}, '-?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d+)?')"
    return f"""CASE WHEN {grouped} OR NOT contains({bare}, '{thousands}')
        THEN TRY_CAST(replace(replace({bare}, '{thousands}', ''), '{decimal}', '.') AS DOUBLE) END"""


def expression(database: duckdb.DuckDBPyConnection, table: str, cell: str, where: str) -> str:
    """SQL for the number in `cell`, NULL where it holds none. Refuses commas that sort two ways."""
    point, comma = _written(cell, ".", ","), _written(cell, ",", ".")
    [(with_point, with_comma, unclear)] = database.execute(
        f"""SELECT count(point), count(comma), CASE WHEN bool_or(by_point != by_comma)
        THEN min(cell) FILTER (contains(cell, ',')) END
        FROM (SELECT *, rank() OVER (ORDER BY point) AS by_point, rank() OVER (ORDER BY comma) AS by_comma
        FROM (SELECT {cell} AS cell, {point} AS point, {comma} AS comma FROM {table}))"""
    ).fetchall()
    if with_point == with_comma and unclear:
        raise InputError(f"{where}: {unclear!r} may have a decimal or a thousands comma; write numbers as 1234.5")
    number = comma if with_comma > with_point else point
    # Features are float32, and XGBoost refuses infinity.
    return f"if(abs({number}) < 1e30, {number}, NULL)"

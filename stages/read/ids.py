"""Ids as people's tools write them."""

# What exports write where they have no value, in any letter case.
PLACEHOLDERS = (
    *("na", "n/a", "#n/a", "<na>", "nan", "null", "(null)", "<null>", "\\n", "none", "(none)", "nil", "undefined"),
    *("(not set)", "not set", "(other)", "unknown", "(unknown)", "-", "--", "?", "-1"),
    *("#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!"),
    "00000000-0000-0000-0000-000000000000",
    "__hive_default_partition__",
)


def is_placeholder(value: str) -> str:
    """SQL for whether a text value stands for no value."""
    return f"""lower({value}) IN ('{"', '".join(PLACEHOLDERS)}')"""


def without_zeros(cell: str) -> str:
    """SQL for `123` where `cell` is `123.0`. Three zeros may be a thousand, so they stay."""
    return rf"regexp_replace({cell}, '^(-?\d+)[.,](00?|0{{4,}})$', '\1')"


def as_label(cell: str) -> str:
    """SQL for a category's value without what people and their tools vary: case, spacing and a `.0`."""
    return rf"lower(nfc_normalize(trim(regexp_replace({without_zeros(f'{cell}::VARCHAR')}, '\s+', ' ', 'g'))))"


def expression(cell: str) -> str:
    """SQL for the id in `cell`; NULL if a spreadsheet has cut its digits, or it runs over several lines."""
    return rf"""CASE WHEN contains({cell}, chr(10)) THEN NULL
        WHEN NOT contains({cell}, '.') AND NOT contains({cell}, '+') AND NOT contains({cell}, ',') THEN {cell}
        WHEN NOT regexp_matches({cell}, '^\d([.,]\d+)?[eE]\+\d+$') THEN {without_zeros(cell)} END"""

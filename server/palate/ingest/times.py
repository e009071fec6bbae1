"""A column of times into microseconds. SQL reads the common forms, and Python the rest."""

from zoneinfo import ZoneInfo

import numpy as np

from palate.errors import InputError
from palate.ingest.rules import MAX_TIME, quoted
from palate.ingest.spellings import ABSENT, read_date
from palate.ingest.tables import Source, Workspace
from palate.records import DAY, SECOND

UNREADABLE = MAX_TIME + 1

# Fewer seconds than this lie before March 1973: more likely a counter or a placeholder.
_SMALL = 1e8
_SPREADSHEET_DAYS = (25_569, 73_051)  # 1970 to 2100
_UNSET = "0001-01-01"  # what Go and .NET write for no time
_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)?)?)?"
_NUMERIC_DATE = (
    r"(?i)^\W*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*)?(?:\d+:[\d:]+(?: ?[ap]m)?\W+)?"
    r"(\d\d?)[^\w:]+(\d\d?)[^\w:]+(\d+)"
)
_DECIMAL = "try_cast(text AS DECIMAL(28, 6))"
_UNITS = {
    "s": f"{_DECIMAL} * {SECOND}",
    "ms": f"{_DECIMAL} * 1000",
    "us": _DECIMAL,
    "ns": "try_cast(text AS HUGEINT) // 1000",
    "spreadsheet": (
        f"try(epoch_us(make_timestamp(round((number - {_SPREADSHEET_DAYS[0]}) * {DAY // SECOND})"
        f"::BIGINT * {SECOND})::TIMESTAMPTZ))"
    ),
}
_COMPACT_DATE = (
    "CASE WHEN number BETWEEN 19000101 AND 21001231 OR number BETWEEN 1.9e13 AND 2.2e13 THEN "
    "epoch_us(try_strptime(text, ['%Y%m%d', '%Y%m%d%H%M%S'])::TIMESTAMPTZ) END"
)


def unreadable_time(text: str, title: str) -> str:
    return (
        f"{title} {quoted(text)} is not a time that Palate can place; write it like "
        "2024-01-31T09:30:00Z, or as seconds since 1970 (before 1973, with --time-unit s)"
    )


def add_times(work: Workspace, source: Source, field: str) -> None:
    """Give `source` a column named `<field>_us`: NULL when absent, else a time or UNREADABLE."""
    sql, column = work.sql, f"{field}_us"
    sql.execute(f"ALTER TABLE source ADD COLUMN {column} BIGINT")
    if field not in source.fields:
        return
    text = source.text(field)
    sql.execute(
        f"CREATE OR REPLACE VIEW times AS SELECT * EXCLUDE ({column}), "
        f"regexp_replace({text}, '^\\s+|\\s+$', '', 'g') AS text, "
        f"try_cast({text} AS DOUBLE) AS number FROM source"
    )
    sql.execute(
        f"""CREATE OR REPLACE TABLE source AS SELECT * EXCLUDE (text, number), CASE
            WHEN isfinite(number) THEN coalesce(
                try(least({_number_time(work, source, field)}, {UNREADABLE})::BIGINT), {UNREADABLE})
            WHEN starts_with(text, '{_UNSET}') THEN NULL
            WHEN regexp_full_match(text, '{_ISO}') THEN
                coalesce(epoch_us(try_cast(text AS TIMESTAMPTZ)), {UNREADABLE})
            WHEN NOT list_contains(?, lower(text)) THEN {UNREADABLE}
        END AS {column} FROM times""",
        [ABSENT],
    )
    _read_spelled(work, source, field)


def _number_time(work: Workspace, source: Source, field: str) -> str:
    """SQL for the time that a number stands for. Its size tells its unit."""
    if work.options.time_unit:
        return f"coalesce({_UNITS[work.options.time_unit]}, {UNREADABLE})"
    # The majority decides, so that one bad row does not change how the others are read.
    middle, small, dates, total = work.row(
        f"""SELECT median(number) FILTER (abs(number) < {_SMALL}), count_if(abs(number) < {_SMALL}),
                count(CASE WHEN abs(number) < {_SMALL} THEN {_COMPACT_DATE} END), count(*)
            FROM times WHERE isfinite(number) AND number <> 0"""
    )
    small_time = "NULL"
    column = f"{source.bad_rows.path}: column {quoted(source.title(field))}"
    if total and small - dates > total / 2:
        if _SPREADSHEET_DAYS[0] <= middle < _SPREADSHEET_DAYS[1]:
            raise InputError(
                f"{column} holds numbers such as {middle:g}, which may be a spreadsheet's days or "
                "plain seconds; pass --time-unit spreadsheet or --time-unit s"
            )
        if field == "timestamp":
            work.summary.note(f"{column} is too small for dates, and was read as seconds.")
            return f"coalesce({_UNITS['s']}, {UNREADABLE})"
        small_time = "if(number >= 1000, epoch_us(try_strptime(text, '%Y')::TIMESTAMPTZ), NULL)"
    return f"""coalesce({_COMPACT_DATE}, CASE
        WHEN abs(number) < {_SMALL} THEN {small_time}
        WHEN abs(number) < 1e11 THEN try({_UNITS["s"]})
        WHEN abs(number) < 1e14 THEN {_UNITS["ms"]}
        WHEN abs(number) < 1e17 THEN {_UNITS["us"]}
        ELSE {_UNITS["ns"]} END, {UNREADABLE})"""


def _read_spelled(work: Workspace, source: Source, field: str) -> None:
    text, column = source.text(field), f"{field}_us"
    work.sql.execute(
        f"CREATE OR REPLACE TABLE spelled AS SELECT {text} AS text, min(line) AS line FROM source "
        f"WHERE {column} = {UNREADABLE} AND try_cast({text} AS DOUBLE) IS NULL GROUP BY ALL"
    )
    if not work.row("SELECT count(*) FROM spelled")[0]:
        return
    order, zone = _date_order(work, source, field), ZoneInfo(work.options.time_zone)

    def read(spelling: str) -> int:
        time = read_date(spelling.strip(), order, zone)
        return UNREADABLE if time is None else time

    work.translate("spelled", read, np.int64)
    work.sql.execute(f"UPDATE source SET {column} = result FROM translated WHERE {text} = text")


def _date_order(work: Workspace, source: Source, field: str) -> str:
    """The one order that fits every date of the column that is written in digits."""
    if work.options.date_order:
        return work.options.date_order
    day_first, month_first, may_be_year_first, example, line = work.row(
        """SELECT bool_or(a > 12), bool_or(b > 12), bool_and(b <= 12 AND c BETWEEN 1 AND 31),
                arg_min(text, line), min(line)
            FROM (SELECT text, line, try_cast(parts.a AS INTEGER) AS a,
                    try_cast(parts.b AS INTEGER) AS b, try_cast(parts.c AS INTEGER) AS c
                FROM (SELECT *, regexp_extract(text, ?, ['a', 'b', 'c']) AS parts FROM spelled))
            WHERE (a <> b OR c <= 31) AND least(a, b) BETWEEN 1 AND 12 AND greatest(a, b) <= 31""",
        _NUMERIC_DATE,
    )
    if example is not None and (day_first == month_first or may_be_year_first):
        raise InputError(
            f"{source.bad_rows.place(line)}: column {quoted(source.title(field))} does not settle "
            f"the order of day and month, as in {quoted(example)}; pass --date-order dmy or "
            f"--date-order mdy{' or --date-order ymd' if may_be_year_first else ''}"
        )
    return "dmy" if day_first else "mdy"

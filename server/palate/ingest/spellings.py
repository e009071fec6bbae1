"""Numbers and dates as people and spreadsheets write them."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from palate.errors import InputError
from palate.ingest.rules import quoted

# What exports write in place of a missing number or time. An id is never read this way.
ABSENT = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-")

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_ZONE_HOURS = {
    "z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9,
    "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
}  # fmt: skip
_CLOCK = re.compile(
    r"(?:t|:|\bat |(?<![\d:]))(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?= ?[ap]\.?m))"
    rf" ?(?:([ap])\.?m\.?)? ?({'|'.join(_ZONE_HOURS)})? ?"
    r"(?:([-+])(\d\d?):?(\d\d)?(?: utc| gmt| [a-z]+$| [-+]\d+$)?)?(?![\d:])"
)
_WEEKDAY_OR_SUFFIX = re.compile(
    r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|\(.*\)$"
)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_absent(text: str) -> bool:
    return text.strip().lower() in ABSENT


def read_number(text: str, field: str) -> float:
    digits = unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    grouped = _GROUPED.fullmatch(digits)
    marks = re.sub(r"[-+\d]", "", digits)
    if grouped and marks == ",":
        raise InputError(
            f"{field} {quoted(text)} could be a fraction or thousands; write it as "
            f"{digits.replace(',', '.')} or {digits.replace(',', '')}"
        )
    if grouped and marks != ".":
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(",", "."))
    except ValueError:
        raise InputError(f"{field} {quoted(text)} is not a number; write it like 4.5") from None


def read_date(text: str, order: str, zone: tzinfo) -> int | None:
    """The instant of a date in words or digits, with or without a time of day."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        try:
            moment = _spelled_date(" ".join(text.lower().split()), order)
        except (ValueError, OverflowError):
            return None
    return (moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // timedelta(microseconds=1)


def _spelled_date(text: str, order: str) -> datetime:
    clock = _CLOCK.search(text)
    if not clock:
        return _day(text, order)
    day = _day(f"{text[: clock.start()]} {text[clock.end() :]}", order)
    hours, minutes, seconds, fraction, half, zone_name, sign, zone_hours, zone_minutes = (
        clock.groups("")
    )
    hour = int(hours)
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    zone = None
    if sign:
        offset = timedelta(hours=int(zone_hours), minutes=int(zone_minutes or 0))
        zone = timezone(-offset if sign == "-" else offset)
    elif zone_name:
        zone = timezone(timedelta(hours=_ZONE_HOURS[zone_name]))
    micros = int(fraction[:6].ljust(6, "0"))
    return datetime(
        day.year, day.month, day.day, hour, int(minutes or 0), int(seconds or 0), micros, zone
    )


def _day(text: str, order: str) -> datetime:
    parts = re.findall(r"\d+|[a-z]+", _WEEKDAY_OR_SUFFIX.sub(" ", text))
    numbers = [part for part in parts if part.isdigit()]
    if words := [part for part in parts if part.isalpha()]:
        (word,) = words
        (month,) = (n for n, name in enumerate(_MONTHS, 1) if name.startswith(word))
        day, year = numbers
        if len(day) == 4 or (order == "ymd" and len(year) < 4):
            day, year = year, day
    else:
        first, _, _ = numbers
        named = dict(zip("ymd" if len(first) == 4 else order, numbers, strict=True))
        year, month, day = named["y"], int(named["m"]), named["d"]
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError(text)
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    return datetime(century + int(year), month, int(day))

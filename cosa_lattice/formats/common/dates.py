"""Dates as logs and spreadsheets write them, with or without a time of day and a zone."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import excerpt

_LONGEST = 100
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelt: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelt in (name, name[:3])
}
_PLAIN_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}Z?|[0-9]{8}T[0-9]{4,6}Z?")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_TIME = re.compile(
    r"(?:,? at |,? |t|_)(?P<hour>[0-9]{1,2})(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?(?P<zone>z|utc|gmt|[a-z]{3,5})?"
    r"(?:(?P<sign>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-5][0-9])?(?: [a-z]{3,5})?)?)"
    r"(?P<year> [0-9]{4})?$"
)
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR_LAST = re.compile(rf"(?P<first>[0-9]{{1,2}})(?P<mark>[-/.])(?P<second>[0-9]{{1,2}})(?P=mark){_YEAR}")
_DAYS = (
    re.compile(r"(?P<year>[0-9]{4})([-/.])(?P<month>[0-9]{1,2}|[a-z]+)\2(?P<day>[0-9]{1,2})"),
    re.compile(rf"{_DAY}[-/ ]?(?P<month>[a-z]{{3,}})\.?,?[-/ ]?{_YEAR}"),
    re.compile(rf"(?P<month>[a-z]+)\.?[- ]{_DAY},?[- ]{_YEAR}"),
)


def date_of(text: str, day_first: bool | None = None) -> datetime | None:
    """The date that a text spells; None if it has not the form of one.

    `day_first` is the order in a date whose year is last. If it is None, the date itself must show it, or
    have points, which go with the day first.
    """
    try:
        if _PLAIN_ISO.fullmatch(text):  # the usual cell of a table, and far quicker
            return datetime.fromisoformat(text)
        if text.isdecimal() or len(text) > _LONGEST:
            return None
        day, time = _parted(text)
        numbers = _year_month_day(day, day_first, text)
        return numbers and (_at(datetime(*numbers), time) if time else datetime(*numbers))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{excerpt(text)} is no date: {error}") from None


def shown_order(text: str) -> bool | None:
    """Whether a date whose year is last has its day first; None if it has no number above 12 to show it."""
    found = _YEAR_LAST.fullmatch(_parted(text[:_LONGEST])[0])
    if not found or (int(found["first"]) > 12) == (int(found["second"]) > 12):
        return None
    return int(found["first"]) > 12


def _parted(text: str) -> tuple[str, re.Match[str] | None]:
    """The day and the time of day. As `date` prints them, the year comes after the time."""
    plain = _WEEKDAY.sub("", " ".join(text.lower().split()))
    time = _TIME.search(plain)
    return (plain[: time.start()] + (time["year"] or ""), time) if time else (plain, None)


def _year_month_day(day: str, day_first: bool | None, text: str) -> tuple[int, int, int] | None:
    if found := _YEAR_LAST.fullmatch(day):
        first, second = int(found["first"]), int(found["second"])
        # 24/03/05 is 5 March 2024 in much of Asia. No such date has a middle number above 12.
        may_be_year_first = found["mark"] == "-" or (found["mark"] == "/" and first > 12 >= second)
        if len(found["year"]) == 2 and may_be_year_first:
            raise InputError(f"{excerpt(text)} may have its year first or last; write all four digits")
        if day_first is None:
            day_first = shown_order(day)
        if day_first is None and found["mark"] != "." and first != second and max(first, second) <= 12:
            year = _year(found["year"])
            raise InputError(
                f"{excerpt(text)} may have its day or its month first, and no day above 12 shows which; "
                f"write the year first: {year}-{first:02}-{second:02} if the month is first, or "
                f"{year}-{second:02}-{first:02} if the day is. In a spreadsheet, give the dates the format "
                "yyyy-mm-dd hh:mm:ss, and save it again"
            )
        return _year(found["year"]), *((first, second) if day_first is False else (second, first))
    for pattern in _DAYS:
        if (found := pattern.fullmatch(day)) and (found["month"].isdecimal() or found["month"] in _MONTHS):
            return _year(found["year"]), _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"])
    return None


def _year(digits: str) -> int:
    """Two digits stand for 1969 to 2068, as in POSIX."""
    return int(digits) if len(digits) == 4 else 1969 + (int(digits) - 69) % 100


def _at(day: datetime, time: re.Match[str]) -> datetime:
    hour = int(time["hour"])
    if time["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("with AM or PM the hour must be in 1..12")
        hour = hour % 12 + 12 * (time["half"] == "p")
    microsecond = int((time["fraction"] or "").ljust(6, "0")[:6])
    minute, second = int(time["minute"] or 0), int(time["second"] or 0)
    return day.replace(hour=hour, minute=minute, second=second, microsecond=microsecond, tzinfo=_zone(time))


def _zone(time: re.Match[str]) -> tzinfo | None:
    if time["zone"] not in (None, "z", "utc", "gmt"):
        # CST and IST each name three zones.
        raise ValueError(f"give the zone {time['zone'].upper()} as an offset such as +01:00, or leave it out")
    if not time["sign"]:
        return UTC if time["zone"] else None
    if int(time["hours"]) > 23:
        raise ValueError("the offset of its zone must be below 24 hours")
    offset = timedelta(hours=int(time["hours"]), minutes=int(time["minutes"] or 0))
    return timezone(-offset if time["sign"] == "-" else offset)

"""Durations and dates as people write them: `90s`, `1h30m`, `1-02:00:00`, `2024-03-05 14:00`."""

from __future__ import annotations

import re
from datetime import date, datetime, timedelta
from fractions import Fraction
from numbers import Real
from typing import Any

from cosa_lattice.allocation.batch.request import MOST_SECONDS
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.dates import date_of
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.spelling import excerpt

Unit = int | Fraction
UNITS: dict[str, Unit] = {
    **dict.fromkeys(("us", "\u00b5s", "microsecond", "microseconds"), Fraction(1, 10**6)),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), Fraction(1, 1000)),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "wk", "week", "weeks"), 604_800),
}
"""The seconds in each unit of time."""
NO_LIMIT = ("unlimited", "infinite", "infinity", "inf", ".inf", "none", "partition_limit")

_LONGEST = 100
_NUMBER = r"(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)"
_PART = re.compile(rf"({_NUMBER}) ?([a-z\u00b5]++)\.?,? ?(?:and )?")
_CLOCK = re.compile(r"(?:([0-9]+)(?:-| ?d(?:ays?)?,? ))?([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_ISO = re.compile(
    rf"p(?=.)(?:({_NUMBER})w)?(?:({_NUMBER})d)?(?:t(?=.)(?:({_NUMBER})h)?(?:({_NUMBER})m)?(?:({_NUMBER})s)?)?"
)
# As seconds, 202403051400 would be thousands of years.
_DATE_IN_DIGITS = re.compile("(20[0-9]{6})([0-9]{4}|[0-9]{6})")
_EXAMPLES = "seconds, or 90s, 5m, 1.5h, 2d, 1h30m or 01:30:00"


def duration(value: Any) -> float:
    """The seconds, 0 or more, in a number of them or in a text such as `5m`, `1h30m` or `01:30:00`."""
    return not_negative(seconds(value), value)


def seconds(value: Any, unit: Unit = 1) -> float:
    """The seconds in a duration that may be negative. A bare number counts in `unit`."""
    found = _seconds(value, unit)
    if found is None:
        raise InputError(f"{excerpt(value)} is no duration; give {_EXAMPLES}")
    return _in_range(found, value)


def time_limit(value: Any, unit: Unit = 1) -> float | None:
    """The seconds in a limit; None for a word such as `unlimited`."""
    return None if str(value).lower() in NO_LIMIT else not_negative(seconds(value, unit), value)


def moment(value: Any, unit: Unit = 1, day_first: bool | None = None) -> float | datetime:
    """A point in time: a date, or else the seconds from any start. `day_first` settles 3/5/2024."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    if unit == 1 and isinstance(value, str | int) and (digits := _DATE_IN_DIGITS.fullmatch(str(value))):
        value = f"{digits[1]}T{digits[2]}"
    if isinstance(value, str) and (written := date_of(value, day_first)):
        return written
    found = _seconds(value, unit)
    if found is None:
        advice = f"give a date such as 2024-03-05 14:00, or the time from the start as {_EXAMPLES}"
        raise InputError(f"{excerpt(value)} is no time; {advice}")
    return _in_range(found, value)


def not_negative(found: float, value: Any) -> float:
    """The seconds that were read from `value`, unless they are below 0."""
    if found < 0:
        raise InputError(f"give a duration of 0 or more, not {excerpt(value)}")
    return found


def written_time(value: float | datetime) -> int | float | str:
    """A value for YAML or JSON that `moment` and `seconds` read back exactly."""
    if isinstance(value, datetime):
        return value.isoformat()
    return int(value) if value == int(value) else value


def _in_range(found: float | Fraction, value: Any) -> float:
    if not -MOST_SECONDS <= found <= MOST_SECONDS:
        raise InputError(
            f"{excerpt(value)} is not within {MOST_SECONDS:g} seconds; give its unit, such as ms"
        )
    return float(found)


def _seconds(value: Any, unit: Unit) -> float | Fraction | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Real) and not isinstance(value, bool):
        return (value if isinstance(value, int) else float(value)) * unit
    if not isinstance(value, str) or len(value) > _LONGEST:
        return None
    if value.isdecimal() and value.isascii():  # the usual cell of a table, and far quicker
        return int(value) * unit
    text = " ".join(value.lower().replace("\u2212", "-").split())
    if "/" not in text and (number := exact_number(text)) is not None:  # 3/5 is more likely a date
        return number * unit
    unsigned = text.removeprefix("-")
    found = _on_clock(unsigned) if ":" in text else _with_units(unsigned)
    return found if found is None or unsigned == text else -found


def _on_clock(text: str) -> int | Fraction | None:
    """Reads 01:30:00, Slurm's 1-02:00:00 and 1-02:00, and Python's `1 day, 2:00:00`."""
    found = _CLOCK.fullmatch(text)
    if not found:
        return None
    days, hours, minutes, rest = found.groups()
    if days is None and rest is None:
        first, second = int(hours), int(minutes)
        raise InputError(
            f"{text} may be hours and minutes, or minutes and seconds; "
            f"write {first}h{second}m or {first}m{second}s"
        )
    whole = int(days or 0) * 86_400 + int(hours) * 3600 + int(minutes) * 60
    return whole + (Fraction(rest) if rest and "." in rest else int(rest or 0))


def _with_units(text: str) -> int | Fraction | None:
    """Reads `1h30m`, `2 days 4 hours` and ISO 8601's `PT1H30M`. The units must fall."""
    if iso := _ISO.fullmatch(text):
        parts = [(number, unit) for number, unit in zip(iso.groups(), "wdhms", strict=True) if number]
    else:
        parts = [] if _PART.sub("", text) else _PART.findall(text)
    units = [UNITS.get(unit, 0) for _, unit in parts]
    if not parts or 0 in units or units != sorted(set(units), reverse=True):
        return None
    return sum(Fraction(number) * unit for (number, _), unit in zip(parts, units, strict=True))

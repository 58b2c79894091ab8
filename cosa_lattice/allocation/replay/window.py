"""A window of time, to replay only the jobs of a trace that arrive in it."""

from __future__ import annotations

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cosa_lattice.errors import InputError

Moment = float | datetime


class Window(NamedTuple):
    """The times from `opens` to just before `closes`. None leaves that side open."""

    opens: Moment | None = None
    closes: Moment | None = None

    def __str__(self) -> str:
        sides = (("at or after", self.opens), ("before", self.closes))
        return " and ".join(f"{words} {in_words(time)}" for words, time in sides if time is not None)

    def in_seconds(self, start_date: datetime | None) -> tuple[float, float]:
        """Its two ends in the seconds of a trace, whose time 0 has this date if it has dates."""
        opens = -math.inf if self.opens is None else _seconds(self.opens, start_date)
        closes = math.inf if self.closes is None else _seconds(self.closes, start_date)
        if opens >= closes:
            raise InputError(f"no time is {self}; let the window end after it begins")
        return opens, closes


def in_words(time: Moment) -> str:
    """A date to the second, or a number of seconds."""
    return time.isoformat(" ", "seconds") if isinstance(time, datetime) else f"{time:,.15g} s"


def since_1970(date: datetime) -> timedelta:
    """The time that has passed by a date. Two dates of one zone would be subtracted by their wall clocks."""
    return date - datetime(1970, 1, 1, tzinfo=None if date.utcoffset() is None else UTC)


def _seconds(time: Moment, start_date: datetime | None) -> float:
    if not isinstance(time, datetime):
        return time
    if start_date is None:
        raise InputError(f"the window has a date, {in_words(time)}, but the trace has none; give seconds")
    if time.utcoffset() is None:
        time = time.replace(tzinfo=start_date.tzinfo)
    elif start_date.utcoffset() is None:
        raise InputError(f"the window has a time zone, in {in_words(time)}, but the trace has none; omit it")
    return (since_1970(time) - since_1970(start_date)).total_seconds()

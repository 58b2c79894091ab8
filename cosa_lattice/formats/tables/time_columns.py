"""Which columns of a table of requests hold times, and in what unit."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from cosa_lattice.formats.common.times import UNITS, Unit

# To a batch these are columns like any other, so numbers in them are a resource.
_OF_A_REPLAY = ("timesubmit", "queued", "enqueue", "qtime", "ctime", "requestedat")
# Of several columns with one meaning, the first here is read. Each name may end in `time`, `at` and the like.
_NAMES = {
    "arrives": "arrives arrival arrive arrived submit submitted submission creation created create enqueued "
    + " ".join(_OF_A_REPLAY),
    "lasts": "lasts duration elapsed run running execution exec walltimeused usedwall",
    "time_limit": "timelimit walltimelimit requestedwall reqwall walltimereq walltimerequested maxwall "
    "maxrun maxduration requested req timeout",
    "walltime": "wall wallclock",
    "recorded_wait": "recordedwait wait waited waiting queuewait",
    "start": "start starts started begin",
    "scheduled": "scheduled",
    "end": "end ends ended finish finished completion completed stop deletion deleted",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
_NEED_AN_ENDING = ("run", "running", "exec", "execution", "requested", "req", "wall", "waiting", "create")
_ENDING = re.compile(r"(?:datetime|timestamp|time|date|at|ts)$")
_FILLERS = ("job", "pod", "in", "utc", "epoch", "unix")
# Slurm's own names for numbers with no unit.
_RAW = {"elapsedraw": ("elapsed", 1), "timelimitraw": ("timelimit", 60)}


class TimeColumn(NamedTuple):
    """A column of times.

    Attributes:
        name: Its name in the header.
        meaning: A field of `Request`, or `start`, `scheduled`, `end` or `walltime`.
        unit: The seconds in one of its bare numbers; None if the header gives none.
        rank: Of the columns with one meaning, that with the lowest is read.
        day: The column with the days of its times of day, as `submit_date` is for `submit_time`.
        replay_only: Whether a batch takes it for a column with no fixed meaning.
    """

    name: str
    meaning: str
    unit: Unit | None
    rank: int
    day: str | None = None
    replay_only: bool = False


def time_columns(columns: Iterable[str]) -> list[TimeColumn]:
    """Those of a header's columns that hold times."""
    return [found for column in columns if (found := _time_column(column))]


def chosen_columns(columns: Iterable[TimeColumn]) -> dict[str, TimeColumn]:
    """The column that is read for each meaning.

    A wall time is what a job asked for if another column says how long it ran, and otherwise how long it ran.
    """
    chosen: dict[str, TimeColumn] = {}
    for column in sorted(columns, key=lambda each: each.rank):
        first = chosen.setdefault(column.meaning, column)
        if column.name.endswith("date") and column is not first:
            chosen[column.meaning] = first._replace(day=column.name)
    if walltime := chosen.pop("walltime", None):
        chosen.setdefault("time_limit" if chosen.keys() & {"lasts", "end"} else "lasts", walltime)
    if "lasts" in chosen:
        chosen.pop("end", None)
    if "start" in chosen:
        chosen.pop("scheduled", None)
    return chosen


def _time_column(column: str) -> TimeColumn | None:
    words = [word for word in re.findall(r"[^\W_]+", column) if word not in _FILLERS]
    unit = UNITS[words.pop()] if len(words) > 1 and words[-1] in UNITS else None
    whole, unit = _RAW.get("".join(words), ("".join(words), unit))
    name = whole if whole in _MEANINGS else _ENDING.sub("", whole)
    if name not in _MEANINGS or (whole in _NEED_AN_ENDING and unit is None):
        return None
    # A column of days alone, as in `submit_date` beside `submit_time`, comes second.
    rank = 2 * list(_MEANINGS).index(name) + whole.endswith("date")
    return TimeColumn(column, _MEANINGS[name], unit, rank, replay_only=name in _OF_A_REPLAY)

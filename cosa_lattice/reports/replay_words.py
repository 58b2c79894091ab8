"""Durations and groups of jobs, as the report and the plots of a replay word and choose them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from cosa_lattice.allocation.replay.results import RecordedWaits, Replay, ReplaySummary, Waits
from cosa_lattice.reports.formatting import NOTHING, number

_Group = TypeVar("_Group")

RECORDED = "recorded"
LARGEST_SIZES = 4

_MOST_GROUPS = 10
# Each unit with its seconds, and the least that is given in it.
_UNITS = (("d", 86_400, 172_800), ("h", 3600, 3600), ("min", 60, 60))


def statistic_words(name: str) -> str:
    """The words for `mean`, `max` or a percentile such as `p99`, to stand before "wait"."""
    if not name.startswith("p"):
        return "longest" if name == "max" else name
    ending = "th" if name[-2] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(name[-1], "th")
    return f"{name[1:]}{ending}-percentile"


def time_unit(seconds: float) -> tuple[str, int]:
    """The name and the seconds of the unit that suits a duration."""
    return next(((name, size) for name, size, least in _UNITS if seconds >= least), ("s", 1))


def duration(seconds: float | None) -> str:
    """A duration in the unit that suits it, such as `45 s`, `12.5 min` or `3.2 h`. Only 0 prints as 0."""
    if seconds is None:
        return NOTHING
    name, size = time_unit(seconds)
    return f"{seconds:.2g} s" if seconds < 1 else f"{number(round(seconds / size, 1))} {name}"


def compared(replay: Replay) -> dict[str, ReplaySummary | RecordedWaits]:
    """The waits of each method, and then any that the trace records."""
    sources: list[tuple[str, ReplaySummary | RecordedWaits]] = [*replay.summaries.items()]
    return dict([*sources, (RECORDED, replay.recorded)] if replay.recorded else sources)


def job_count(waits: Waits) -> int:
    """The jobs of a group that have arrived, served or not."""
    return waits.count + waits.never_served


def with_jobs(groups: Mapping[_Group, Waits]) -> dict[_Group, Waits]:
    """The groups but for those of which no job has arrived, as after an early stop."""
    return {key: waits for key, waits in groups.items() if job_count(waits)}


def shown_groups(groups: Mapping[_Group, Waits], last: int = 0) -> list[_Group]:
    """As many groups as a report has room for, in their own order: the `last` few, and those of most jobs."""
    keys = list(groups)
    first = keys[: max(len(keys) - last, 0)]
    left_out = set(sorted(first, key=lambda key: -job_count(groups[key]))[_MOST_GROUPS - last :])
    return [key for key in keys if key not in left_out]

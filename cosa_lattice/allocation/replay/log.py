"""What one method did with a trace. The checker and the figures read nothing else of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.results import Cause

Stop = Literal["move", "eviction"]


@dataclass(frozen=True, slots=True)
class Run:
    """One stretch of time for which a job holds the same devices.

    Attributes:
        starts: When it starts, in seconds.
        ends: When it ends. It is infinite for running work that never ends.
        placements: What it holds.
        stopped_by: `move` or `eviction`, if it ends before the job is done.
        alternative: The place in `any_of` of the need that it serves.
        decision: The number of the decision that started it, from 1; or 0 if it ran from the start. A time
            has several if a job lasts 0 seconds, and a plan that stops work is a decision of its own.
        stopped_in: The number of the decision that moved or evicted it; otherwise 0.
    """

    starts: float
    ends: float
    placements: tuple[Placement, ...]
    stopped_by: Stop | None = None
    alternative: int = 0
    decision: int = 0
    stopped_in: int = 0


class Refusal(NamedTuple):
    """Why a job is never done."""

    cause: Cause
    reason: str


@dataclass(frozen=True)
class Log:
    """The runs of every job.

    Attributes:
        runs: For each of the trace's `jobs` and then its `running`, the job's runs in order of time.
        refusals: By their places in `runs`, the jobs that can never start, or never start again.
        until: The time of the last decision if the replay was stopped early, and otherwise infinite. A run
            that is under way then has the end that it would reach if nothing stopped it.
        decisions: How many times the method was asked.
        solves: How many of its questions went to the solver.
        seconds: The CPU time taken.
    """

    runs: tuple[tuple[Run, ...], ...]
    refusals: dict[int, Refusal]
    until: float
    decisions: int
    solves: int
    seconds: float

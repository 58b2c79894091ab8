"""Checks when each job of a replay runs, and sorts the runs into decisions."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay.log import Log, Run
from cosa_lattice.allocation.replay.trace import Job, Settings, Trace

ROUNDING = 4
"""By how many units in the last place a time may be off, for each run that it adds up."""


class JobRun(NamedTuple):
    """A run, with the job that it is of."""

    place: int
    """The job's place in the log."""
    request: Request
    run: Run
    work: Work | None
    """What the job was at the start, if it was running then."""


@dataclass(slots=True)
class Decision:
    """The runs that one decision stops and starts, and those that have `ended` since the one before.

    A job that moves has its old run in `moved`, and its new one in `started_again`.
    """

    time: float
    ended: list[JobRun] = field(default_factory=list)
    moved: list[JobRun] = field(default_factory=list)
    evicted: list[JobRun] = field(default_factory=list)
    started: list[JobRun] = field(default_factory=list)
    started_again: list[JobRun] = field(default_factory=list)


def decisions_of(trace: Trace, settings: Settings, log: Log) -> tuple[list[JobRun], Iterator[Decision]]:
    """The runs that are under way at the start, and the decisions that change anything, in order.

    Raises IllegalPlan for a run at a wrong time or of a wrong length.
    """
    jobs = (*trace.jobs, *trace.running)
    if len(log.runs) != len(jobs) or not all(0 <= place < len(jobs) for place in log.refusals):
        raise IllegalPlan("the log is not of the trace's jobs")
    works = (*(None for _ in trace.jobs), *trace.cluster.running)
    runs = []
    for place, (job, own, work) in enumerate(zip(jobs, log.runs, works, strict=True)):
        if fault := (
            _wrong_start(job, own, work)
            or _wrong_restart(own)
            or _wrong_length(job, own, settings.restart_cost)
            or _wrong_outcome(own, place in log.refusals, log.until)
        ):
            raise IllegalPlan(f"{job.request.name} {fault}")
        runs += [JobRun(place, job.request, run, work) for run in own]
    at_start = [each for each in runs if not each.run.decision]
    return at_start, _in_order(runs, settings.every, log.until)


def _wrong_start(job: Job, runs: Sequence[Run], work: Work | None) -> str | None:
    if work:
        first = [(run.starts, run.placements, run.decision) for run in runs[:1]]
        if first != [(job.arrives, work.placements, 0)]:
            return "does not run from the start, where the cluster has it"
    elif runs and not runs[0].starts >= job.arrives:
        return "starts before it arrives"
    elif runs and runs[0].decision < 1:
        return "starts in no decision"
    return None


def _wrong_restart(runs: Sequence[Run]) -> str | None:
    if any(run.stopped_by and run.stopped_in <= run.decision for run in runs):
        return "is stopped before it has started"
    for earlier, later in itertools.pairwise(runs):
        if earlier.stopped_by is None:
            return "starts again after it is done"
        if not (later.starts >= earlier.ends and later.decision >= earlier.stopped_in):
            return "starts again before it has stopped"
        if earlier.stopped_by == "move" and later.decision != earlier.stopped_in:
            return "is moved, and does not start again at once"
        if earlier.stopped_by == "eviction" and later.decision == earlier.stopped_in:
            return "starts again in the decision that evicts it"
    return None


def _wrong_length(job: Job, runs: Sequence[Run], restart_cost: float) -> str | None:
    left, rounding = job.lasts, 0.0
    for run in runs:
        if not (math.isfinite(run.starts) and run.ends >= run.starts):
            return "has a run that ends before it starts"
        if left == math.inf:
            if (run.ends == math.inf) == bool(run.stopped_by):
                return "must run until it is stopped"
            continue
        rounding += ROUNDING * math.ulp(abs(run.starts) + abs(left) + restart_cost)
        left -= run.ends - run.starts
        if left < -rounding:
            return f"runs {-left:g} s too long"
        if left > rounding and not run.stopped_by:
            return f"ends {left:g} s too soon"
        left += restart_cost
    return None


def _wrong_outcome(runs: Sequence[Run], refused: bool, until: float) -> str | None:
    if runs and not runs[-1].stopped_by:
        return "is done, but has a refusal" if refused else None
    if runs and runs[-1].stopped_by == "move":
        return "is moved, and does not start again at once"
    return None if refused or until < math.inf else "is never done, and has no refusal"


def _in_order(runs: Sequence[JobRun], every: float | None, until: float) -> Iterator[Decision]:
    """The decisions, each built only when its turn comes. `runs` has each job's runs together, in order."""
    starts, stops = defaultdict[int, list[JobRun]](list), defaultdict[int, list[JobRun]](list)
    for each in runs:
        if each.run.decision:
            starts[each.run.decision].append(each)
        if each.run.stopped_by:
            stops[each.run.stopped_in].append(each)
    # A run of 0 s ends after the decision that starts it. Any other ends before every decision at that time.
    ends = sorted((each for each in runs if not each.run.stopped_by), key=_end, reverse=True)
    last = -math.inf
    for number in sorted(starts.keys() | stops.keys()):
        decision = _decision(number, starts.pop(number, []), stops.pop(number, []))
        if fault := _wrong_time(decision.time, last, every, until):
            raise IllegalPlan(f"at {decision.time:.15g} s, decision {number} is {fault}")
        while ends and _end(ends[-1]) < (decision.time, number):
            decision.ended.append(ends.pop())
        yield decision
        last = decision.time


def _end(each: JobRun) -> tuple[float, int]:
    return each.run.ends, each.run.decision


def _decision(number: int, starts: Sequence[JobRun], stops: Sequence[JobRun]) -> Decision:
    time, *others = {each.run.starts for each in starts} | {each.run.ends for each in stops}
    if others:
        raise IllegalPlan(f"decision {number} starts or stops jobs at several times")
    decision = Decision(time)
    for each in stops:
        (decision.moved if each.run.stopped_by == "move" else decision.evicted).append(each)
    moved = {each.place for each in decision.moved}
    for each in starts:
        (decision.started_again if each.place in moved else decision.started).append(each)
    return decision


def _wrong_time(time: float, last: float, every: float | None, until: float) -> str | None:
    if time > until:
        return "after the replay was stopped"
    if every and abs(math.remainder(time, every)) > ROUNDING * math.ulp(time):
        return f"off a multiple of {every:g} s"
    return "out of order" if time < last else None

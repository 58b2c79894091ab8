"""Checks when each job of a replay runs, and sorts the runs into decisions."""

from __future__ import annotations

import itertools
import math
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

    number: int
    time: float
    ended: list[JobRun] = field(default_factory=list)
    moved: list[JobRun] = field(default_factory=list)
    evicted: list[JobRun] = field(default_factory=list)
    started: list[JobRun] = field(default_factory=list)
    started_again: list[JobRun] = field(default_factory=list)


def decisions_of(trace: Trace, settings: Settings, log: Log) -> tuple[list[JobRun], Iterator[Decision]]:
    """The runs that are under way at the start, and the decisions that start any other, in order.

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
            or _wrong_length(job, own, settings.restart_cost)
            or _wrong_outcome(own, place in log.refusals, log.until)
        ):
            raise IllegalPlan(f"{job.request.name} {fault}")
        runs += [JobRun(place, job.request, run, work) for run in own]
    at_start = [each for each in runs if not each.run.decision]
    return at_start, _in_order(runs, settings, log.until)


def _wrong_start(job: Job, runs: Sequence[Run], work: Work | None) -> str | None:
    if work:
        first = [(run.starts, run.placements, run.decision) for run in runs[:1]]
        if first != [(job.arrives, work.placements, 0)]:
            return "does not run from the start, where the cluster has it"
    elif runs and not runs[0].starts >= job.arrives:
        return "starts before it arrives"
    elif runs and runs[0].decision < 1:
        return "starts in no decision"
    for earlier, later in itertools.pairwise(runs):
        if earlier.stopped_by is None:
            return "starts again after it is done"
        if not (later.starts >= earlier.ends and later.decision > earlier.decision):
            return "starts again before it has stopped"
        if earlier.stopped_by == "move" and later.starts != earlier.ends:
            return "is moved, and does not start again at once"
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


def _in_order(runs: Sequence[JobRun], settings: Settings, until: float) -> Iterator[Decision]:
    """The decisions, each built only when its turn comes. `runs` has each job's runs together, in order."""
    moves = {id(later): each for each, later in itertools.pairwise(runs) if each.run.stopped_by == "move"}
    starts = sorted((each for each in runs if each.run.decision), key=lambda each: each.run.decision)
    evictions = _evictions(runs, starts)
    # A run of 0 s ends after the decision that starts it. Any other ends before every decision at that time.
    ends = sorted((each for each in runs if not each.run.stopped_by), key=_end, reverse=True)
    last = None
    for number, group in itertools.groupby(starts, lambda each: each.run.decision):
        own = list(group)
        decision = Decision(number, own[0].run.starts, evicted=evictions.get(number, []))
        for each in own:
            if each.run.starts != decision.time:
                raise IllegalPlan(f"decision {number} starts jobs at several times")
            if old := moves.get(id(each)):
                decision.moved.append(old)
            (decision.started_again if old else decision.started).append(each)
        if fault := _wrong_time(decision, last, settings.every, until):
            raise IllegalPlan(f"at {decision.time:.15g} s, {own[0].request.name} starts {fault}")
        while ends and _end(ends[-1]) < (decision.time, number):
            decision.ended.append(ends.pop())
        yield decision
        last = decision


def _end(each: JobRun) -> tuple[float, int]:
    return each.run.ends, each.run.decision


def _evictions(runs: Sequence[JobRun], starts: Sequence[JobRun]) -> dict[int, list[JobRun]]:
    """The runs that each decision evicts, by its number."""
    times = {each.run.ends for each in runs if each.run.stopped_by == "eviction"}
    by_time: dict[float, list[JobRun]] = {time: [] for time in times}
    for each in starts:
        by_time.get(each.run.starts, []).append(each)
    found: dict[int, list[JobRun]] = {}
    for each, later in itertools.zip_longest(runs, runs[1:]):
        if each.run.stopped_by != "eviction":
            continue
        again = later.run.decision if later and later.place == each.place else math.inf
        others = [o for o in by_time[each.run.ends] if each.run.decision < o.run.decision < again]
        if not others:
            raise IllegalPlan(f"at {each.run.ends:.15g} s, {each.request.name} is evicted for nothing")
        cause = next((o for o in others if o.request.priority >= each.request.priority), others[0])
        found.setdefault(cause.run.decision, []).append(each)
    return found


def _wrong_time(decision: Decision, last: Decision | None, every: float | None, until: float) -> str | None:
    time = decision.time
    if time > until:
        return "after the replay was stopped"
    if every and abs(math.remainder(time, every)) > ROUNDING * math.ulp(time):
        return f"off a multiple of {every:g} s"
    if last and time < last.time:
        return "in a decision that is out of order"
    if last and time == last.time:
        done_at_once = (
            r.run.ends == time and not r.run.stopped_by for r in last.started + last.started_again
        )
        if not any(done_at_once):
            return "in a second decision at that time, though nothing has ended since the first"
    return None

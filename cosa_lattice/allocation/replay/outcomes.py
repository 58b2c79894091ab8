"""What a log says of each job, up to some time of the trace."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.replay.log import Log, Refusal, Run
from cosa_lattice.allocation.replay.results import JobOutcome
from cosa_lattice.allocation.replay.trace import Job, Trace


def outcomes_of(trace: Trace, log: Log, restart_cost: float, until: float = math.inf) -> list[JobOutcome]:
    """The outcome of each of the trace's `jobs` and then its `running`, as things stand at `until`."""
    jobs = enumerate(zip((*trace.jobs, *trace.running), log.runs, strict=True))
    refusals = _refusals(trace, log)
    return [_outcome(job, runs, refusals.get(place), restart_cost, until) for place, (job, runs) in jobs]


def _refusals(trace: Trace, log: Log) -> dict[int, Refusal]:
    """The log's refusals. Those for want of free room also name the work that holds its room for ever."""
    running = zip(trace.running, log.runs[len(trace.jobs) :], strict=True)
    endless = [job.request.name for job, runs in running if runs and runs[-1].ends == math.inf]
    more = f"; the work that is left running never ends ({some_names(endless)})" if endless else ""
    return {
        place: Refusal(cause, reason + more if cause in ("too_little_free", "scattered") else reason)
        for place, (cause, reason) in log.refusals.items()
    }


def _outcome(
    job: Job, runs: tuple[Run, ...], refusal: Refusal | None, restart_cost: float, until: float
) -> JobOutcome:
    request, arrives = job.request, job.arrives
    if arrives > until:
        return JobOutcome(request, "not_arrived", arrives)
    if runs and runs[-1].ends > until:
        runs, refusal = _cut(job, runs, restart_cost, until), None
    if refusal:
        return JobOutcome(request, "never_served", arrives, runs, None, *refusal)
    if not runs:
        return JobOutcome(request, "waiting", arrives, runs, until - arrives)
    last, waited = runs[-1], runs[0].starts - arrives
    for earlier, later in itertools.pairwise(runs):
        waited += later.starts - earlier.ends
    if last.stopped_by:
        return JobOutcome(request, "waiting", arrives, runs, waited + until - last.ends)
    is_done = last.ends <= until and last.ends < math.inf
    return JobOutcome(request, "done" if is_done else "running", arrives, runs, waited)


def _cut(job: Job, runs: tuple[Run, ...], restart_cost: float, until: float) -> tuple[Run, ...]:
    """The runs as a log that stopped at `until` has them."""
    runs = tuple(run for run in runs if run.starts <= until)
    if not runs or runs[-1].ends <= until or not runs[-1].stopped_by:
        return runs
    *earlier, last = runs
    left = job.lasts + sum(restart_cost - (run.ends - run.starts) for run in earlier)
    return (*earlier, replace(last, ends=last.starts + left, stopped_by=None))

"""Makes a `Trace` of a cluster and its requests: times on one clock, lengths, and what methods are told."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import disrupted
from cosa_lattice.allocation.batch.request import MOST_SECONDS, Request
from cosa_lattice.allocation.batch.validate import unknown_names, validate_batch
from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.replay.results import Durations, JobOutcome
from cosa_lattice.allocation.replay.trace import Job, Trace
from cosa_lattice.allocation.replay.window import Window, in_words, since_1970
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.errors import InputError, InputWarning

UNIX_TIMES = 1e9
"""From here on, in 2001, arrivals are taken to count from 1970 and not from the start of the trace."""
_DAY = 86_400


@dataclass(frozen=True)
class Prepared:
    """A trace, and what was assumed in making it.

    Attributes:
        trace: The trace.
        durations: What its estimates are.
        start_date: The date of time 0, if the requests have dates.
        without_end: The names of the requests that have no end.
        left_out: By their places among all requests, those that end before they start.
        running_left_out: The running work that does.
        notes: What was assumed.
    """

    trace: Trace
    durations: Durations
    start_date: datetime | None
    without_end: tuple[str, ...]
    left_out: dict[int, JobOutcome]
    running_left_out: tuple[JobOutcome, ...]
    notes: tuple[str, ...]


def prepare(
    cluster: Cluster,
    requests: Sequence[Request],
    durations: Durations | None = None,
    speedup: float = 1.0,
    drain: Sequence[str] = (),
    fail: Sequence[str] = (),
    window: Window | None = None,
) -> Prepared:
    """The checked trace of some requests on a cluster. It warns of what it leaves out or makes up."""
    if cluster.reservations:
        requests, cluster = [*_carried(cluster, requests), *requests], replace(cluster, reservations=())
    _validate(cluster, requests)
    requests, about_window = _in_window(requests, window) if window else (requests, [])
    ended = [work.asks for work in cluster.running if _ends_before_start(work.asks)]
    if ended:
        cluster = cluster.release([each.name for each in ended])
    cluster, again = _after_disruption(cluster, drain, fail)
    requests = [*again, *requests]
    left_out = {place: each for place, each in enumerate(requests) if _ends_before_start(each)}
    _warn_of("left out, with an end before the start", [*left_out.values(), *ended])
    kept = [each for each in requests if not _ends_before_start(each)]
    _require_times(kept, bool(left_out))

    arrivals, start_date = _arrivals(kept)
    running = [work.asks for work in cluster.running]
    lengths = _lengths(kept, arrivals, running)
    _warn_of_a_long_gap(kept, arrivals, max(lengths[: len(kept)]))
    start, *arrivals = _sped_up([_start_of(arrivals), *arrivals], speedup)
    everything = [*kept, *running]
    durations = _chosen(durations, everything)
    estimates = _limits(everything, lengths) if durations == "limits" else lengths
    arrivals += [start] * len(running)
    jobs = tuple(map(Job, everything, arrivals, lengths, estimates))
    trace = Trace(cluster, jobs[: len(kept)], jobs[len(kept) :], start)
    return Prepared(
        trace,
        durations,
        start_date,
        tuple(each.name for each in kept if each.lasts is None),
        {place: _left_out(each) for place, each in left_out.items()},
        tuple(map(_left_out, ended)),
        (*about_window, *_notes(trace, again, durations)),
    )


def _carried(cluster: Cluster, requests: Sequence[Request]) -> list[Request]:
    """The requests that a state carries, but for those that are asked again."""
    asked = {each.name for each in requests}
    return [_from_the_start(each.request) for each in cluster.reservations if each.name not in asked]


def _from_the_start(request: Request) -> Request:
    return replace(request, arrives=None, recorded_wait=None)


def _validate(cluster: Cluster, requests: Sequence[Request]) -> None:
    validate_batch(cluster, requests)
    spared = {each.name for each in requests if len(each.any_of) > 1}
    unknown_names(cluster, [option for each in requests for option in each.alternatives], spared)
    _warn_of("replayed with a rule that the inputs do not settle", [r for r in requests if r.unchecked])


def _in_window(requests: Sequence[Request], window: Window) -> tuple[list[Request], list[str]]:
    """The requests that arrive in a window or have no time of arrival, and a note on the others."""
    timed = [each for each in requests if each.arrives is not None]
    if not timed:
        raise InputError("no request has a time of arrival, so a window cannot choose among them")
    arrivals, start_date = _arrivals(timed)
    opens, closes = window.in_seconds(start_date)
    outside = {each.name for each, time in zip(timed, arrivals, strict=True) if not opens <= time < closes}
    if len(outside) == len(timed):
        first, last = (timed[arrivals.index(end(arrivals))].arrives or 0.0 for end in (min, max))
        raise InputError(f"no job arrives {window}; they arrive from {in_words(first)} to {in_words(last)}")
    before = sum(time < opens for time in arrivals)
    note = (
        f"Only the jobs that arrive {window} are replayed. That leaves out {before:,} earlier and "
        f"{len(outside) - before:,} later."
    )
    return [each for each in requests if each.name not in outside], [note]


def _warn_of_a_long_gap(requests: Sequence[Request], arrivals: Sequence[float], longest_job: float) -> None:
    """Warns of a gap that is most of the span of the arrivals, and longer than a day and than any job."""
    timed = [place for place, each in enumerate(requests) if each.arrives is not None]
    if len(timed) < 3:
        return
    timed.sort(key=arrivals.__getitem__)
    times = [arrivals[place] for place in timed]
    gap, at = max((times[at] - times[at - 1], at) for at in range(1, len(times)))
    if gap > max((times[-1] - times[0]) / 2, _DAY, longest_job):
        side, flag, few = (
            ("before", "--from", timed[:at]) if 2 * at <= len(timed) else ("after", "--until", timed[at:])
        )
        text = (
            f"no job arrives for {gap / _DAY:,.1f} days, which is most of the trace and distorts "
            f"utilisation; {_jobs_are(len(few))} {side} that gap: "
            f"{some_names([_located(requests[place]) for place in few])}; check the times, or use {flag}"
        )
        warnings.warn(text, InputWarning, stacklevel=2)


def _ends_before_start(request: Request) -> bool:
    return request.lasts is not None and request.lasts < 0


def _left_out(request: Request) -> JobOutcome:
    reason = f"it ends {-(request.lasts or 0):,.15g} s before it starts"
    return JobOutcome(request, "left_out", None, cause="ends_before_start", reason=reason)


def _length(request: Request, otherwise: float = math.inf) -> float:
    if request.lasts is not None:
        return request.lasts
    return otherwise if request.time_limit is None else request.time_limit


def _after_disruption(
    cluster: Cluster, drain: Sequence[str], fail: Sequence[str]
) -> tuple[Cluster, list[Request]]:
    """The cluster once nodes are drained or have failed, and the work that waits again."""
    if not drain and not fail:
        return cluster, []

    def ends(work: Work) -> bool:
        return _length(work.asks) < math.inf

    # Failed work that has a length is for each method to place, so `allocate` does not see it.
    again = list(filter(ends, disrupted(cluster, 0, False, (), fail)[2]))
    if again:
        cluster = cluster.release([work.name for work in again])
    plan = allocate(cluster, [], drain=drain, fail=fail)
    again += filter(ends, plan.evictions)
    lost = [each.request for each in plan.requests if not each.served]
    lost += (work.asks for work in plan.evictions if not ends(work))
    _warn_of("dropped at the start, with no room left and no length to wait with", lost)
    return plan.state, [_from_the_start(work.asks) for work in again]


def _require_times(requests: Sequence[Request], any_left_out: bool) -> None:
    if not requests and any_left_out:
        raise InputError("every request ends before it starts; check the times of the trace")
    if not requests:
        raise InputError("the inputs hold no request; add a trace, whose requests have `arrives` and `lasts`")
    if all((each.arrives, each.lasts, each.time_limit) == (None, None, None) for each in requests):
        raise InputError(
            "no request has a time; give each `arrives` and `lasts`, as keys or as columns, or use allocate",
            requests[0].origin,
        )


def _arrivals(requests: Sequence[Request]) -> tuple[list[float], datetime | None]:
    """Each request's arrival in seconds, and the date of time 0."""
    examples: dict[str, Request] = {}
    for request in requests:
        if request.arrives is not None:
            examples.setdefault(_kind_of(request.arrives), request)
    if len(examples) > 1:
        (kind, first), (other_kind, other), *_ = examples.items()
        raise InputError(
            f"request {other.name} arrives at {other_kind}, but {_located(first)} at {kind}; "
            "write every arrival in one way",
            other.origin,
        )
    dates = [each.arrives for each in requests if isinstance(each.arrives, datetime)]
    if not dates:
        start = _start_of([each.arrives for each in requests if isinstance(each.arrives, float)])
        return [each.arrives if isinstance(each.arrives, float) else start for each in requests], None
    earliest = min(dates, key=since_1970)
    zero = since_1970(earliest)
    return [
        (since_1970(each.arrives) - zero).total_seconds() if isinstance(each.arrives, datetime) else 0.0
        for each in requests
    ], earliest


def _kind_of(arrives: float | datetime) -> str:
    if not isinstance(arrives, datetime):
        return "a number of seconds"
    return "a date with no time zone" if arrives.utcoffset() is None else "a date with a time zone"


def _start_of(arrivals: Sequence[float]) -> float:
    first = min(arrivals, default=0.0)
    return first if first < 0 or first >= UNIX_TIMES else 0.0


def _lengths(requests: Sequence[Request], arrivals: list[float], running: Sequence[Request]) -> list[float]:
    """The length of each request, and then of each piece of running work."""
    starts = [arrives + (each.recorded_wait or 0) for each, arrives in zip(requests, arrivals, strict=True)]
    ends = [start + (each.lasts or 0) for each, start in zip(requests, starts, strict=True)]
    zero = _start_of(arrivals)
    last = max(*ends, *(zero + (each.lasts or 0) for each in running), zero)
    unended = [each for each in requests if each.lasts is None]
    _warn_of("run for the time limit, with no end", [r for r in unended if r.time_limit is not None])
    _warn_of(
        "run until the last time in the trace, with no end and no time limit",
        [r for r in unended if r.time_limit is None],
    )
    lengths = [_length(each, last - start) for each, start in zip(requests, starts, strict=True)]
    return [*lengths, *map(_length, running)]


def _sped_up(arrivals: list[float], speedup: float) -> list[float]:
    if max(map(abs, arrivals)) / speedup > MOST_SECONDS:
        raise InputError(f"a speed-up of {speedup:g} puts arrivals past {MOST_SECONDS:g} seconds; raise it")
    return [each / speedup for each in arrivals]


def _chosen(durations: Durations | None, requests: Sequence[Request]) -> Durations:
    has_limits = any(each.time_limit is not None for each in requests)
    if durations == "limits" and not has_limits:
        raise InputError("no job has a time limit; give jobs `time_limit`, or set the durations to true")
    return durations or ("limits" if has_limits else "true")


def _limits(requests: Sequence[Request], lengths: Sequence[float]) -> list[float]:
    """What each job counts as having asked for."""
    known = (*lengths, *(each.time_limit or 0.0 for each in requests))
    longest = max(each for each in known if each < math.inf)
    return [
        max(length, longest if each.time_limit is None else each.time_limit)
        for each, length in zip(requests, lengths, strict=True)
    ]


def _notes(trace: Trace, again: Sequence[Request], durations: Durations) -> Iterator[str]:
    names = {each.name for each in again}
    undated = [j.request for j in trace.jobs if j.request.arrives is None and j.request.name not in names]
    endless = [job.request for job in trace.running if job.lasts == math.inf]
    for words, requests in (
        ("there from the start, with no time of arrival", undated),
        ("waiting again from the start, after the drain or the failure", again),
        ("running from the start and for ever, with no length and no time limit", endless),
    ):
        if requests:
            yield f"{_jobs_are(len(requests))} {words}: {some_names([each.name for each in requests])}."
    if durations == "true":
        return
    jobs = [job for job in (*trace.jobs, *trace.running) if job.lasts < math.inf]
    if outran := [j for j in jobs if j.request.time_limit is not None and j.lasts > j.request.time_limit]:
        yield (
            f"{_jobs_are(len(outran))} longer than the time limit: "
            f"{some_names([job.request.name for job in outran])}. For such a job alone, the methods are "
            "told the length in place of the limit."
        )
    if unlimited := [job for job in jobs if job.request.time_limit is None]:
        yield (
            f"{_jobs_are(len(unlimited))} without a time limit. For such a job, the methods are told the "
            f"longest limit or length in the trace, {unlimited[0].estimate:,.15g} s."
        )


def _jobs_are(count: int) -> str:
    return "1 job is" if count == 1 else f"{count:,} jobs are"


def _located(request: Request) -> str:
    return f"{request.name} ({request.origin})" if request.origin and request.origin.line else request.name


def _warn_of(words: str, requests: Sequence[Request]) -> None:
    if requests:
        text = f"{_jobs_are(len(requests))} {words}: {some_names(list(map(_located, requests)))}"
        warnings.warn(text, InputWarning, stacklevel=2)

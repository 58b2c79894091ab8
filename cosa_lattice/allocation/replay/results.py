"""What a replay returns. Times are seconds of the replay, after any speed-up."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, get_args

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.replay.log import Run
from cosa_lattice.allocation.replay.trace import ReplayMethod
from cosa_lattice.allocation.results import Cause
from cosa_lattice.result import PathLike, Result, view_of

BASELINE: ReplayMethod = "backfill"
Durations = Literal["true", "limits"]
Statistic = Literal["mean", "p95", "max"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)
JobState = Literal["done", "running", "waiting", "not_arrived", "never_served", "left_out"]


@dataclass(frozen=True, slots=True)
class JobOutcome:
    """What became of one job under one method.

    Attributes:
        request: What it asked for, with its times as the inputs gave them.
        state: `done`; `never_served`; `left_out`, if it ends before it starts; or `running`, if it never
            ends. After an early stop it may also be `running`, `waiting` or `not_arrived`.
        arrives: When it arrives; None if it is left out.
        runs: Each stretch of time for which it holds the same devices.
        waited: The seconds since its arrival in which it has not run. While it is `waiting`, that is a lower
            bound on its wait. None if it has not arrived, is never served or is left out.
        cause: The kind of reason for which it is never served, or `ends_before_start` if it is left out.
        reason: That reason, in words.
    """

    request: Request
    state: JobState
    arrives: float | None
    runs: tuple[Run, ...] = ()
    waited: float | None = None
    cause: Cause | Literal["ends_before_start"] | None = None
    reason: str | None = None

    @property
    def name(self) -> str:
        """The job's name."""
        return self.request.name

    @property
    def starts(self) -> float | None:
        """When it first starts; None if it does not."""
        return self.runs[0].starts if self.runs else None

    @property
    def ends(self) -> float | None:
        """When it is done; None if it is not."""
        return self.runs[-1].ends if self.state == "done" else None

    @property
    def placements(self) -> tuple[Placement, ...]:
        """What its first run holds."""
        return self.runs[0].placements if self.runs else ()

    @property
    def wait(self) -> float | None:
        """All the time from its arrival to its end in which it does not run; None if it has yet to run."""
        return None if self.state == "waiting" else self.waited


@dataclass(frozen=True, slots=True)
class Waits:
    """The waits of some requests, in seconds. Each figure is None if `count` is 0.

    Attributes:
        count: How many waits there are. A request that is never served has none.
        mean: Their mean.
        p95: Their 95th percentile, by linear interpolation between the two nearest ranks, as in numpy.
        max: The longest.
        waiting: How many of them still wait after an early stop. Each counts with its wait so far, so the
            figures are then lower bounds.
        never_served: How many more requests there are that are never served.
    """

    count: int
    mean: float | None
    p95: float | None
    max: float | None
    waiting: int = 0
    never_served: int = 0


@dataclass(frozen=True)
class Timeline:
    """The queue and the use of devices over time, each averaged over equal steps.

    Attributes:
        times: The edges of the steps, so one more than each of the others has; or none if no time passes.
        waiting: The jobs that wait.
        asked: The devices that they ask for.
        in_use: The devices that are held.
    """

    times: tuple[float, ...] = ()
    waiting: tuple[float, ...] = ()
    asked: tuple[float, ...] = ()
    in_use: tuple[float, ...] = ()


@dataclass(frozen=True)
class ReplaySummary:
    """One method's figures. Capacity is in devices; a share or slice counts as its fraction.

    Every method has the same keys in `by_class`, `by_size`, `by_queue` and `by_priority`, in the same order.

    Attributes:
        method: The method.
        wait: The waits of all requests. Work that was running at the start has no part in any waits.
        by_class: The waits by what is asked for and priority, as in `("GROUP(8)", 0)`. It is empty for a
            seed or a trial.
        by_size: The waits by the number of devices asked for, smallest first.
        by_queue: The waits by queue, with None for the requests that name none.
        by_priority: The waits by priority, highest first.
        served: The requests that are done, or are running at an early stop.
        utilisation: The device-seconds held, as a fraction of `capacity` times `makespan`.
        utilisation_while_arriving: The same from the first arrival to the last, so without the tail in which
            the cluster empties; None if no time lies between them.
        stranded: The device-seconds that were free while waiting jobs asked for as many, as a fraction of
            `capacity` times `makespan`.
        capacity: The devices that are not `busy`.
        makespan: The seconds from the first arrival to the last end, or to an early stop.
        moves: How many times a job was moved.
        evictions: How many times a job was evicted.
        restart_seconds: The seconds by which restarts lengthened jobs.
        timeline: The queue and the use of devices over `makespan`. It is empty for a seed or a trial.
        decisions: How many times the method was asked.
        solves: How many of its questions went to the solver.
        seconds: The CPU time that the method took.
    """

    method: ReplayMethod
    wait: Waits
    by_class: Mapping[tuple[str, int], Waits] = field(repr=False)
    by_size: Mapping[float, Waits] = field(repr=False)
    by_queue: Mapping[str | None, Waits] = field(repr=False)
    by_priority: Mapping[int, Waits] = field(repr=False)
    served: int
    utilisation: float
    utilisation_while_arriving: float | None
    stranded: float
    capacity: int
    makespan: float
    moves: int
    evictions: int
    restart_seconds: float
    timeline: Timeline = field(repr=False)
    decisions: int
    solves: int
    seconds: float = field(compare=False)

    @property
    def never_served(self) -> int:
        """The requests that can never start, or never start again."""
        return self.wait.never_served

    @property
    def waiting(self) -> int:
        """The requests that still wait after an early stop."""
        return self.wait.waiting


@dataclass(frozen=True)
class SeedFigures:
    """One method on the jittered copies of a trace. It has the seeds that every method finished.

    Attributes:
        method: The method.
        summaries: Its figures, by seed. Seeds count from 1.
        ranges: The least and the greatest over the seeds of `mean`, `p95`, `max`, `utilisation` and
            `stranded`. A figure that no seed has is left out.
        wins: For `mean`, `p95` and `max`, in how many seeds its wait is less than `backfill`'s.
        losses: In how many it is greater. The rest are ties.
    """

    method: ReplayMethod
    summaries: Mapping[int, ReplaySummary]
    ranges: Mapping[str, tuple[float, float]]
    wins: Mapping[Statistic, int]
    losses: Mapping[Statistic, int]


@dataclass(frozen=True)
class Trial:
    """One method on the cluster with some nodes added.

    Attributes:
        added: How many nodes were added.
        met: Whether the wait is within the target, and `short_of_nodes` is 0.
        value: The wait that the target is about; None if no request is served.
        short_of_nodes: The requests that are never served, and that more such nodes would serve.
        summary: The figures.
        seeds_met: In how many seeds this count meets the target; None if it was not replayed on them.
    """

    added: int
    met: bool
    value: float | None
    short_of_nodes: int
    summary: ReplaySummary
    seeds_met: int | None = None


@dataclass(frozen=True)
class NodesNeeded:
    """How many nodes one method needs to meet a target. Waiting is not monotone in nodes.

    Attributes:
        method: The method.
        nodes: The least count that was tried and met the target on the trace itself; None if none did.
        trials: Every count that was tried, smallest first.
        all_smaller_tried: Whether every count below `nodes` was tried, so that it is the least of all.
        larger_failed: The counts above `nodes` that were tried, and missed the target.
        complete: Whether the search came to its end, and was not stopped early.
        reason: Why no count met the target; None if one did.
        nodes_for_all_seeds: The least count that was tried and met it on the trace and on every seed; None
            if none did, or without seeds.
    """

    method: ReplayMethod
    nodes: int | None
    trials: tuple[Trial, ...]
    all_smaller_tried: bool
    larger_failed: tuple[int, ...]
    complete: bool
    reason: str | None
    nodes_for_all_seeds: int | None = None

    @property
    def seeds_met(self) -> int | None:
        """In how many seeds `nodes` meets the target; None if it was not replayed on them."""
        return next((trial.seeds_met for trial in self.trials if trial.added == self.nodes), None)


@dataclass(frozen=True)
class CapacitySearch:
    """How many nodes of one kind to add, so that a wait is within a target.

    Attributes:
        node: The kind of node.
        statistic: The wait that the target is about: `mean`, `max` or a percentile such as `p95`.
        target: The most seconds that it may be.
        max_nodes: The most nodes that could be tried.
        methods: The answer for each method, in the order of `Replay.summaries`.
        seeds: On how many jittered copies of the trace each answer is replayed too.
    """

    node: Node
    statistic: str
    target: float
    max_nodes: int
    methods: Mapping[ReplayMethod, NodesNeeded]
    seeds: int = 0


@dataclass(frozen=True)
class RecordedWaits:
    """The waits that the trace records, from the real cluster at its own speed.

    Attributes:
        wait: Those of all the requests that have one.
        by_class: By class, with the keys of a `ReplaySummary`.
        by_size: By size, likewise.
        by_queue: By queue, likewise.
        by_priority: By priority, likewise.
    """

    wait: Waits
    by_class: Mapping[tuple[str, int], Waits] = field(repr=False)
    by_size: Mapping[float, Waits] = field(repr=False)
    by_queue: Mapping[str | None, Waits] = field(repr=False)
    by_priority: Mapping[int, Waits] = field(repr=False)


@dataclass(frozen=True)
class ReplaySettings:
    """The options of a replay that change its figures.

    Attributes:
        durations: What every method was told of each job: its `true` length, or the `limits` asked for.
        speedup: What the times of arrival were divided by.
        every: The seconds between decisions; None if each event has one.
        moves: How many running jobs one decision of `milp` may move.
        preempt: Whether `milp` may evict running jobs.
        restart_cost: The seconds by which each move or eviction lengthens a job.
        reserve_after: For how long a job must be the oldest that waits, to go before every priority and
            quota.
        arrives_from: The time or date of the trace before which jobs were not replayed, or None.
        arrives_until: That from which they were not, or None.
    """

    durations: Durations
    speedup: float
    every: float | None
    moves: int
    preempt: bool
    restart_cost: float
    reserve_after: float
    arrives_from: float | datetime | None = None
    arrives_until: float | datetime | None = None


@dataclass(frozen=True, repr=False)
class Replay(Result):
    """A trace as each method ran it, checked, beside `backfill`.

    Attributes:
        method: The first method that was asked for, which `requests`, `running` and `summary` are about.
        summaries: The figures of each method: those asked for in order, and then `backfill`.
        outcomes: For each method, what became of each request, in input order. Work that waits again at the
            start comes first, and then the requests that a state carries.
        running_outcomes: For each method, what became of the work that was running at the start.
        cluster: The cluster at the start, after `release`, `drain` and `fail`.
        settings: The options that it ran with.
        seconds: The wall-clock time taken.
        start_date: The date of time 0, if the trace has dates.
        recorded: The waits that the trace itself records, if it has any.
        without_end: The names of the requests that the trace gives no end.
        left_out: The names of the jobs that end before they start.
        seeds: Each method's figures on the jittered copies of the trace; empty without `seeds`.
        capacity: The nodes to add; None without `add_node`.
        until: The time of the trace at which all figures are cut, after an early stop; otherwise None.
        interrupted: Whether Ctrl-C ended it early.
        complete: Whether all was done: no Ctrl-C, time limit or crash cut short a method, seed or trial.
        notes: What was assumed, and what was cut short.
        warnings: What was corrected, left out, or failed.
    """

    _view = "replay:ReplayView"

    method: ReplayMethod
    summaries: Mapping[ReplayMethod, ReplaySummary]
    outcomes: Mapping[ReplayMethod, tuple[JobOutcome, ...]]
    running_outcomes: Mapping[ReplayMethod, tuple[JobOutcome, ...]]
    cluster: Cluster
    settings: ReplaySettings
    seconds: float = field(compare=False)
    start_date: datetime | None = field(default=None, kw_only=True)
    recorded: RecordedWaits | None = field(default=None, kw_only=True)
    without_end: tuple[str, ...] = field(default=(), kw_only=True)
    left_out: tuple[str, ...] = field(default=(), kw_only=True)
    seeds: Mapping[ReplayMethod, SeedFigures] = field(default_factory=dict, kw_only=True)
    capacity: CapacitySearch | None = field(default=None, kw_only=True)
    until: float | None = field(default=None, kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)
    complete: bool = field(default=True, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def requests(self) -> tuple[JobOutcome, ...]:
        """What became of each request under `method`, in input order."""
        return self.outcomes[self.method]

    @property
    def running(self) -> tuple[JobOutcome, ...]:
        """What became, under `method`, of the work that was running at the start."""
        return self.running_outcomes[self.method]

    @property
    def summary(self) -> ReplaySummary:
        """The figures of `method`."""
        return self.summaries[self.method]

    @property
    def backfill(self) -> ReplaySummary:
        """The figures of the baseline."""
        return self.summaries[BASELINE]

    @property
    def wait(self) -> Waits:
        """The waits of all requests under `method`."""
        return self.summary.wait

    @property
    def utilisation(self) -> float:
        """The fraction of the device-seconds that was held under `method`."""
        return self.summary.utilisation

    def date_at(self, seconds: float | None) -> datetime | None:
        """The date of a time of the replay; None if the trace has no dates, or if it is past the year 9999.

        Args:
            seconds: The time, such as a job's `starts`. None gives None.
        """
        if (start := self.start_date) is None or seconds is None:
            return None
        try:
            if start.utcoffset() is None:
                return start + timedelta(seconds=seconds)
            # Adding to a date of a zone would miss a change to summer time.
            return (start.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(start.tzinfo)
        except OverflowError:
            return None

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths.

        Args:
            folder: Where to write. It is made if need be.
        """
        return view_of(self).save(Path(folder))

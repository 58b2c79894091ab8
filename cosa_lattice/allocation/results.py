"""What allocation returns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.status import Status

Method = Literal["milp", "ranked", "fifo"]
Policy = Literal["count", "height", "devices"]
Cause = Literal[
    "never_fits",
    "too_little_free",
    "scattered",
    "displaced",
    "time_limit",
    "ruled_out",
    "over_limit",
    "blocked",
    "reserved",
]
Generator = Literal["default", "known-to-fit", "quarter-busy"]


@dataclass(frozen=True, slots=True)
class Decision:
    """What became of one request.

    Attributes:
        request: The request.
        height: Its height in the order of requests, or None if it can never fit.
        placements: What it was given; none if it was refused.
        cause: The kind of reason for which it was refused.
        reason: That reason, in words.
    """

    request: Request
    height: int | None
    placements: tuple[Placement, ...] = ()
    cause: Cause | None = None
    reason: str | None = None

    @property
    def name(self) -> str:
        """The request's name."""
        return self.request.name

    @property
    def served(self) -> bool:
        """Whether the request was served."""
        return bool(self.placements)

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The rules that its placements were not checked against, each with what to add to the inputs."""
        return self.request.unchecked if self.served else ()


@dataclass(frozen=True, slots=True)
class Move:
    """Running work that stops, and starts again elsewhere or on other devices of its node.

    Attributes:
        work: The work, with the placements that it has before the plan.
        placements: What it is given in their place.
    """

    work: Work
    placements: tuple[Placement, ...]

    @property
    def name(self) -> str:
        """The work's name."""
        return self.work.name


@dataclass(frozen=True)
class Summary:
    """One method's figures. Capacity is in devices; a share or slice counts as its fraction.

    Attributes:
        served: The number of requests served.
        refused: The number refused.
        objective_value: The policy's own measure, summed over the priorities.
        capacity: Every device of the cluster.
        capacity_used: What this batch was given.
        capacity_free: What is free afterwards.
        capacity_stranded: The part of what is free afterwards that no term of this batch could use.
    """

    served: int
    refused: int
    objective_value: float
    capacity: float
    capacity_used: float
    capacity_free: float
    capacity_stranded: float


@dataclass(frozen=True)
class ClassTotal:
    """The requests that ask for the same thing at the same priority.

    Attributes:
        label: What each asks for.
        priority: Their priority.
        height: Their height in the order of requests, or None if they can never fit.
        requested: How many there are.
        served: How many are served.
        fifo_served: How many FIFO serves.
        reason: Why the others were refused; None if none were.
    """

    label: str
    priority: int
    height: int | None
    requested: int
    served: int
    fifo_served: int
    reason: str | None


@dataclass(frozen=True, repr=False)
class Plan(Result):
    """A checked allocation, beside FIFO's. `state` is the cluster afterwards, for the next call.

    Attributes:
        method: The method that made it.
        policy: The policy that it was made for.
        status: `optimal` if the policy's own measure is proved at every priority, and so are the evictions
            and the moves; otherwise `feasible`. It is `time_limit` if no plan was found in time. A model
            that you changed may be `infeasible`.
        bound: What no best plan passes in `objective_value`. None from a greedy method, under your own
            objective, or if the time limit left the policy's measure unknown.
        summary: Its figures.
        fifo: FIFO's figures on the same batch.
        seconds: The wall-clock time taken.
        requests: What became of each request: the carried ones, the failed work, and then in input order.
        fifo_placements: What FIFO gives each request, in input order.
        classes: The totals of each class of equal requests.
        cluster: The cluster before the batch, with what was drained or has failed marked as such.
        moves: The running work that stops and starts again. All stops come before all starts.
        evictions: The running work that stops for good.
        moves_bound: The fewest moves that a best plan can have. None where `bound` is.
        fifo_moves: What FIFO moves off drained nodes.
        fifo_evictions: What FIFO evicts from them.
        failed: The work that ran on what has failed. It is among `requests`, and not in `cluster`.
        reserve: Whether refused requests were to be carried.
        reservations: The requests that are carried to the next batch, oldest first, each with its room.
        found_by: The step of the search that gave this plan; None if your model has no solution.
        bounded_by: The step that gave `bound`, or the steps if priorities had several; None with no bound.
        heights_cut_short: Whether time ran out in the order of requests, so that heights may be too low.
        interrupted: Whether Ctrl-C ended the search early.
        notes: What was assumed, what was cut short, and why a search ended with a gap.
        warnings: What was corrected, left out, or failed in the solver.
    """

    _view = "allocation:PlanView"

    method: Method
    policy: Policy
    status: Status
    bound: float | None
    summary: Summary
    fifo: Summary
    seconds: float = field(compare=False)
    requests: tuple[Decision, ...]
    fifo_placements: tuple[tuple[Placement, ...], ...]
    classes: tuple[ClassTotal, ...]
    cluster: Cluster
    moves: tuple[Move, ...] = field(default=(), kw_only=True)
    evictions: tuple[Work, ...] = field(default=(), kw_only=True)
    moves_bound: int | None = field(default=None, kw_only=True)
    fifo_moves: tuple[Move, ...] = field(default=(), kw_only=True)
    fifo_evictions: tuple[Work, ...] = field(default=(), kw_only=True)
    failed: tuple[Work, ...] = field(default=(), kw_only=True)
    reserve: bool = field(default=False, kw_only=True)
    reservations: tuple[Reservation, ...] = field(default=(), kw_only=True)
    found_by: str | None = field(default=None, kw_only=True)
    bounded_by: str | None = field(default=None, kw_only=True)
    heights_cut_short: bool = field(default=False, kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def served(self) -> int:
        """The number of requests served."""
        return self.summary.served

    @property
    def refused(self) -> int:
        """The number of requests refused."""
        return self.summary.refused

    @property
    def objective_value(self) -> float:
        """The policy's first goal, summed over the priorities."""
        return self.summary.objective_value

    @property
    def gap(self) -> float | None:
        """How far below the bound the plan may be, as a fraction of the bound."""
        if self.bound is None:
            return None
        return (self.bound - self.objective_value) / self.bound if self.bound else 0.0

    @cached_property
    def state(self) -> Cluster:
        """The cluster after the moves and evictions, with the served requests running on it."""
        moved, evicted = {move.name: move.placements for move in self.moves}, {w.name for w in self.evictions}
        kept = (
            replace(work, placements=moved[work.name]) if work.name in moved else work
            for work in self.cluster.running
            if work.name not in evicted
        )
        started = (
            Work(each.name, each.placements, request=each.request) for each in self.requests if each.served
        )
        versions = dict(self.cluster._versions)
        return replace(
            self.cluster,
            running=(*kept, *started),
            reservations=self.reservations,
            _versions=versions,
            _released=frozenset(),
            _released_work=(),
        )

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths.

        Args:
            folder: Where to write. It is made if need be.

        Raises:
            InputError: The folder's state has changed since this plan's cluster was read from it, or holds
                work or reservations that would be lost. Nothing is saved, and the plan must not be acted on.
        """
        return view_of(self).save(Path(folder))


@dataclass(frozen=True)
class RankedClass:
    """Requests that every state serves alike.

    Attributes:
        labels: What they ask for.
        height: Their height in Birkhoff's lattice.
        covers: The places in `Ranking.classes` of the classes directly below.
        requests: The names of the batch's requests in this class.
    """

    labels: tuple[str, ...]
    height: int
    covers: tuple[int, ...]
    requests: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Ranking(Result):
    """The order of requests on a cluster.

    Attributes:
        classes: The classes, lowest first.
        never_fit: The requests that even the empty cluster cannot serve, each with its reason.
        exact: False if a limit was passed, so that pairs may be missing. Every pair shown holds.
        down_sets: The size of Birkhoff's lattice, where it is small enough to count.
        notes: What was assumed.
        warnings: What was corrected, left out, or failed in the solver.
    """

    _view = "allocation:RankingView"

    classes: tuple[RankedClass, ...]
    never_fit: tuple[Decision, ...]
    exact: bool
    down_sets: int | None
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class StudyRow:
    """One method on one generator and size. FRD is the failure-rate decrease on FIFO, as a fraction.

    Attributes:
        generator: How the batches were drawn.
        devices: The size of the cluster.
        method: The method.
        batch_failure_rate: The fraction of batches in which it refuses a request.
        request_failure_rate: The fraction of requests that it refuses.
        batch_frd: The FRD by batch; None for FIFO, or if FIFO never fails.
        request_frd: The FRD by request, likewise.
        paper_frd: The FRD that Yu et al. report, if they report one.
        milliseconds: CPU time a batch. The heights of GROUP and ARRAY are worked out once, and do not count.
    """

    generator: Generator
    devices: int
    method: Method
    batch_failure_rate: float
    request_failure_rate: float
    batch_frd: float | None
    request_frd: float | None
    paper_frd: float | None
    milliseconds: float


@dataclass(frozen=True)
class LoadPoint:
    """How often a method fails at one load.

    Attributes:
        devices: The size of the cluster.
        load: What the requests ask for, over the cluster's capacity.
        method: The method.
        request_failure_rate: The fraction of requests that it refuses.
    """

    devices: int
    load: float
    method: Method
    request_failure_rate: float


@dataclass(frozen=True, repr=False)
class Study(Result):
    """Failure rates of the three methods on random batches.

    Attributes:
        batches: How many batches there were for each generator and size.
        seed: The seed that they were drawn from.
        rows: The figures of each method on each generator and size.
        loads: The failure rates as the load grows.
        seconds: The wall-clock time taken.
        interrupted: Whether Ctrl-C ended it early.
        notes: The solves that crashed, and ended well when they were tried again.
        warnings: Each row or point that is left out because a solve crashed twice, with the reason.
        complete: Whether it has all its rows and points.
    """

    _view = "allocation:StudyView"

    batches: int
    seed: int
    rows: tuple[StudyRow, ...]
    loads: tuple[LoadPoint, ...]
    seconds: float
    interrupted: bool = field(default=False, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    complete: bool = field(default=True, kw_only=True)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths.

        Args:
            folder: Where to write. It is made if need be.
        """
        return view_of(self).save(Path(folder))

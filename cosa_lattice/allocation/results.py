"""What allocation returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.status import Status

Method = Literal["milp", "ranked", "fifo"]
Policy = Literal["count", "height", "devices"]
Cause = Literal["never_fits", "too_little_free", "scattered", "displaced"]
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


@dataclass(frozen=True)
class Summary:
    """One method's figures. Capacity is in devices; a share or slice counts as its fraction."""

    served: int
    refused: int
    objective_value: float
    capacity: float
    """Every device of the cluster."""
    capacity_used: float
    """What this batch was given."""
    capacity_free: float
    """What is free afterwards."""
    capacity_stranded: float
    """The part of what is free afterwards that no term of this batch could use."""


@dataclass(frozen=True)
class ClassTotal:
    """The requests that ask for the same thing at the same priority. `reason` is that of the refused ones."""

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

    `objective_value` is the policy's first goal, summed over priorities. No best plan passes `bound`.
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
    """What FIFO gives each request, in input order."""
    classes: tuple[ClassTotal, ...]
    cluster: Cluster
    """The cluster before the batch."""
    found_by: str | None = field(default=None, kw_only=True)
    """The step of the search that gave this plan; None if a user's model has no solution."""
    bounded_by: str | None = field(default=None, kw_only=True)
    """The step that gave `bound`, or the steps if priorities had several; None with no bound."""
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
        """The cluster with the served requests running on it."""
        started = (
            Work(each.name, each.placements, request=each.request) for each in self.requests if each.served
        )
        return Cluster(self.cluster.nodes, (*self.cluster.running, *started))

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths.

        Args:
            folder: Where to write. It is made if need be.
        """
        return view_of(self).save(Path(folder))


@dataclass(frozen=True)
class RankedClass:
    """Requests that every state serves alike. `covers` indexes the classes directly below."""

    labels: tuple[str, ...]
    height: int
    covers: tuple[int, ...]
    requests: tuple[str, ...]
    """The names of the batch's requests in this class."""


@dataclass(frozen=True, repr=False)
class Ranking(Result):
    """The order of requests on a cluster, lowest class first."""

    _view = "allocation:RankingView"

    classes: tuple[RankedClass, ...]
    never_fit: tuple[Decision, ...]
    exact: bool
    """False if a limit was passed, so that pairs may be missing. Every pair shown holds."""
    down_sets: int | None
    """The size of Birkhoff's lattice, where it is small enough to count."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class StudyRow:
    """One method on one generator and size. Rates are fractions; FRD is the failure-rate decrease on FIFO."""

    generator: Generator
    devices: int
    method: Method
    batch_failure_rate: float
    request_failure_rate: float
    batch_frd: float | None
    request_frd: float | None
    paper_frd: float | None
    milliseconds: float
    """CPU time a batch."""


@dataclass(frozen=True)
class LoadPoint:
    """The fraction of requests that a method refuses when they ask for `load` times the capacity."""

    devices: int
    load: float
    method: Method
    request_failure_rate: float


@dataclass(frozen=True, repr=False)
class Study(Result):
    """Failure rates of the three methods on random batches."""

    _view = "allocation:StudyView"

    batches: int
    """For each generator and size."""
    seed: int
    rows: tuple[StudyRow, ...]
    loads: tuple[LoadPoint, ...]
    seconds: float
    interrupted: bool = field(default=False, kw_only=True)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes, and returns the paths.

        Args:
            folder: Where to write. It is made if need be.
        """
        return view_of(self).save(Path(folder))

"""What the choice of a design returns."""

from __future__ import annotations

from collections.abc import Mapping as Table
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.scheduling.cost.network_bound import NetworkBound
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.results import PJ_PER_JOULE, Schedule
from cosa_lattice.status import Status
from cosa_lattice.sweeps.grid import Grid

DesignObjective = Literal["edp", "energy", "latency", "area"]
LimitName = Literal["max_area", "max_cycles", "max_watts"]
_SLACK = 1 + 1e-8


@dataclass(frozen=True)
class NetworkTotals:
    """What one run of one network takes on a design.

    Attributes:
        name: The network's name.
        weight: How many of its runs the design's totals count.
        cycles: The cycles of one run.
        energy_pj: Its energy.
        schedule: Its mappings. Only a design that is the answer has them, and not with fusion.
    """

    name: str
    weight: float
    cycles: int
    energy_pj: float
    schedule: Schedule | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class DesignPoint:
    """One design of a grid, with the best schedule that is known for it.

    Attributes:
        values: The value of each varied key, as it was typed.
        accelerator: The design, to schedule on.
        cycles: The total over the networks, by their weights.
        energy_pj: Likewise.
        value: The EDP, energy or cycles that its schedule minimises. Under the objective `area` it is EDP.
        bound: On the front, a `value` that no design of this area or less beats within the limits.
        limits: The fraction of its cycles that each limit sets, such as `compute`, the largest first.
        networks: Each network's own figures.
    """

    values: Table[str, str]
    accelerator: Accelerator = field(repr=False)
    cycles: int
    energy_pj: float
    value: float
    bound: float | None = None
    limits: Table[str, float] = field(default_factory=dict)
    networks: tuple[NetworkTotals, ...] = ()

    @property
    def area_mm2(self) -> float | None:
        """Its area, if any part has one."""
        return self.accelerator.area_mm2

    @property
    def edp(self) -> float:
        """The product of the two totals, in pJ x cycles."""
        return self.energy_pj * self.cycles

    @property
    def gap(self) -> float | None:
        """On the front, how far `value` may be from the best of this area or less, as a fraction of it."""
        return NetworkBound("feasible", self.value, self.bound).gap

    @property
    def latency_seconds(self) -> float | None:
        """The time that its cycles take, if it has a clock."""
        hz = self.accelerator.clock_hz
        return sum(each.weight * each.cycles for each in self.networks) / hz if hz else None

    @property
    def power_watts(self) -> float | None:
        """Its mean power, if it has a clock."""
        seconds = self.latency_seconds
        return self.energy_pj / PJ_PER_JOULE / seconds if seconds else None

    @property
    def limited_by(self) -> str | None:
        """What sets most of its cycles."""
        return next(iter(self.limits), None)


@dataclass(frozen=True)
class DesignStep:
    """What the next larger value of one key, or of keys that are tied, would buy the best design.

    Attributes:
        keys: Their names.
        values: Their next values. There are none if the design has the largest of the grid.
        point: The design with those values, unless it has no schedule.
        exceeds: The limits that it breaks.
        unsolved: Whether it has no `point` only because the search ended first.
    """

    keys: tuple[str, ...]
    values: tuple[str, ...] = ()
    point: DesignPoint | None = None
    exceeds: tuple[LimitName, ...] = ()
    unsolved: bool = False


@dataclass(frozen=True, repr=False)
class Design(Result):
    """The best design of a grid, and a bound on all of them.

    Attributes:
        grid: The accelerator that was varied, and its varied keys.
        objective: What is minimised: `edp`, `energy`, `latency` or `area`; `custom` for one set on a model.
        status: `optimal` within the gap, `feasible`, `infeasible` if no design meets the limits, or
            `time_limit` if none that does was found.
        design: The best design.
        objective_value: Its value under the objective.
        bound: A value that no design of the grid beats within the limits.
        limits: The limits that were given, by the names of their arguments.
        per: `token` or `inference`, if values are for one of those and not for a run.
        target_gap: The gap that was asked for.
        fused: Whether each network has a fused plan.
        within_area: How many designs are within `max_area`.
        front: The designs that no known one beats in both area and `value`, smallest first.
        front_bounds: Pairs of an area and a bound on `value`, smallest first. Within the limits, no design
            that is smaller than the next pair's area beats the bound, and none is smaller than the first.
        steps: What the next value of each key would buy.
        unmet: Where no design meets the limits, the one that rules them out.
        reason: Why there is no design.
        nearest: The design that comes nearest to meeting that limit.
        solved: The solves that this call made. A solve is one layer shape, or with fusion one network, on one
            design or on the optimistic accelerator of several.
        reused: The solves that it took from the folder.
        sweep_solves: The solves that a sweep of the designs within `max_area` would make.
        solve_seconds: The wall-clock time of this call's solves, summed over the workers.
        interrupted: Whether Ctrl-C cut the search short.
        notes: The defaults that were assumed, and why a search ended early.
        warnings: What was corrected or is not modelled, and any error of the solver.
        uncounted: The nodes of an ONNX model that may compute, and are missing from all totals.
    """

    _view = "design:DesignView"

    grid: Grid
    objective: DesignObjective | Literal["custom"]
    status: Status
    design: DesignPoint | None = None
    objective_value: float | None = None
    bound: float | None = None
    limits: Table[LimitName, float] = field(default_factory=dict, kw_only=True)
    per: str | None = field(default=None, kw_only=True)
    target_gap: float = field(default=0.0, kw_only=True)
    fused: bool = field(default=False, kw_only=True)
    within_area: int = field(default=0, kw_only=True)
    front: tuple[DesignPoint, ...] = field(default=(), kw_only=True)
    front_bounds: tuple[tuple[float, float], ...] = field(default=(), kw_only=True)
    steps: tuple[DesignStep, ...] = field(default=(), kw_only=True)
    unmet: LimitName | None = field(default=None, kw_only=True)
    reason: str | None = field(default=None, kw_only=True)
    nearest: DesignPoint | None = field(default=None, kw_only=True)
    solved: int = field(default=0, kw_only=True)
    reused: int = field(default=0, kw_only=True)
    sweep_solves: int = field(default=0, kw_only=True)
    solve_seconds: float = field(default=0.0, compare=False, kw_only=True)
    interrupted: bool = field(default=False, kw_only=True)
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    uncounted: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def designs(self) -> int:
        """The number of designs in the grid."""
        return self.grid.size

    @property
    def gap(self) -> float | None:
        """How far the value may be from the optimum, as a fraction of the value."""
        if self.objective == "custom" and self.objective_value is not None and self.bound is not None:
            # It may be maximised, or below 0.
            excess = abs(self.objective_value - self.bound)
            return excess and excess / max(abs(self.objective_value), abs(self.bound))
        return NetworkBound(self.status, self.objective_value, self.bound).gap

    @property
    def front_proved(self) -> bool:
        """Whether at every area, the front is within the gap that was asked for."""
        known = [(point.area_mm2 or 0.0, point.value * (1 - self.target_gap)) for point in self.front]
        return bool(self.front_bounds) and all(
            any(own <= area * _SLACK and value <= bound * _SLACK for own, value in known)
            for area, bound in self.front_bounds
        )

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes what `--out` writes beside the solves, and returns the paths."""
        return view_of(self).save(Path(folder))

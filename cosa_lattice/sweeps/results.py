"""What a sweep returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.status import Status
from cosa_lattice.sweeps.grid import Grid


@dataclass(frozen=True, slots=True)
class Point:
    """One design of a sweep, and what the network costs on it. Several networks count by their weights.

    Attributes:
        values: The value of each varied key, as it was typed. `Sweep.varied` has their names.
        status: The worst of any layer: `infeasible`, then `time_limit`, `feasible` and `optimal`.
        cycles: The total over the network. `None` if some layer has no mapping.
        energy_pj: The total over the network. `None` if some layer has no mapping.
        gap: The worst gap of any layer or fused network, as a fraction. `None` if one has no bound.
        pareto: Whether no other design at the same sizes is as good in both cycles and energy, and better
            in one.
        reason: Where a layer has no mapping: its name, and why.
        area_mm2: The design's area, if any part has one.
        power_watts: The mean power. Like each rate, it is `None` without a clock, or if the totals are not
            complete.
        limited_by: What limits the layers that take the most cycles together.
        tokens_per_second: The tokens that language models take in a second, over the whole batch.
        inferences_per_second: The inferences a second, over the whole batch.
    """

    values: tuple[str, ...]
    status: Status
    cycles: int | None = None
    energy_pj: float | None = None
    gap: float | None = None
    pareto: bool = False
    reason: str | None = None
    area_mm2: float | None = field(default=None, kw_only=True)
    power_watts: float | None = field(default=None, kw_only=True)
    limited_by: str | None = field(default=None, kw_only=True)
    tokens_per_second: float | None = field(default=None, kw_only=True)
    inferences_per_second: float | None = field(default=None, kw_only=True)

    @property
    def edp(self) -> float | None:
        """The product of the two totals, in pJ x cycles."""
        return None if self.cycles is None or self.energy_pj is None else self.energy_pj * self.cycles


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """The cost of a network, or of several, on each of many designs.

    Attributes:
        grid: The accelerator that was varied, in `base`, and its varied keys, in `variations`.
        objective: What each layer's mapping minimises, or each fused network's plan.
        points: One for each design, in a fixed order: the last varied key changes fastest.
        solved: The solves that this call finished. A solve is one layer shape, or one fused network, on one
            design.
        reused: The solves that it took from the folder, or from the same design at other sizes.
        solve_seconds: The wall-clock time of this call's solves, summed over the workers.
        interrupted: Whether Ctrl-C cut the sweep short.
        notes: The defaults that were assumed.
        warnings: What was corrected or is not modelled, and any error of the solver.
        uncounted: The nodes of an ONNX model that may compute, and are missing from every point's totals.
        networks: The name and the weight of each network. Layers among the plain inputs are called `inputs`.
        fused: Whether each network has a fused plan.
    """

    _view = "sweep:SweepView"

    grid: Grid
    objective: Objective
    points: tuple[Point, ...]
    solved: int
    reused: int
    solve_seconds: float = field(compare=False)
    interrupted: bool = False
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    warnings: tuple[str, ...] = field(default=(), kw_only=True)
    uncounted: tuple[str, ...] = field(default=(), kw_only=True)
    networks: tuple[tuple[str, float], ...] = field(default=(), kw_only=True)
    fused: bool = field(default=False, kw_only=True)

    @property
    def varied(self) -> tuple[str, ...]:
        """The names of each point's `values`."""
        return self.grid.names

    @property
    def front(self) -> tuple[Point, ...]:
        """The designs that no other at the same sizes beats in both cycles and energy, fastest first."""
        return tuple(
            sorted((point for point in self.points if point.pareto), key=lambda point: point.cycles or 0)
        )

    @property
    def complete(self) -> bool:
        """Whether every layer has a mapping on every design, and no node is uncounted."""
        return all(point.cycles is not None for point in self.points) and not self.uncounted

    def design(self, point: Point) -> Accelerator:
        """The accelerator of one point, to schedule on or to sweep further."""
        return self.grid.design(point.values)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes points.csv, and returns its path."""
        return view_of(self).save(Path(folder))

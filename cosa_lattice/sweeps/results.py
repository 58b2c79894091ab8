"""What a sweep returns."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cosa_lattice.result import PathLike, Result, view_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.status import Status
from cosa_lattice.sweeps.grid import Grid


@dataclass(frozen=True, slots=True)
class Point:
    """One design's totals and its layers' worst gap, or in `reason` why some layer has no mapping."""

    values: tuple[str, ...]
    status: Status
    cycles: int | None = None
    energy_pj: float | None = None
    gap: float | None = None
    pareto: bool = False
    reason: str | None = None

    @property
    def edp(self) -> float | None:
        return None if self.cycles is None or self.energy_pj is None else self.energy_pj * self.cycles


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    """A point for each design, in a fixed order: the last varied key changes fastest.

    `solved` and `reused` count solves: one is one shape on one design.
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

    @property
    def varied(self) -> tuple[str, ...]:
        """The names of each point's `values`."""
        return self.grid.names

    @property
    def front(self) -> tuple[Point, ...]:
        """The designs that no other beats in both cycles and energy, fastest first."""
        return tuple(
            sorted((point for point in self.points if point.pareto), key=lambda point: point.cycles or 0)
        )

    @property
    def complete(self) -> bool:
        return all(point.cycles is not None for point in self.points)

    def design(self, point: Point) -> Accelerator:
        """The accelerator of one point, to schedule on or to sweep further."""
        return self.grid.design(point.values)

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes points.csv, and returns its path."""
        return view_of(self).save(Path(folder))


def with_front(points: Sequence[Point]) -> tuple[Point, ...]:
    front = _undominated(
        (point.cycles, point.energy_pj)
        for point in points
        if point.cycles is not None and point.energy_pj is not None
    )
    return tuple(
        replace(point, pareto=True) if (point.cycles, point.energy_pj) in front else point for point in points
    )


def _undominated(costs: Iterable[tuple[int, float]]) -> set[tuple[int, float]]:
    front, least = set(), math.inf
    for cycles, energy in sorted(costs):
        if energy < least:
            front.add((cycles, energy))
            least = energy
    return front

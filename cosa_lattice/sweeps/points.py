"""Turns solves into points: each design's totals, and whether it is on the Pareto front."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.scheduling.cost.limits import main_limit
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.results import PJ_PER_JOULE
from cosa_lattice.status import Status
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.problems import Problems
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.results import Point

_WORST_FIRST: tuple[Status, ...] = ("infeasible", "time_limit", "feasible", "optimal")


def point_of(
    values: tuple[str, ...],
    accelerator: Accelerator,
    records: Mapping[int, SolveRecord],
    problems: Problems,
    hz: float | None,
) -> Point:
    """A design's totals, from the record of each problem by its index. With a clock of `hz` it has rates."""
    # In the order of the layers, so that the order in which solves ended changes nothing.
    solves = [(problems.each[index], solve) for index, solve in sorted(records.items())]
    problem, worst = min(solves, key=lambda pair: _WORST_FIRST.index(pair[1].status))
    point = Point(values, worst.status, area_mm2=accelerator.area_mm2)
    if worst.cycles is None:
        return replace(point, reason=sys.intern(f"{problem.label}{worst.reason}"))
    gaps = [solve.gap for _, solve in solves if solve.gap is not None]
    parts = [*((problem.runs, solve) for problem, solve in solves), *problems.unsolved(accelerator)]
    limit = main_limit(
        (limit, float(runs * cycles)) for runs, part in parts for limit, cycles in part.limits.items()
    )
    cycles = sum(runs * (part.cycles or 0) for runs, part in parts)
    point = replace(
        point,
        cycles=math.ceil(cycles),
        energy_pj=sum(float(runs) * (part.energy_pj or 0.0) for runs, part in parts),
        gap=max(gaps) if len(gaps) == len(solves) else None,
        limited_by=limit and sys.intern(limit),
    )
    return _with_rates(point, float(cycles) / hz, problems) if hz and cycles else point


def _with_rates(point: Point, seconds: float, problems: Problems) -> Point:
    networks = problems.networks

    def per_second(amounts: Sequence[int | None]) -> float | None:
        total = sum(network.weight * (amount or 0) for network, amount in zip(networks, amounts, strict=True))
        return None if None in amounts else total / seconds

    return replace(
        point,
        power_watts=(point.energy_pj or 0.0) / PJ_PER_JOULE / seconds,
        tokens_per_second=per_second([network.tokens for network in networks]),
        inferences_per_second=per_second([network.inferences for network in networks]),
    )


def with_front(points: Sequence[Point], grid: Grid) -> tuple[Point, ...]:
    """The points, with `pareto` set on those that no other at their sizes beats in both cycles and energy."""
    fronts = {
        sizes: _undominated(
            (point.cycles, point.energy_pj)
            for point in rivals
            if point.cycles is not None and point.energy_pj is not None
        )
        for sizes, rivals in by_sizes(points, grid).items()
    }
    return tuple(
        replace(point, pareto=True)
        if (point.cycles, point.energy_pj) in fronts[grid.sizes(point.values)]
        else point
        for point in points
    )


def by_sizes(points: Iterable[Point], grid: Grid) -> dict[tuple[int, ...], list[Point]]:
    """The points that do the same work, by the values of the varied sizes."""
    groups: dict[tuple[int, ...], list[Point]] = {}
    for point in points:
        groups.setdefault(grid.sizes(point.values), []).append(point)
    return groups


def _undominated(costs: Iterable[tuple[int, float]]) -> set[tuple[int, float]]:
    front, least = set(), math.inf
    for cycles, energy in sorted(costs):
        if energy < least:
            front.add((cycles, energy))
            least = energy
    return front

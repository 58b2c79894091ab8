"""Turns solves into points: each design's totals, and whether it is on the Pareto front."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.status import Status
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.results import Point

_WORST_FIRST: tuple[Status, ...] = ("infeasible", "time_limit", "feasible", "optimal")


def point_of(values: tuple[str, ...], records: Mapping[int, SolveRecord], shapes: Sequence[Shape]) -> Point:
    """A design's totals, from the record of each shape by its index."""
    # In the order of the layers, so that the order in which solves ended changes nothing.
    solves = [(shapes[index].workload, solve) for index, solve in sorted(records.items())]
    layer, worst = min(solves, key=lambda pair: _WORST_FIRST.index(pair[1].status))
    if worst.cycles is None:
        return Point(values, worst.status, reason=sys.intern(f"{layer.name}: {worst.reason}"))
    gaps = [solve.gap for _, solve in solves if solve.gap is not None]
    return Point(
        values,
        worst.status,
        cycles=sum(layer.count * (solve.cycles or 0) for layer, solve in solves),
        energy_pj=sum(layer.count * (solve.energy_pj or 0.0) for layer, solve in solves),
        gap=max(gaps) if len(gaps) == len(solves) else None,
    )


def with_front(points: Sequence[Point]) -> tuple[Point, ...]:
    """The points, with `pareto` set on those that no other beats in both cycles and energy."""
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

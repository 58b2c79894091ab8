"""The least product of energy and cycles, over a region of their plane that lies above some lines.

A network's energy E and cycles C are sums over its layers, and so is E + w * C for any weight w. Bounds on
those sums are therefore easy to come by, and each is a line that no schedule is below.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from cosa_lattice.scheduling.cost.roofline import Figures

# Bisection over the logarithm of the weight, far past any ratio of energy to cycles, down to rounding.
_LOG_WEIGHTS = (-250.0, 250.0)
_HALVINGS = 60


class Line(NamedTuple):
    """The bound `energy_pj + weight * cycles >= least`. The weight is in pJ a cycle, and is 0 or more."""

    weight: float
    least: float


def least_product(lines: Iterable[Line], floor: Figures) -> Figures:
    """The point of least EDP among those that are above every line, and not below `floor` in either figure.

    Along a line the product is concave, so it is least at a corner of the region.
    """
    return min(corners(lines, floor), key=lambda corner: corner.edp)


def corners(lines: Iterable[Line], floor: Figures) -> list[Figures]:
    """The corners of the region that is above every line and above `floor`, fastest first."""
    edges: list[Line] = []
    for line in sorted({*lines, Line(0.0, floor.energy_pj)}, reverse=True):
        if edges and edges[-1].weight == line.weight:
            continue
        while edges and _crossing(edges[-1], line) <= _start(edges, floor):
            edges.pop()
        edges.append(line)
    starts = [floor.cycles, *(_crossing(steep, flat) for steep, flat in pairwise(edges))]
    # Of the two edges at a corner, the flatter loses fewer digits in the subtraction.
    return [
        Figures(max(floor.energy_pj, edge.least - edge.weight * cycles), cycles)
        for edge, cycles in zip(edges, starts, strict=True)
    ]


def _start(edges: list[Line], floor: Figures) -> float:
    """The cycles at which the last edge begins."""
    return _crossing(edges[-2], edges[-1]) if len(edges) > 1 else floor.cycles


def _crossing(steep: Line, flat: Line) -> float:
    """The cycles beyond which the flatter line is the higher."""
    return (steep.least - flat.least) / (steep.weight - flat.weight)


def least_weighted(weight: float, floor: Figures, edp: float) -> Figures:
    """The point of least `energy_pj + weight * cycles` that is not below `floor`, nor below this EDP.

    The weight and the floor's cycles are above 0.
    """
    if edp <= floor.edp:
        return floor
    cycles = max(floor.cycles, math.sqrt(edp / weight))
    if floor.energy_pj * cycles > edp:
        cycles = edp / floor.energy_pj
    return Figures(edp / cycles, cycles)


def least_total(parts: Sequence[tuple[Figures, float]]) -> Figures:
    """The total of least EDP, of parts that each have a floor, with cycles above 0, and a least EDP.

    This is `least_product` under the lines of all weights w at once. With L(w) the sum of the parts' least
    E + w * C, it is the least L(w)**2 / 4w. That is convex in log w, and least where total E = w * total C.
    """
    low, high = _LOG_WEIGHTS
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weight = math.exp(middle)
        points = [least_weighted(weight, floor, edp) for floor, edp in parts]
        total = Figures(sum(each.energy_pj for each in points), sum(each.cycles for each in points))
        low, high = (middle, high) if weight * total.cycles < total.energy_pj else (low, middle)
    return total

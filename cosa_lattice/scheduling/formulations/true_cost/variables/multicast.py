"""How many different tiles a fan-out holds: the copies that hold the same one are served by one read."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import pulp

from cosa_lattice.milp.formulation import Binary
from cosa_lattice.scheduling.cost.offsets import distinct_offsets
from cosa_lattice.scheduling.data.workload import Axis, Tensor
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.common.windows import ITERATIONS_TO_PASS_OVER


class Coincidence(NamedTuple):
    """A case in which spatial loops on one window axis reach the same tile twice, and its binary.

    `loops` has, for each dimension of the axis, its extent beneath the level and how far it is unrolled.
    The case divides the number of different tiles by `saving`.
    """

    loops: dict[str, tuple[int, int]]
    saving: float
    on: pulp.LpVariable


@dataclass(frozen=True, eq=False)
class DistinctTiles:
    """The different tiles of a tensor beneath one level, and for each window axis the cases that coincide."""

    tensor: Tensor
    level: int
    log_count: pulp.LpAffineExpression
    coincidences: list[list[Coincidence]]

    def coinciding(self, dimension: str) -> list[Binary]:
        """The binaries of the cases that involve a dimension."""
        return [case.on for cases in self.coincidences for case in cases if dimension in case.loops]


def distinct_tiles(tiling: Tiling, tensor: Tensor, level: int) -> DistinctTiles:
    """The spatial loops that index the tensor, less the exact saving of each case in which tiles coincide."""
    parts, coincidences = [], []
    for axis in tiling.space.axes(tensor):
        parts += [tiling.log_loop(name, level, "spatial") for name, _ in axis]
        unrollable = tuple(term for term in axis if tiling.largest[term[0], (level, "spatial")] > 1)
        if len(unrollable) > 1 and (cases := list(_coincidences(tiling, tensor, unrollable, level))):
            parts.append(pulp.lpSum([-math.log(case.saving) * case.on for case in cases]))
            coincidences.append(cases)
    return DistinctTiles(tensor, level, pulp.lpSum(parts), coincidences)


def _coincidences(tiling: Tiling, tensor: Tensor, axis: Axis, level: int) -> Iterator[Coincidence]:
    space = tiling.space
    choices: dict[str, list[tuple[int, int]]] = {}
    for name, _ in axis:
        sizes = space.extents(name)
        inside = space.largest_extent(name, level + 1) if level + 1 < space.depth else 1
        unrolled = tiling.largest[name, (level, "spatial")]
        widths, choices[name] = [s for s in sizes if s <= unrolled], []
        for extent in (e for e in sizes if e <= inside):
            tiling.iterations.take(0)
            choices[name] += [(extent, s) for s in widths if space.divides(extent * s, name)]
    tiling.iterations.take(ITERATIONS_TO_PASS_OVER * math.prod(map(len, choices.values())))
    for case in product(*choices.values()):
        loops = tuple((stride * extent, size) for (_, stride), (extent, size) in zip(axis, case, strict=True))
        instances = math.prod(size for _, size in case)
        tiling.iterations.take(0)
        if instances <= space.fanout(level) and (distinct := distinct_offsets(loops)) < instances:
            tiling.iterations.take()
            on = tiling.named.binary("coincide", tiling.levels[level], tensor.name)
            yield Coincidence(dict(zip(choices, case, strict=True)), instances / distinct, on)

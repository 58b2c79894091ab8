"""What a sliding window saves: successive tiles overlap, and only their new words are delivered."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log

import pulp

from cosa_lattice.milp.formulation import Binary
from cosa_lattice.scheduling.data.workload import Axis, axis_width
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.common.windows import Slide, Tile


@dataclass(frozen=True, eq=False)
class SlidingLoop:
    """The cases in which a tile slides along one dimension, and the levels above whose loop may slide it.

    `sources` has a binary for each of those levels, and `log_lengths` the size of its loop while that is 1.
    """

    level: int
    dimension: str
    slides: list[tuple[Slide, Binary]]
    sources: dict[int, pulp.LpVariable]
    log_lengths: dict[int, pulp.LpVariable]


class Overlap:
    """The logarithm of what overlap saves on one tile, and the loops that it takes.

    A tile that is too large to keep has no cases for overlap. It would save at most `log_unlisted`.
    """

    def __init__(self, tiling: Tiling, tile: Tile, orders: Sequence[LevelOrder]) -> None:
        limit = tiling.space.tile_limit(tile.tensor, tile.level) or math.inf
        cases = [(window.axis, case) for window in tile.windows for case in window.cases]
        slides = [(case.slide, case.on) for _, case in cases if case.slide]
        self.log_saving = pulp.lpSum([log(slide.saving) * on for slide, on in slides])
        self.log_unlisted = pulp.lpSum(
            [
                log(_most_saving(axis, case.extents)) * case.on
                for axis, case in cases
                if axis_width(axis, case.extents) > limit
            ]
        )
        self.loops: list[SlidingLoop] = []
        for name in (name for window in tile.windows for name, _ in window.axis):
            if own := [(slide, on) for slide, on in slides if slide.dimension == name]:
                able = {
                    order.index: (tiling.levels[tile.level], name, order.level)
                    for order in orders
                    if order.starts_with(name)
                }
                sources = {i: tiling.named.binary("slide_from", *index) for i, index in able.items()}
                lengths = {i: tiling.named.continuous("slide_length", *index) for i, index in able.items()}
                self.loops.append(SlidingLoop(tile.level, name, own, sources, lengths))


def slides(
    tiling: Tiling, orders: Sequence[LevelOrder], axis: Axis, extents: dict[str, int]
) -> Iterator[Slide]:
    """Each first loop, at one of the levels in `orders`, under which tiles of these extents overlap."""
    width = axis_width(axis, extents)
    for name, coefficient in axis:
        sizes, extent = tiling.space.extents(name), extents[name]
        able = [order.index for order in orders if order.starts_with(name)]
        longest = max((tiling.largest[name, (index, "temporal")] for index in able), default=1)
        widest = math.prod(tiling.largest[name, (order.index, "spatial")] for order in orders)
        for stride in sizes:
            step = coefficient * extent * stride
            if step >= width or stride > widest:
                break
            tiling.iterations.take(0)
            for size in sizes[1:]:
                if size <= longest and tiling.space.divides(extent * stride * size, name):
                    yield Slide(name, size, stride, size * width / (width + (size - 1) * step))


def _most_saving(axis: Axis, extents: dict[str, int]) -> float:
    """No slide saves more than the width over the shortest step."""
    return max(1.0, axis_width(axis, extents) / min(stride * extents[name] for name, stride in axis))

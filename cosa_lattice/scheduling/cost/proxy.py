"""CoSA's proxy for the cost of a mapping, worked out from the mapping alone."""

from __future__ import annotations

import math
from itertools import dropwhile
from typing import NamedTuple

from cosa_lattice.scheduling.data.mapping import Loop, Mapping
from cosa_lattice.scheduling.data.options import Weights
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace


class Proxy(NamedTuple):
    """CoSA's Util, Comp and Traf, in logarithms to the base 2."""

    util: float
    comp: float
    traf: float

    def weighted(self, weights: Weights) -> float:
        """CoSA's objective."""
        for_util, for_comp, for_traf = weights
        return -for_util * self.util + for_comp * self.comp + for_traf * self.traf


def global_level(space: Mapspace) -> int:
    """CoSA's global buffer: the outermost level with a fan-out, or the outermost if none has one."""
    return next((index for index in range(space.depth) if space.fanout(index) > 1), 0)


def related_dimensions(space: Mapspace, tensor: Tensor) -> list[str]:
    """The dimensions that index a tensor. As in CoSA's paper, a filter's do not count for a window."""
    output = space.workload.output.dimensions
    names = []
    for axis in tensor.axes:
        names += [name for name, _ in axis if name in output] or [name for name, _ in axis]
    return [name for name in names if name in space.dimensions]


def proxy_of(space: Mapspace, mapping: Mapping) -> Proxy:
    """The three terms of a mapping."""
    top, levels = global_level(space), mapping.levels
    inside = [mapping.extents(index, tuple(space.sizes)) for index in range(top + 1, len(levels) + 1)]
    utilisation = traffic = 1
    for tensor in space.workload.tensors:
        related = related_dimensions(space, tensor)
        tiles = [math.prod(extents[name] for name in related) for extents in inside]
        held = zip(tiles, levels[top + 1 :], strict=False)
        utilisation *= math.prod(tile for tile, level in held if tensor.name in level.keeps)
        loops = _from_first_related(levels[top].temporal, related)
        loops += [loop for level in levels[:top] for loop in level.temporal]
        traffic *= tiles[0] * math.prod(levels[top].spatial.get(name, 1) for name in related)
        traffic *= math.prod(loop.size for loop in loops)
    return Proxy(math.log2(utilisation), math.log2(mapping.steps), math.log2(traffic))


def _from_first_related(loops: tuple[Loop, ...], related: list[str]) -> list[Loop]:
    return list(dropwhile(lambda loop: loop.dimension not in related, loops))

"""A square convolution costs the same with its two axes swapped, so only one of each such pair is searched."""

from __future__ import annotations

from itertools import combinations

from cosa_lattice.scheduling.formulation.builder import total
from cosa_lattice.scheduling.formulation.tiling import Tiling
from cosa_lattice.scheduling.space import Space


def mirror_images_are_left_out(tiling: Tiling) -> None:
    if swap := _mirror(tiling.space):
        name = max(swap, key=lambda each: max(tiling.space.sizes[each]))
        import os
        m = os.environ.get("SY", "sum")
        inner = range(1, tiling.space.depth)
        if m == "sum":
            own, other = (total(tiling.log_loops([each], range(index, tiling.space.depth)) for index in inner) for each in (name, swap[name]))
        else:
            own, other = (tiling.log_loops([each], range(tiling.space.depth), ["spatial"]) for each in (name, swap[name]))
        tiling.builder.at_least(own, other, "mirror", name, swap[name])


def _mirror(space: Space) -> dict[str, str]:
    """A swap of dimensions that changes neither the layer nor its constraints, if one is easy to see."""
    for tensor in space.workload.tensors:
        for first, second in combinations(space.axes(tensor), 2):
            if len(first) == len(second):
                pairs = [(one[0], other[0]) for one, other in zip(first, second, strict=True)]
                swap = dict(pairs) | {other: one for one, other in pairs}
                if _preserves(space, swap):
                    return swap
    return {}


def _preserves(space: Space, swap: dict[str, str]) -> bool:
    if not space.constrained_dimensions.isdisjoint(swap):
        return False
    for tensor in space.workload.tensors:
        axes = {frozenset(axis) for axis in space.axes(tensor)}
        if axes != {frozenset((swap.get(name, name), stride) for name, stride in axis) for axis in axes}:
            return False
    return all(space.sizes[one] == space.sizes[other] for one, other in swap.items())

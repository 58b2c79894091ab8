"""The words that a mapping reads and writes at each level, and the fewest that the outermost must."""

from __future__ import annotations

import math
from typing import NamedTuple

from cosa_lattice.scheduling.cost.model import LevelCost
from cosa_lattice.scheduling.cost.offsets import distinct_offsets
from cosa_lattice.scheduling.cost.roofline import words_touched
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany


class Traffic(NamedTuple):
    """The words that a level reads and writes, over all its tensors and instances.

    Attributes:
        reads: The words that it hands to the levels beneath.
        writes: Its fills from above, and its updates from beneath.
    """

    reads: int
    writes: int


def traffic_of(level: LevelCost) -> Traffic:
    """One level's traffic under a mapping."""
    tensors = level.tensors.values()
    return Traffic(
        level.instances * sum(tensor.reads for tensor in tensors),
        level.instances * sum(tensor.fills + tensor.updates for tensor in tensors),
    )


def least_outermost_words(space: Mapspace, mapping: Mapping) -> dict[Tensor, int]:
    """The words that the layer uses of each tensor that the outermost level keeps. Each must move once."""
    kept = mapping.levels[0].keeps
    return {tensor: _words_used(space, tensor) for tensor in space.workload.tensors if tensor.name in kept}


def _words_used(space: Mapspace, tensor: Tensor) -> int:
    """The words of a tensor that some MAC uses; a lower bound if they are too many to count."""
    sizes = space.workload.sizes
    try:
        return math.prod(
            distinct_offsets(tuple((stride, sizes[name]) for name, stride in axis))
            for axis in space.axes(tensor)
        )
    except TooMany:
        return words_touched(space, tensor)

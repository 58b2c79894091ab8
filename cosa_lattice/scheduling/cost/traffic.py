"""The words that a mapping reads and writes at each level, and the fewest that the outermost must."""

from __future__ import annotations

from typing import NamedTuple

from cosa_lattice.scheduling.cost.model import LevelCost
from cosa_lattice.scheduling.cost.roofline import words_touched
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace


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
    return {tensor: words_touched(space, tensor) for tensor in space.workload.tensors if tensor.name in kept}

"""A mapping: each level's loops, and the tensors that it keeps."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.constraints import LoopKind


class Loop(NamedTuple):
    dimension: str
    size: int


@dataclass(frozen=True)
class LevelMapping:
    """`temporal` runs from the innermost loop outward. The spatial loops sit inside it, on the mesh beneath.

    Loops of size 1 may be left out. `keeps` holds the layer's own tensor names.
    """

    level: str
    keeps: tuple[str, ...]
    temporal: tuple[Loop, ...] = ()
    spatial_x: tuple[Loop, ...] = ()
    spatial_y: tuple[Loop, ...] = ()

    def __post_init__(self) -> None:
        for loops in (self.temporal, self.spatial_x, self.spatial_y):
            if len({loop.dimension for loop in loops}) < len(loops) or any(loop.size < 1 for loop in loops):
                raise InputError(
                    f"the loops of {self.level} must name each dimension once, with a size of 1 or more"
                )

    @property
    def spatial(self) -> dict[str, int]:
        """How far each dimension is unrolled, over both axes."""
        unrolled: dict[str, int] = {}
        for dimension, size in self.spatial_x + self.spatial_y:
            if size > 1:
                unrolled[dimension] = unrolled.get(dimension, 1) * size
        return unrolled

    @property
    def spans_mesh(self) -> bool:
        """Whether some dimension is unrolled along both axes."""
        along_x = {loop.dimension for loop in self.spatial_x if loop.size > 1}
        return any(loop.size > 1 and loop.dimension in along_x for loop in self.spatial_y)


@dataclass(frozen=True)
class Mapping:
    """One entry for each level of the accelerator, outermost first."""

    levels: tuple[LevelMapping, ...]

    def factor(self, dimension: str, index: int, kind: LoopKind) -> int:
        """The size of the temporal or the spatial loop over a dimension at the level at `index`."""
        level = self.levels[index]
        return (dict(level.temporal) if kind == "temporal" else level.spatial).get(dimension, 1)

    def extents(self, index: int, dimensions: tuple[str, ...]) -> dict[str, int]:
        """How much of each dimension the loops at `index` and below cover."""
        extents = dict.fromkeys(dimensions, 1)
        for level in self.levels[index:]:
            for dimension, size in level.temporal + level.spatial_x + level.spatial_y:
                extents[dimension] *= size
        return extents

    def instances(self, index: int) -> int:
        """Copies in use of the level at `index`; one past the innermost level, the MACs in use."""
        return math.prod(size for level in self.levels[:index] for size in level.spatial.values())

    @property
    def steps(self) -> int:
        return math.prod(loop.size for level in self.levels for loop in level.temporal)

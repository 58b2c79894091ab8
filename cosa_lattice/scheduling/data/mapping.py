"""A mapping: each level's loops, and the tensors that it keeps."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.field_types import check_field_types


class Loop(NamedTuple):
    """A loop of `size` steps, or copies, over one `dimension`."""

    dimension: str
    size: int


@dataclass(frozen=True)
class LevelMapping:
    """One level's loops, and the tensors that it keeps. Loops of size 1 may be left out.

    Args:
        level: The level's name.
        keeps: The layer's own names for the tensors that it keeps.
        temporal: Its loops in time, from the innermost outward.
        spatial_x: The loops that are unrolled along the X of the mesh beneath it, inside the temporal ones.
        spatial_y: Those along Y.
    """

    level: str
    keeps: tuple[str, ...]
    temporal: tuple[Loop, ...] = ()
    spatial_x: tuple[Loop, ...] = ()
    spatial_y: tuple[Loop, ...] = ()

    def __post_init__(self) -> None:
        try:
            wrong = any(
                len({loop.dimension for loop in loops}) < len(loops) or any(loop.size < 1 for loop in loops)
                for loops in (self.temporal, self.spatial_x, self.spatial_y)
            )
        except (AttributeError, TypeError):
            # Searches make too many of these for the types of each to be checked first.
            raise InputError(f"the loops of {self.level} must be tuples of such as Loop('K', 4)") from None
        if wrong:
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
    """How one layer runs on an accelerator: its loops, level by level.

    Args:
        levels: One entry for each level of the accelerator, outermost first.
    """

    levels: tuple[LevelMapping, ...]

    def __post_init__(self) -> None:
        check_field_types(self)

    def factor(self, dimension: str, index: int, kind: LoopKind) -> int:
        """The size of the temporal or the spatial loop over a dimension at the level at `index`."""
        level = self.levels[index]
        return (dict(level.temporal) if kind == "temporal" else level.spatial).get(dimension, 1)

    def home(self, tensor: str) -> int:
        """The place of the outermost level that keeps the tensor of this name, where it starts or ends."""
        return next(index for index, level in enumerate(self.levels) if tensor in level.keeps)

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
        """The product of all temporal loops: the operations of each MAC that is in use."""
        return math.prod(loop.size for level in self.levels for loop in level.temporal)

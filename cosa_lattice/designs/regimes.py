"""What makes designs differ in the rules of their mappings, and not only in room and price.

Designs that agree in all of it are one regime. Their optimistic accelerator must agree with them too, so
each trait is one that the largest capacity and the largest sides of several meshes keep.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.data.workload import Workload


class LevelTraits(NamedTuple):
    """The traits of one level. Those that do not matter to a run are `None`.

    Attributes:
        room_for_a_word: Its bits, up to the widest word. One that holds no word of a tensor cannot be its
            home (`Mapspace.home`), nor an accumulator (`Widths`).
        longest_side: A fixed factor may span a mesh only if it fits along neither side (`Mapspace.may_span`).
        long_sides: Which sides are above 1. Where both are, fusion has no tile of one dimension
            (`LayerShape.admits`).
        mesh: The sizes that a layer may be padded to follow the meshes (`padded_space`).
    """

    room_for_a_word: int
    longest_side: int | None
    long_sides: tuple[bool, bool] | None
    mesh: tuple[int, int] | None


class Traits:
    """The traits that matter to some layers. With `buffered`, they may run as a fused plan's members."""

    def __init__(self, layers: Sequence[Workload], pad: bool, buffered: bool) -> None:
        self._widest = max(tensor.bits or 0 for layer in layers for tensor in layer.tensors)
        self._pad, self.buffered = pad, buffered

    def of(self, design: Accelerator, index: int) -> LevelTraits:
        """Those of a design's level."""
        level = design.levels[index]
        (x, y), one_axis_each = level.fanout, not design.span_mesh
        widest = math.ceil(max(level.word_bits, self._widest, *level.tensor_bits.values()))
        is_fixed = any(
            (rule.level, rule.kind) == (level.name, "spatial") and rule.relation != "<=" and rule.size != 1
            for rule in design.constraints
            if isinstance(rule, Factor)
        )
        return LevelTraits(
            widest if level.usable_bits is None else min(widest, level.usable_bits),
            max(x, y) if one_axis_each and is_fixed else None,
            (x > 1, y > 1) if one_axis_each and self.buffered else None,
            level.fanout if self._pad else None,
        )

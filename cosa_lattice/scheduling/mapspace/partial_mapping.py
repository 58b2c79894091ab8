"""A mapping in the making: plain tables of factors, orders and keeps."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.mapspace.mesh import lay_out
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot


@dataclass
class PartialMapping:
    """Each loop's size, and each level's order and kept tensors.

    `orders` are innermost first; a loop that one leaves out goes where the constraints put it. `along_x`
    says, for the levels whose layout is already chosen, how far each dimension is unrolled along X.
    """

    factors: dict[Slot, dict[str, int]]
    orders: list[tuple[str, ...]]
    keeps: list[tuple[str, ...]]
    along_x: dict[int, dict[str, int]] = field(default_factory=dict)

    def mapping(self, space: Mapspace) -> Mapping | None:
        """The whole mapping, or `None` if some spatial loops do not fit their mesh."""
        levels = []
        for index, level in enumerate(space.accelerator.levels):
            layout = lay_out(space, index, self.factors[index, "spatial"], self.along_x.get(index))
            if layout is None:
                return None
            sizes = self.factors[index, "temporal"]
            prescribed = [name for order in space.orders(index) for name in order]
            order = dict.fromkeys([*self.orders[index], *prescribed, *sizes])
            temporal = tuple(Loop(name, sizes[name]) for name in order if sizes.get(name, 1) > 1)
            levels.append(LevelMapping(level.name, self.keeps[index], temporal, *layout))
        return Mapping(tuple(levels))

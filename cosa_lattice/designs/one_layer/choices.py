"""The designs that one layer's model chooses among, and the mapspace that holds the mappings of them all."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field, fields
from functools import cache

import numpy as np

from cosa_lattice.designs.table import DesignTable
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import constraints_on
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.sweeps.grid import FIELD_OF_KEY, LANES, Grid

Places = tuple[int, ...]
"""A design, as its place on each axis of the grid."""

AREA_SLACK = 1 + 1e-12
"""Areas that are equal can differ in their last digits, having been summed in another order."""


@dataclass(frozen=True)
class DesignCost(Cost):
    """The cost of a mapping on one design of a grid."""

    places: Places = field(kw_only=True)
    area_mm2: float = field(kw_only=True)

    def plain(self) -> Cost:
        """The cost alone."""
        return Cost(**{each.name: getattr(self, each.name) for each in fields(Cost)})


class Choices:
    """Some designs of a grid, at first all of them. Raises `InputError` if no one model can hold them.

    Attributes:
        allowed: For each design of the grid, whether it is among them.
        design: Gives the accelerator at some places.
    """

    def __init__(self, grid: Grid, layer: Workload) -> None:
        self.grid, self.layer, self.table = grid, layer, DesignTable(grid, [layer])
        self.allowed = np.ones(grid.size, dtype=bool)
        self.design: Callable[[Places], Accelerator] = cache(lambda at: grid.design(grid.values_at(at)))
        # The optimistic accelerator has a `min_utilisation` of its own, which the model must not take.
        self._rules = constraints_on(grid.base, layer)
        self._check_rules_agree()

    def among(self, kept: np.ndarray) -> Choices:
        """Those of the designs that `kept` marks."""
        fewer = copy(self)
        fewer.allowed = self.allowed & kept
        return fewer

    @property
    def least_area(self) -> float:
        """An area in mm2 that none of them is below. It is 0 if one of them has no area."""
        return float(self.table.area_mm2[self.allowed].min()) / AREA_SLACK

    def optimistic_space(self) -> Mapspace:
        """The layer on hardware that runs each mapping of each design, at no greater cost."""
        accelerator = self.table.optimistic(np.flatnonzero(self.allowed)).accelerator()
        return Mapspace(accelerator, self.layer, rules=self._rules)

    def space(self, places: Places, like: Mapspace) -> Mapspace:
        """A mapspace with the layer and the constraints of `like`, on one design."""
        return Mapspace(self.design(places), like.workload, like.sizes, like.rules, like.widths)

    def places_on(self, axis: int) -> list[int]:
        """The places that the designs have on one axis, from the smallest value of its first key."""
        key = self.grid.variations[self.grid.axes[axis][0]]

        def size(place: int) -> float:
            value = key.values[key.texts[place]]
            return math.inf if value is None else math.prod(value) if isinstance(value, tuple) else value

        return sorted(np.unique(self.table.places[self.allowed, axis]).tolist(), key=size)

    def places_of(self, index: int) -> Places:
        """The places of the design that the grid lists at `index`."""
        return tuple(self.table.places[index].tolist())

    def has(self, places: Places) -> bool:
        """Whether a design is among them."""
        return bool(self.allowed[np.ravel_multi_index(places, self.grid.lengths)])

    def neighbours(self, places: Places) -> Iterator[Places]:
        """The designs that differ from one on a single axis."""
        for axis, length in enumerate(self.grid.lengths):
            others = ((*places[:axis], place, *places[axis + 1 :]) for place in range(length))
            yield from (other for other in others if other != places and self.has(other))

    def axes_of(self, parts: Iterable[int], field_name: str = "") -> tuple[int, ...]:
        """The axes that vary one field of some parts, or any field. Parts go by their place in `parts`."""
        base, wanted = self.grid.base, set(parts)

        def varies(at: int) -> bool:
            key = self.grid.variations[at]
            part = len(base.levels) + 1 if key.key == LANES else base.index(key.level)
            return part in wanted and field_name in ("", FIELD_OF_KEY.get(key.key, LANES))

        return tuple(axis for axis, keys in enumerate(self.grid.axes) if any(map(varies, keys)))

    def costed(self, places: Places, cost: Cost) -> DesignCost:
        """A cost, with the design that it is of."""
        figures = {each.name: getattr(cost, each.name) for each in fields(Cost)}
        return DesignCost(**figures, places=places, area_mm2=self.design(places).area_mm2 or 0.0)

    def _check_rules_agree(self) -> None:
        optimistic = self.optimistic_space()
        for first in np.unique(self.table.regimes, return_index=True)[1]:
            places = self.places_of(first)
            for difference in _differences(Mapspace(self.design(places), self.layer), optimistic):
                values = zip(self.grid.names, self.grid.values_at(places), strict=True)
                named = ", ".join(f"{name}={value}" for name, value in values)
                raise InputError(
                    f"the grid cannot be one model, since with {named} {difference}, unlike on larger "
                    f"designs. Use `design`, which takes any grid"
                )


def _differences(own: Mapspace, optimistic: Mapspace) -> Iterator[str]:
    """How the rules of one design's mappings are not those of the optimistic accelerator's."""
    levels = own.accelerator.levels
    for index, (level, largest) in enumerate(zip(levels, optimistic.accelerator.levels, strict=True)):
        if level.usable_bits == 0 != largest.usable_bits:
            yield f"{level.name} holds nothing"
        if min(largest.fanout) > 1 and own.may_span(index) != optimistic.may_span(index):
            yield f"a fixed factor spans both axes of the mesh of {level.name}"
    for tensor in own.workload.tensors:
        if own.home(tensor) != optimistic.home(tensor):
            yield f"the home of {tensor.name} is {levels[own.home(tensor)].name}"

"""The hardware's figures as variables: logarithms that are linear in a binary for each value."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass
from functools import cache
from itertools import product

import pulp

from cosa_lattice.designs.one_layer.choices import Choices, DesignCost, Places
from cosa_lattice.milp.formulation import Index, Linear, Values, weighted_sum
from cosa_lattice.scheduling.cost.leakage import gated_leaks
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import UM2_PER_MM2, Accelerator
from cosa_lattice.scheduling.formulations.common.hardware import Figure, HardwareFigures, Reading
from cosa_lattice.scheduling.formulations.common.model import MappingModel
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.sweeps.grid import LANES

Axes = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Logarithm:
    """A variable for the logarithm of a figure, and the sum over the chosen values that it equals."""

    index: Index
    variable: pulp.LpVariable
    of_chosen: pulp.LpAffineExpression


class _ChosenFigure(Figure):
    """A figure that has a value for each combination of places on some axes."""

    def __init__(self, owner: GridFigures, family: str, axes: Axes, values: Table[Places, float]) -> None:
        super().__init__(*values.values())
        self._owner, self._family, self._axes, self._values = owner, family, axes, values

    def log(self, index: Index, stand_in: float = 1.0) -> Linear:
        # The rows' large constants follow from `low` and `high`, so the stand-in must not pass the others.
        finite = [value for value in self._values.values() if 0 < value < math.inf]
        stand_ins = {0: min([stand_in, *finite]), math.inf: max([stand_in, *finite])}
        logs = {at: math.log(stand_ins.get(value, value)) for at, value in self._values.items()}
        return self._owner.logarithm(self._family, index, self._axes, logs)

    def at(self, cost: Cost) -> float:
        assert isinstance(cost, DesignCost)
        return self._values[tuple(cost.places[axis] for axis in self._axes)]


class _Total(Figure):
    """A figure of one instance, times the `counts` that multiply to the instances, each by its index."""

    def __init__(self, own: Figure, counts: Table[Index, Figure]) -> None:
        self._own, self._counts = own, counts
        self._most = math.prod(each.high for each in counts.values())
        fewest = math.prod(each.low for each in counts.values())
        self.low, self.high = own.low * fewest, own.high * self._most
        self.least_above_zero = own.least_above_zero * fewest

    def log(self, index: Index, stand_in: float = 1.0) -> Linear:
        counts = [count.log(name) for name, count in self._counts.items()]
        return pulp.lpSum([self._own.log(index, stand_in / self._most), *counts])

    def at(self, cost: Cost) -> float:
        return self._own.at(cost) * math.prod(each.at(cost) for each in self._counts.values())


class GridFigures(HardwareFigures):
    """The figures of the design that a model chooses. The model's mapspace is the optimistic one.

    Attributes:
        chosen: For each axis, the binary of each of its places.
        together: For axes that a figure follows together, a variable for each combination of their places.
        logarithms: The variables that stand for figures, by their family.
    """

    def __init__(self, model: MappingModel, choices: Choices) -> None:
        super().__init__(model.space)
        self._model, self.choices = model, choices
        self.chosen = [
            {place: model.binary("chosen", *self.name(axis, place)) for place in choices.places_on(axis)}
            for axis in range(len(choices.grid.axes))
        ]
        self.together: dict[Axes, dict[Places, pulp.LpVariable]] = {}
        self.logarithms: dict[str, dict[Hashable, Logarithm]] = {}
        self._space_on: Callable[[Places, Mapspace], Mapspace] = cache(choices.space)

    def name(self, axis: int, place: int | None = None) -> Index:
        """The indices that name an axis, by its first key, or one of its places."""
        keys = [self.choices.grid.variations[key] for key in self.choices.grid.axes[axis]]
        return keys[0].level, keys[0].key, *(key.texts[place] for key in keys if place is not None)

    def figure(self, family: str, read: Reading, levels: Iterable[int], field: str = "") -> Figure:
        """A figure, read on each combination of the values that may change it."""
        axes, places = self.choices.axes_of(levels, field), [next(iter(each)) for each in self.chosen]
        values = {}
        for combination in product(*(self.chosen[axis] for axis in axes)):
            self._model.iterations.take(0)
            for axis, place in zip(axes, combination, strict=True):
                places[axis] = place
            values[combination] = read(self._space_on(tuple(places), self.space))
        # Each axis that it turns out not to follow would multiply the variables of `together`.
        for at in reversed(range(len(axes))):
            without = {(*key[:at], *key[at + 1 :]): value for key, value in values.items()}
            if all(without[*key[:at], *key[at + 1 :]] == value for key, value in values.items()):
                axes, values = (*axes[:at], *axes[at + 1 :]), without
        return _ChosenFigure(self, family, axes, values) if axes else Figure(values[()])

    def logarithm(self, family: str, index: Index, axes: Axes, logs: Table[Places, float]) -> pulp.LpVariable:
        """The variable that has one of these values, by the places that are chosen on some axes."""
        known, key = self.logarithms.setdefault(family, {}), (index, axes, *logs.values())
        if key not in known:
            binaries = self.combinations(axes)
            of_chosen = weighted_sum((binaries[at], value) for at, value in logs.items())
            variable = self._model.continuous(f"log_{family}", *index, low=None)
            known[key] = Logarithm(index, variable, of_chosen)
        return known[key].variable

    def combinations(self, axes: Axes) -> dict[Places, pulp.LpVariable]:
        """For each combination of places on some axes, a variable that is 1 if all of them are chosen."""
        if len(axes) == 1:
            return {(place,): on for place, on in self.chosen[axes[0]].items()}
        if axes not in self.together:
            self.together[axes] = {
                places: self._model.continuous("together", *axes, *places)
                for places in product(*(self.chosen[axis] for axis in axes))
            }
        return self.together[axes]

    def places_at(self, values: Values) -> Places:
        """The design that a solution chooses."""
        return tuple(max((values[on.name], place) for place, on in each.items())[1] for each in self.chosen)

    def space_at(self, values: Values, space: Mapspace) -> Mapspace:
        """A mapspace of the layer, on the design that a solution chooses."""
        return self._space_on(self.places_at(values), space)

    def on_design(self, values: Values, cost: Cost) -> Cost:
        """The cost, with the design that a solution chooses."""
        return self.choices.costed(self.places_at(values), cost)

    def is_clustered(self, level: int) -> bool:
        """Whether the designs' own level has clusters. The optimistic one may differ."""
        return self.choices.grid.base.levels[level].cluster > 1

    def mac_count(self) -> Figure:
        """The product of the meshes."""
        return _Total(Figure(1), self._counts(self.space.depth))

    def ungated_leaks(self, cycle_pj: float = 0.0) -> list[tuple[Index, Figure]]:
        """What all the instances of each part leak in a cycle. A cycle has no other price here."""

        def read(design: Accelerator, part: int) -> float:
            return 0.0 if part in gated_leaks(design) else design.parts[part][0].leak_pj or 0.0

        return [((name, "leakage"), total) for name, total in self._totals("leak", read)]

    def gated_leaks(self) -> dict[int, Figure]:
        """The pJ a cycle of one instance in use of each gated part, by its place."""
        leaks = self._of_each_part("leak", lambda design, part: gated_leaks(design).get(part, 0.0))
        return {part: leak for part, leak in enumerate(leaks) if leak.high}

    def areas(self) -> list[tuple[str, Figure]]:
        """The area in mm2 of all the instances of each part that has one, by its name."""
        return self._totals("area", lambda design, part: (design.parts[part][0].area_um2 or 0) / UM2_PER_MM2)

    def _of_each_part(self, family: str, read: Callable[[Accelerator, int], float]) -> Sequence[Figure]:
        def figure(part: int) -> Figure:
            return self.figure(family, lambda space: read(space.accelerator, part), [part])

        return [figure(part) for part in range(len(self.space.accelerator.parts))]

    def _totals(self, family: str, read: Callable[[Accelerator, int], float]) -> list[tuple[str, Figure]]:
        names = [part.name for part, _ in self.space.accelerator.parts]
        owns = enumerate(self._of_each_part(family, read))
        return [(names[part], _Total(own, self._counts(part))) for part, own in owns if own.high]

    def _counts(self, part: int) -> dict[Index, Figure]:
        """The figures that multiply to the instances of a part: the meshes above it, or its lanes."""
        if part > self.space.depth:
            lanes = self.figure("mesh", lambda space: space.accelerator.parts[part][1], [part], LANES)
            return {(self.space.accelerator.parts[part][0].name, LANES): lanes}
        levels = self.space.accelerator.levels
        sides = product(range(part), enumerate("XY"))
        return {(levels[level].name, name): self.mesh_side(level, side) for level, (side, name) in sides}

"""The true-cost model with the hardware's sizes as variables, and the families that it adds."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping as Table
from dataclasses import dataclass
from math import log
from typing import ClassVar

import pulp

from cosa_lattice.designs.one_layer.choices import Choices, DesignCost
from cosa_lattice.designs.one_layer.figures import GridFigures
from cosa_lattice.milp.formulation import Family, Linear, Rows, family_of
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.formulations.common.hardware import NEGLIGIBLE_SHARE
from cosa_lattice.scheduling.formulations.true_cost.constraints.costs import share_rows, total_rows
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import Sum, Summand
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.stopping import Deadline


@dataclass(frozen=True)
class Limits(Figures):
    """The most energy, cycles and area."""

    area_mm2: float = math.inf


def axes_have_one_value(model: SizedTrueCost) -> Rows:
    """A design has one value on each axis of the grid. Keys that are tied are one axis.

        sum over z of chosen[a, z]  =  1    for each axis a

    Source: the options `vary` and `tie`.
    """
    for axis, binaries in enumerate(model.hardware.chosen):
        yield model.hardware.name(axis), pulp.lpSum(list(binaries.values())) == 1


def combinations_match_values(model: SizedTrueCost) -> Rows:
    """Where a figure follows several axes at once, the combination of their chosen values is 1.

        sum over c in having[a, z] of together[c]  =  chosen[a, z]    for each such axis a, and value z

    It then takes the place of `chosen` in that figure's row.
    Source: the convex hull of a product of choices.
    """
    for axes, combinations in model.hardware.together.items():
        having = defaultdict(list)
        for places, on in combinations.items():
            for pair in zip(axes, places, strict=True):
                having[pair].append(on)
        for (axis, place), each in having.items():
            yield model.hardware.name(axis, place), pulp.lpSum(each) == model.hardware.chosen[axis][place]


def capacities_are_as_chosen(model: SizedTrueCost) -> Rows:
    """A level's room, and the words that it has for each tensor's tile, are those of its chosen size.

        log capacity[v, i]  =  sum over z of chosen[a, z] * log capacity[v, i, z]
            for each level i that an axis a varies, and v

    Each value has its own rounding to words, with any `shares`.
    Source: CoSA's buffer capacity constraint, whose right side is then a variable.
    """
    return _defined(model, "capacity")


def meshes_are_as_chosen(model: SizedTrueCost) -> Rows:
    """A mesh has the X and the Y of its chosen value, so that one may grow while the other shrinks.

        log X[i]  =  sum over z of chosen[a, z] * log X[i, z];
            log Y[i]  =  sum over z of chosen[a, z] * log Y[i, z]    for each level i that an axis a varies

    So are its fan-out, rounded down to a product of the layer's primes, and a vector unit's lanes.
    Source: CoSA's spatial resource constraint, whose right side is then a variable.
    """
    return _defined(model, "mesh")


def bandwidths_are_as_chosen(model: SizedTrueCost) -> Rows:
    """A count's words move at the rate of the chosen bandwidth.

        log rate[q, b]  =  sum over z of chosen[a, z] * log rate[q, b, z]
            for each bandwidth b that an axis a varies, and count q that it carries

    An unlimited bandwidth stands as a rate at which no tangent charges for the count.
    Source: the cost model's rule for cycles.
    """
    return _defined(model, "rate")


def prices_are_as_chosen(model: SizedTrueCost) -> Rows:
    """An access has the price that its level has at the chosen value, whether or not prices rise with size.

        log price[q]  =  sum over z of chosen[a, z] * log price[q, z]    for each count q that a prices

    A price of 0 stands as one that no tangent charges for.
    Source: the level's macros, the technology, or Timeloop's default.
    """
    return _defined(model, "price")


def leakage_is_as_chosen(model: SizedTrueCost) -> Rows:
    """An instance leaks what it does at the chosen value.

        log leak[i]  =  sum over z of chosen[a, z] * log leak[i, z]    for each level i that an axis a varies

    Each part is a summand of the energy: this times the cycles, and its instances or, if gated, those in use.
    Source: the cost model's rule for leakage.
    """
    return _defined(model, "leak")


def clusters_are_as_chosen(model: SizedTrueCost) -> Rows:
    """A level has the clusters of the chosen meshes above it, so that a larger mesh can pay for more.

        log clusters[i]  =  sum over z of chosen[a, z] * log clusters[i, z]    for each level i with clusters

    Source: the cost model's rule for energy.
    """
    return _defined(model, "clusters")


def least_macs_are_as_chosen(model: SizedTrueCost) -> Rows:
    """The least utilisation is a fraction of the chosen meshes, so that a larger mesh can be illegal.

        log least_macs  =  sum over z of chosen[a, z] * log least_macs[z]

    Source: the `min` of Timeloop's utilisation constraint.
    """
    return _defined(model, "least_macs")


def areas_are_as_chosen(model: SizedTrueCost) -> Rows:
    """An instance has the area of the chosen value.

        log area[i]  =  sum over z of chosen[a, z] * log area[i, z]    for each level i that an axis a varies

    Source: the level's macros, or the technology.
    """
    return _defined(model, "area")


def parts_have_shares_of_area(model: SizedTrueCost) -> Rows:
    """A part's share of the area is that of all its instances, in use or not, over the whole.

        log share[i]  >=  log area[i] + (sum over j < i of (log X[j] + log Y[j])) - Z
            for each level i, for the MACs, and for a vector unit

    Source: the rule for area.
    """
    for area in model.hardware_sums:
        yield from share_rows(area)


def area_shares_add_up(model: SizedTrueCost) -> Rows:
    """The shares of the area add up to no more than the whole.

        sum over i of 100 * share[i]  <=  100

    Source: a sum of exponentials as a convex constraint, as in geometric programming.
    """
    for area in model.hardware_sums:
        yield from total_rows(area)


def area_is_within_budget(model: SizedTrueCost) -> Rows:
    """The area is within its budget.

        Z  <=  log max_area

    Source: the option `max_area`.
    """
    if model.log_area is not None and model.most_area < math.inf:
        yield (), model.log_area <= log(model.most_area)


def values_are_in_order(model: SizedTrueCost) -> Rows:
    """A binary says whether the chosen value is at least as large as each other one.

        at_least[a, z]  =  chosen[a, z] + at_least[a, z + 1]    for each axis a, and value z in rising order

    A branch on it halves an axis, where one on `chosen` would rule out a single value.
    Source: branching on a special ordered set.
    """
    for axis, binaries in enumerate(model.hardware.chosen):
        larger: Linear = 0
        for place, on in reversed([*binaries.items()][1:]):
            index = model.hardware.name(axis, place)
            at_least = model.binary("at_least", *index)
            yield index, at_least == on + larger
            larger = at_least


def _defined(model: SizedTrueCost, family: str) -> Rows:
    for logarithm in model.hardware.logarithms.get(family, {}).values():
        yield logarithm.index, logarithm.variable == logarithm.of_chosen


_FIGURES: Table[str, Family] = {
    "chosen_capacity": capacities_are_as_chosen,
    "chosen_mesh": meshes_are_as_chosen,
    "chosen_bandwidth": bandwidths_are_as_chosen,
    "chosen_price": prices_are_as_chosen,
    "chosen_leakage": leakage_is_as_chosen,
    "chosen_clusters": clusters_are_as_chosen,
    "chosen_least_macs": least_macs_are_as_chosen,
    "chosen_area": areas_are_as_chosen,
    "chosen_together": combinations_match_values,
}


class SizedTrueCost(TrueCost):
    """The true-cost model of an optimistic mapspace, whose rows read the figures of a design that it chooses.

    Set the variables as any design and any of its legal mappings dictate, and every row holds with the
    objective at its true value. `log_area` is `None` unless each design has an area.
    """

    CONSTRAINTS: ClassVar[Table[str, Family]] = {
        "chosen_once": axes_have_one_value,
        **_FIGURES,
        "area_term": parts_have_shares_of_area,
        "area": area_shares_add_up,
        "area_limit": area_is_within_budget,
        **TrueCost.CONSTRAINTS,
    }
    CUTS: ClassVar[Table[str, Family]] = {"chosen_at_least": values_are_in_order, **TrueCost.CUTS}
    SYMBOLS: ClassVar[Table[str, str]] = {
        "Z": "the logarithm of the area in mm2",
        "chosen[a, z]": "1 if the design has the value z on the axis a. Figures with the index z are data",
        "at_least[a, z]": "1 if its value on the axis a is z or a larger one",
        "together[c]": "1 if the design has all the values of the combination c",
        "having[a, z]": "the combinations that have the value z on the axis a",
        **TrueCost.SYMBOLS,
    }

    hardware: GridFigures

    def __init__(
        self,
        choices: Choices,
        space: Mapspace,
        objective: str,
        limits: Limits,
        deadline: Deadline | None = None,
        *,
        break_symmetry: bool = False,
    ) -> None:
        self._choices, self.most_area = choices, limits.area_mm2
        super().__init__(space, "edp", limits, deadline, break_symmetry=break_symmetry)
        names = (variable.name for variable in self.problem.variables())
        self._design_binaries = {name for name in names if family_of(name) in ("chosen", "at_least")}
        self.problem.setObjective(self.log_cost(objective))
        self.objective_formula = {"energy": "E", "latency": "C", "area": "Z"}.get(objective, "E + C")

    def _hardware(self) -> GridFigures:
        return GridFigures(self, self._choices)

    def _add_variables(self) -> None:
        super()._add_variables()
        self.log_area: pulp.LpVariable | None = None
        if least := self._choices.least_area:
            self.log_area = self.continuous("log_total_area", low=log(least))
            summands = [
                Summand((name,), area.log((name,), least * NEGLIGIBLE_SHARE), area.low, area.high, 1, area.at)
                for name, area in self.hardware.areas()
            ]
            self.hardware_sums.append(Sum(self, "area", (), summands, self.log_area, least))

    def add_families(self) -> None:
        """Adds the rows of every family. A figure has a variable once it is read, so theirs are last."""
        families = {**self.CONSTRAINTS, **self.CUTS}
        for name in sorted(families, key=lambda name: name in _FIGURES):
            self.add_rows(name, families[name](self))

    def log_cost(self, objective: str) -> pulp.LpAffineExpression:
        """The logarithm of the energy, the cycles, their product or the area."""
        if objective == "area" and self.log_area is not None:
            return pulp.lpSum([self.log_area])
        return super().log_cost(objective)

    def limited(self, limits: Figures) -> list[tuple[pulp.LpVariable, float]]:
        """The logarithm of each cost, and of the area, with the most that it may be."""
        if self.log_area is None or not isinstance(limits, Limits):
            return super().limited(limits)
        return [*super().limited(limits), (self.log_area, limits.area_mm2)]

    def cost_variables(self) -> list[pulp.LpVariable]:
        """The variables that the rows hold from below, with the area's."""
        return [*super().cost_variables(), *([] if self.log_area is None else [self.log_area])]

    def decisions(self, *, with_layout: bool) -> set[str]:
        """The names of the integer variables that spell a mapping and its design."""
        return super().decisions(with_layout=with_layout) | self._design_binaries

    def true_values(self, mapping: Mapping, cost: Cost) -> dict[str, float]:
        """The values that a mapping and its design give to their own variables, to costs and to shares."""
        assert isinstance(cost, DesignCost)
        values = super().true_values(mapping, cost)
        for binaries, own in zip(self.hardware.chosen, cost.places, strict=True):
            values |= {on.name: int(place == own) for place, on in binaries.items()}
        return values if self.log_area is None else values | {self.log_area.name: log(cost.area_mm2)}

    def _totals(self, cost: Cost) -> list[tuple[Sum, float]]:
        assert isinstance(cost, DesignCost)
        return [*super()._totals(cost), *((area, cost.area_mm2) for area in self.hardware_sums)]

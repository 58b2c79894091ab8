"""CoSA's formulation, in the order of its paper: variables, constraints, objective, and the whole model.

Huang et al., "CoSA: Scheduling by Constrained Optimization for Spatial Accelerators", ISCA 2021.

A loop's size is a product of prime factors, so its logarithm is linear in where those factors go. The paper
keeps to plain tiles and one-dimensional arrays; `common.constraints` has what real designs need beyond it.
"""

from __future__ import annotations

from collections.abc import Mapping as Table
from math import log
from typing import ClassVar

import pulp

from cosa_lattice.milp.formulation import Family, Linear, Rows
from cosa_lattice.scheduling.cost.proxy import global_level, related_dimensions
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Weights
from cosa_lattice.scheduling.formulations.common import constraints, cuts
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.model import COMMON_SYMBOLS, MappingModel
from cosa_lattice.scheduling.mapspace.divisors import exponent
from cosa_lattice.scheduling.mapspace.equal_shares import with_equal_shares
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.stopping import Deadline

# Variables


class CosaVariables(MappingModel):
    """The paper's matrix X, and the loop order at the global buffer G.

    `X[d, p, m][i, k]` is 1 if the m-th factor p of dimension d is a loop of kind k at level i. Who keeps
    which tensor, the paper's matrix B, is given: `with_equal_shares` settles it. `related` is its A.
    """

    def __init__(self, space: Mapspace, deadline: Deadline | None) -> None:
        self.X: dict[tuple[str, int, int], dict[Slot, pulp.LpVariable]] = {}
        self.G = global_level(space)
        self.related = {tensor.name: related_dimensions(space, tensor) for tensor in space.workload.tensors}
        super().__init__("cosa", with_equal_shares(space), deadline)

    def _count_prime(self, dimension: str, prime: int, most: dict[Slot, int]) -> dict[Slot, Linear]:
        levels = self.space.accelerator.levels
        factors = [(dimension, prime, copy) for copy in range(self.space.primes(dimension)[prime])]
        for factor in factors:
            self.X[factor] = {(i, kind): self.binary("X", *factor, levels[i].name, kind) for i, kind in most}
        return {slot: pulp.lpSum([self.X[factor][slot] for factor in factors]) for slot in most}

    def _prime_values(self, mapping: Mapping) -> dict[str, float]:
        values: dict[str, float] = {}
        for (name, prime, copy), places in self.X.items():
            taken = [slot for slot in places for _ in range(exponent(mapping.factor(name, *slot), prime))]
            values |= {x.name: int(slot == taken[copy]) for slot, x in places.items()}
        return values

    def _add_variables(self) -> None:
        space = self.space
        moves = {tensor: frozenset(dimensions) for tensor, dimensions in self.related.items()}
        self.orders = [LevelOrder(self.tiling, i, moves if i == self.G else {}) for i in range(space.depth)]
        self.log_free = {tensor: self.orders[self.G].add_free_loops(tensor) for tensor in self.related}
        for i, level in enumerate(space.accelerator.levels):
            for tensor in space.workload.tensors:
                if level.usable_bits is not None and space.may_keep(tensor, i):
                    self.tiles.add(tensor, i)


# Constraints. The true-cost model has all but the first too.


def factors_have_one_place(model: CosaVariables) -> Rows:
    """Each prime factor is in one loop: at one level, in time or in space.

        sum over i, k of X[d, p, m, i, k]  =  1    for each m-th factor p of d

    Source: CoSA's spatial resource constraint, first part.
    """
    for factor, places in model.X.items():
        yield factor, pulp.lpSum(list(places.values())) == 1


def tiles_fit_buffers(model: MappingModel) -> Rows:
    """A tile that is kept fits its level, or its share of it.

        tile[v, i]  <=  log capacity[v, i] + M * (1 - keep[v, i])    for each v and i

    Source: CoSA's buffer capacity constraint, with a window's true width so that every solution is legal.
    """
    space, tiling = model.space, model.tiling
    for tile in model.tiles.tiles:
        tensor = tile.tensor
        capacity, whole = model.hardware.tile_limit(tensor, tile.level), space.most_words(tensor)
        if capacity.low < whole:
            bypassed = 1 - tiling.keep[tensor.name, tile.level]
            index = (tiling.levels[tile.level], tensor.name)
            yield index, tile.log_words <= capacity.log(index) + (log(whole) - log(capacity.low)) * bypassed


def loops_fit_fanouts(model: MappingModel) -> Rows:
    """The loops that are unrolled beneath a level use no more copies than it has.

        sum over d of s[d, i]  <=  log fanout[i]    for each level i

    The fan-out is first rounded down to the largest product of the layer's primes that fits it.
    Source: CoSA's spatial resource constraint, second part.
    """
    space = model.space
    for i, level in enumerate(model.tiling.levels):
        if space.fanout(i) > 1:
            unrolled = model.tiling.log_loops(space.dimensions, [i], ["spatial"])
            yield (level,), unrolled <= model.hardware.most_unrolled(i).log((level,))


def levels_have_one_order(model: MappingModel) -> Rows:
    """Each level has one loop order.

        sum over o of order[o, i]  =  1    for each level i

    Source: CoSA's permutation ranks. Only the innermost loops matter, so a few whole orders stand for them.
    """
    for order in model.orders:
        if len(order.options) > 1:
            yield (order.level,), pulp.lpSum([option.on for option in order.options]) == 1


def free_loops_come_first(model: MappingModel) -> Rows:
    """A loop costs a tensor no traffic only if the order puts it inside all the loops that move the tensor.

        free[v, d, i]  <=  min(t[d, i], M * sum over o in frees[v, d] of order[o, i])    for each v, d and i

    Source: the variables Y of CoSA's traffic term, which mark the other loops.
    """
    tiling = model.tiling
    for order in model.orders:
        for loop in order.free_loops:
            index = (order.level, loop.tensor, loop.dimension)
            largest = log(tiling.largest[loop.dimension, order.slot])
            yield (*index, "size"), loop.log_size <= tiling.log_loop(loop.dimension, *order.slot)
            yield (*index, "order"), loop.log_size <= largest * pulp.lpSum(loop.orders)


# Objective. Its terms are in logarithms to the base 2.


def utilisation(model: CosaVariables) -> pulp.LpAffineExpression:
    """Util: how large the tiles are that the buffers inside G keep.

        Util  =  sum over v, i > G of keep[v, i] * sum over d in related[v], j >= i of (t[d, j] + s[d, j])
            / log 2

    Source: CoSA's utilisation-driven objective.
    """
    space = model.space
    tiles = [
        model.tiling.log_loops(model.related[tensor.name], range(i, space.depth))
        for tensor in space.workload.tensors
        for i in range(model.G + 1, space.depth)
        if space.may_keep(tensor, i)
    ]
    return pulp.lpSum(tiles) / log(2)


def compute(model: CosaVariables) -> pulp.LpAffineExpression:
    """Comp: how many steps the MACs take.

        Comp  =  sum over d, i of t[d, i] / log 2

    Source: CoSA's compute-driven objective.
    """
    return model.tiling.log_loops(model.space.dimensions, range(model.space.depth), ["temporal"]) / log(2)


def traffic(model: CosaVariables) -> pulp.LpAffineExpression:
    """Traf: for each tensor, the size of a transfer from G, times its destinations, times its repeats.

        Traf  =  sum over v of (sum over d in related[v] of (s[d, G] + sum over i > G of (t[d, i] + s[d, i]))
            + sum over d of (sum over i <= G of t[d, i] - free[v, d, G])) / log 2

    Source: CoSA's traffic-driven objective, D + L + T.
    """
    space, tiling, top = model.space, model.tiling, model.G
    terms = []
    for tensor, related in model.related.items():
        size = tiling.log_loops(related, range(top + 1, space.depth))
        destinations = tiling.log_loops(related, [top], ["spatial"])
        repeats = tiling.log_loops(space.dimensions, range(top + 1), ["temporal"]) - model.log_free[tensor]
        terms.append(size + destinations + repeats)
    return pulp.lpSum(terms) / log(2)


# The model


class Cosa(CosaVariables):
    """CoSA's MILP for one layer: it minimises a weighted sum of Util, Comp and Traf."""

    CONSTRAINTS: ClassVar[Table[str, Family]] = {
        "one_place": factors_have_one_place,
        "tile_fits": tiles_fit_buffers,
        "fanout": loops_fit_fanouts,
        "one_order": levels_have_one_order,
        "free_loop": free_loops_come_first,
        # Beyond the paper: windows and meshes
        "one_window": constraints.windows_take_one_case,
        "window_extent": constraints.cases_match_loops,
        "mesh": constraints.loops_fit_meshes,
        "along_x": constraints.primes_along_x_are_unrolled,
        "one_axis": constraints.dimensions_lie_along_one_axis,
        # The user's dataflow constraints
        "factor_range": constraints.loops_are_within_their_ranges,
        "keep": constraints.tensors_are_kept_or_bypassed,
        "prescribed_order": constraints.orders_are_as_prescribed,
        "spatial_order": constraints.x_comes_first_in_spatial_orders,
        "split": constraints.splits_are_as_prescribed,
        "minimum_utilisation": constraints.enough_macs_are_in_use,
    }
    CUTS: ClassVar[Table[str, Family]] = {
        "factorisation": constraints.loops_multiply_to_sizes,
        "macs_in_use": cuts.macs_in_use_are_reachable,
        "fanout_primes": cuts.unrolled_primes_form_a_product,
        "tile_primes": cuts.tile_primes_form_a_product,
        "order_gains": cuts.chosen_orders_gain,
    }
    TERMS: ClassVar[Table[str, object]] = {"Util": utilisation, "Comp": compute, "Traf": traffic}
    SYMBOLS: ClassVar[Table[str, str]] = {
        "X[d, p, m, i, k]": "1 if the m-th factor p of d is a loop of kind k at level i",
        "G": "the global buffer: the outermost level with a fan-out",
        "related[v]": "the dimensions that index v, but for a filter's in the window that they span",
        **COMMON_SYMBOLS,
    }

    def __init__(self, space: Mapspace, weights: Weights, deadline: Deadline | None = None) -> None:
        super().__init__(space, deadline)
        self.weights = for_util, for_comp, for_traf = weights
        with self._within_limits():
            self.util, self.comp, self.traf = utilisation(self), compute(self), traffic(self)
        self.problem.setObjective(-for_util * self.util + for_comp * self.comp + for_traf * self.traf)
        self.objective_formula = f"-{for_util:g} * Util + {for_comp:g} * Comp + {for_traf:g} * Traf"

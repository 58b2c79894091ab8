"""A relaxation of the cost model: its optimum is never above the cost of any legal mapping."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import Figures, roofline
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.formulations.common.builder import Builder, Linear, is_one, log, total
from cosa_lattice.scheduling.formulations.common.fanout import loops_fit_fanouts, macs_in_use_are_in_range
from cosa_lattice.scheduling.formulations.common.tiling import Tiling, Values, value_of
from cosa_lattice.scheduling.formulations.common.windows import tile_fits
from cosa_lattice.scheduling.formulations.true_cost.chords import WholeNumber
from cosa_lattice.scheduling.formulations.true_cost.energy import LEAST_PJ, Energy
from cosa_lattice.scheduling.formulations.true_cost.reuse import Reuse
from cosa_lattice.scheduling.formulations.true_cost.tangents import Sum, Term
from cosa_lattice.scheduling.formulations.true_cost.traffic import ACCESSES, Count, Traffic
from cosa_lattice.scheduling.mapspace.effort import Effort
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace

_EXPORT_ERROR = 1e-4
_SEPARATION_ERROR = 5e-4
# Choices that switch whole terms on and off come before sizes, and the tables of cases follow from the sizes.
_PRIORITIES = {
    "keep": 100,
    "rests": 100,
    "capped": 100,
    "size": 100,
    "revisited": 30,
    "order": 10,
    "stays": 10,
    "visits_reach": 3,
    "coincide": 1e-2,
    "window": 1e-3,
    "first_loop": 1e-4,
}
_CARRIES = {"read": ("reads",), "write": ("fills", "updates"), "shared": ACCESSES}


class TrueCost:
    """`canonical` leaves out mappings that tie with another, which a user's rows might tell apart."""

    def __init__(self, space: Mapspace, effort: Effort | None = None, *, canonical: bool = False) -> None:
        self.space = space
        self.builder = Builder("true_cost")
        self.tiling = Tiling(self.builder, space, effort or Effort())
        self._depths = {self.builder.label(name): index for index, name in enumerate(self.tiling.names)}
        self.floor = roofline(space)
        reuse = Reuse(self.tiling, canonical=canonical)
        self._orders, self._contested = reuse.orders, reuse.contested
        self._traffic = [Traffic(self.tiling, reuse, tensor) for tensor in space.workload.tensors]
        self._counts = [count for traffic in self._traffic for count in traffic.counts]
        self._cycles = WholeNumber(self.builder, "cycles", (), self.floor.cycles, self._most_cycles())
        self.log_cycles = self._cycles.log_value

        loops_fit_fanouts(self.tiling)
        macs_in_use_are_in_range(self.tiling)
        self._capacities = list(self._tiles_fit_levels())
        self._cycles_cover_compute()
        self._bandwidths = list(self._cycles_cover_bandwidths())
        self._energy = Energy(self.tiling, self._traffic, self.floor.energy_pj)
        self.log_energy = self._energy.log_pj

    def _words_per_cycle(self, count: Count, bandwidth: float) -> float:
        level = self.space.accelerator.levels[count.level]
        return bandwidth * level.word_bits / self.space.bits(count.tensor, count.level)

    def _most_cycles(self) -> float:
        space = self.space
        cycles = float(math.prod(max(sizes) for sizes in space.sizes.values()) * space.accelerator.mac.cycles)
        for count in self._counts:
            for bandwidth in space.accelerator.levels[count.level].bandwidths.values():
                cycles += count.high / self._words_per_cycle(count, bandwidth)
        return cycles + 1

    def _tiles_fit_levels(self) -> Iterator[Sum]:
        for index, level in enumerate(self.space.accelerator.levels):
            if not level.usable_bits:
                continue
            terms = []
            for traffic in self._traffic:
                if tile := traffic.tiles.get(index):
                    tensor, where = traffic.tensor, (level.name, traffic.tensor.name)
                    bits, kept = self.space.bits(tensor, index), self.tiling.keep[tensor.name, index]
                    whole = tile_fits(self.tiling, tensor, index, tile)
                    observe = partial(_tile_bits, index, tensor.name, bits)
                    terms.append(Term(where, tile.log_words + log(bits), bits, whole * bits, kept, observe))
            if len(terms) > 1 and sum(term.high for term in terms) > level.usable_bits:
                capacity = Sum(self.builder, "capacity", terms, log(level.usable_bits), level.usable_bits)
                capacity.expect(level.usable_bits)
                yield capacity

    def _cycles_cover_compute(self) -> None:
        steps = self.tiling.log_loops(self.space.dimensions, range(self.space.depth), ["temporal"])
        self.builder.at_least(
            self.log_cycles, steps + log(self.space.accelerator.mac.cycles), "compute_cycles"
        )

    def _cycles_cover_bandwidths(self) -> Iterator[Sum]:
        for index, level in enumerate(self.space.accelerator.levels):
            for kind, bandwidth in level.bandwidths.items():
                terms = [
                    self._cycles_term(count, kind, self._words_per_cycle(count, bandwidth))
                    for count in self._counts
                    if count.level == index and count.access in _CARRIES[kind]
                ]
                yield Sum(self.builder, "bandwidth", terms, self.log_cycles, self.floor.cycles)

    def _cycles_term(self, count: Count, kind: str, rate: float) -> Term:
        return Term(
            (self.tiling.names[count.level], kind, count.tensor.name, count.access),
            count.log_words - log(rate),
            count.low / self.space.most_instances[count.level] / rate,
            count.high / rate,
            count.on,
            lambda cost: count.observe(cost) / rate,
        )

    def log_cost(self, objective: Objective) -> Linear:
        parts = {"energy": [self.log_energy], "latency": [self.log_cycles]}
        return total(parts.get(objective, [self.log_energy, self.log_cycles]))

    def aim(self, objective: Objective, limits: Figures) -> None:
        self.builder.problem.setObjective(self.log_cost(objective))
        if limits.energy_pj < math.inf:
            self.builder.at_most(self.log_energy, log(max(limits.energy_pj, LEAST_PJ)), "energy_limit")
        if limits.cycles < math.inf:
            self.builder.at_most(self.log_cycles, log(limits.cycles), "cycle_limit")

    def expect(self, ceiling: Figures) -> None:
        """Gives up on the mappings that cost more than `ceiling`, for a tighter relaxation of the others."""
        self._energy.sum.expect(max(ceiling.energy_pj, LEAST_PJ))
        for bandwidth in self._bandwidths:
            bandwidth.expect(ceiling.cycles)

    def separate(self, values: Values) -> None:
        """Adds the tangents that a fractional point most needs."""
        for each in (self._energy.sum, *self._bandwidths):
            each.separate(values, _SEPARATION_ERROR)
        for each in self._capacities:
            each.separate(values, 10 * _SEPARATION_ERROR)

    def surround(self, cost: Cost) -> None:
        """Tangents over every term's range and at one mapping, for a solver that cannot ask for more."""
        self.refine(cost, _EXPORT_ERROR / 1000)
        for each in (self._energy.sum, *self._bandwidths, *self._capacities):
            each.cover(_EXPORT_ERROR)
        for revisits in [count.revisits for count in self._counts if count.revisits]:
            for visits in (3, 4, 6, 8, 16, 32, 128):
                revisits.join_at(visits, _EXPORT_ERROR)

    def refine(self, cost: Cost, error: float) -> bool:
        """Makes the relaxation exact at one mapping, to within `error`. Returns whether it was not."""
        added = [each.touch(cost, error) for each in (self._energy.sum, *self._bandwidths)]
        added += [each.touch(cost, 0) for each in self._capacities]
        if cost.cycles * error < 1 and cost.cycles > cost.compute_cycles:
            added.append(self._cycles.round_up_to(cost.cycles))
        added.append(self._energy.round_up(cost, error))
        for count in self._counts:
            if count.revisits and count.observe(cost):
                may_limit = max(cost.levels[count.level].cycles.values(), default=0) >= cost.compute_cycles
                weight = (
                    1
                    if may_limit
                    else max(self._energy.observe(count, cost), LEAST_PJ) / max(cost.energy_pj, LEAST_PJ)
                )
                added.append(count.revisits.join_at(count.observe_visits(cost), error / weight))
        return any(added)

    def priority(self, variable: str) -> float:
        """How much branching on a variable is worth."""
        family, *index = variable.split(".")
        # Bypasses, and the choices at levels that tensors compete for, are judged by the traffic from
        # beneath them, so the inner ones are settled first.
        inward = 30 if family == "keep" else 3 if self._contested else 1
        depth = next((self._depths[part] for part in index if part in self._depths), 0)
        return float(_PRIORITIES.get(family, 1) * inward**depth)

    def exclude(self, values: Values) -> None:
        """Cuts off one solution's mapping, for when no refinement can tell it from its true cost."""
        switches = [*self.tiling.keep.values(), *(on for order in self._orders for _, on in order.variants)]
        changes = [1 - on if value_of(on, values) else on for on in switches if not is_one(on)]
        for power in (power for powers in self.tiling.powers.values() for power in powers):
            count = value_of(power.count, values)
            if count < power.most:
                changes.append(self.builder.binary("grows"))
                self.builder.at_least(power.count, (count + 1) * changes[-1], "grows")
            if count and any(len(sizes) > 1 for sizes in self.space.sizes.values()):
                changes.append(self.builder.binary("shrinks"))
                self.builder.at_most(
                    power.count, power.most - (power.most - count + 1) * changes[-1], "shrinks"
                )
        self.builder.at_least(total(changes), 1, "another_mapping")

    def draft(self, values: Values) -> PartialMapping:
        orders = [order.order(values) for order in self._orders]
        return PartialMapping(self.tiling.factors(values), orders, self.tiling.keeps(values))


def _tile_bits(index: int, tensor: str, bits: int, cost: Cost) -> float:
    counts = cost.levels[index].tensors.get(tensor)
    return 0 if counts is None else counts.tile * bits

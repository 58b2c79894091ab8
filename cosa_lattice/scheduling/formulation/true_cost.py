"""A relaxation of the cost model: its optimum is never above the cost of any legal mapping."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from cosa_lattice.scheduling.cost import Cost, clusters
from cosa_lattice.scheduling.draft import Draft
from cosa_lattice.scheduling.formulation.builder import H, Builder, Linear, is_one, log, total
from cosa_lattice.scheduling.formulation.concave import WholeNumber
from cosa_lattice.scheduling.formulation.fanout import loops_fit_fanouts, macs_in_use_are_in_range
from cosa_lattice.scheduling.formulation.sums import Sum, Term
from cosa_lattice.scheduling.formulation.symmetry import mirror_images_are_left_out
from cosa_lattice.scheduling.formulation.tiling import Tiling, Values, value_of
from cosa_lattice.scheduling.formulation.traffic import Count, Traffic, level_orders
from cosa_lattice.scheduling.formulation.windows import tile_fits
from cosa_lattice.scheduling.options import Objective
from cosa_lattice.scheduling.roofline import Figures, charged_fraction, roofline
from cosa_lattice.scheduling.space import Space

_ACCESSES = ("reads", "fills", "updates")
_EXPORT_ERROR = 1e-4
_CARRIES = {"read": ("reads",), "write": ("fills", "updates"), "shared": _ACCESSES}


class TrueCost:
    def __init__(self, space: Space, *, break_symmetry: bool = False) -> None:
        self.space = space
        self.builder = Builder("true_cost")
        self.tiling = Tiling(self.builder, space)
        self.floor = roofline(space)
        self._orders = level_orders(self.tiling)
        self._traffic = [Traffic(self.tiling, self._orders, tensor) for tensor in space.workload.tensors]
        self._counts = [count for traffic in self._traffic for count in traffic.counts]
        self._cycles = WholeNumber(self.builder, "cycles", (), self.floor.cycles, self._most_cycles())
        self.log_cycles = self._cycles.log_value
        self.log_energy = self.builder.variable("log_energy", low=log(self._least_energy))
        self._accesses: dict[int, WholeNumber] = {}

        loops_fit_fanouts(self.tiling)
        macs_in_use_are_in_range(self.tiling)
        if break_symmetry and H("sym"):
            mirror_images_are_left_out(self.tiling)
        self._capacities = list(self._tiles_fit_levels())
        self._cycles_cover_compute()
        self._bandwidths = list(self._cycles_cover_bandwidths())
        self._energy = self._energy_covers_accesses()

    @property
    def _least_energy(self) -> float:
        # A design can cost nothing, which has no logarithm.
        return self.floor.energy_pj or 1e-12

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
        self.builder.at_least(self.log_cycles, steps + log(self.space.accelerator.mac.cycles), "compute_cycles")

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

    def _energy_covers_accesses(self) -> Sum:
        space = self.space
        charged = [self._log_charged_instances(index) for index in range(space.depth)]
        terms = [self._energy_term(count, charged[count.level]) for count in self._counts if self._pj(count)]
        if pj := space.accelerator.mac.operation_pj:
            most = math.prod(max(sizes) for sizes in space.sizes.values())
            padded = most > space.workload.macs
            macs = self.tiling.log_loops(space.dimensions, range(space.depth)) if padded else log(most)
            low = space.workload.macs * pj
            terms.append(Term(("MAC",), macs + log(pj), low, most * pj, 1, lambda cost: cost.mac_energy_pj))
        return Sum(self.builder, "energy", terms, self.log_energy, self._least_energy)

    def _log_charged_instances(self, index: int) -> Linear:
        """The instances in use, or the number of clusters if that is less."""
        builder, name = self.builder, self.tiling.names[index]
        in_use, most = self.tiling.log_instances(index), self.space.most_instances[index]
        cap = clusters(self.space.accelerator, index)
        if cap >= most:
            return in_use
        capped, spared = builder.binary("capped", name), builder.variable("log_spared", name)
        builder.at_most(spared, log(most / cap) * capped, "cluster_cap", name, "reached")
        builder.at_most(spared, in_use - log(cap) * capped, "cluster_cap", name, "excess")
        return in_use - spared

    def _pj(self, count: Count) -> float:
        return self.space.accelerator.levels[count.level].access_pj[_ACCESSES.index(count.access)]

    def _words_per_access(self, count: Count) -> float:
        level = self.space.accelerator.levels[count.level]
        return level.block * level.word_bits / self.space.bits(count.tensor, count.level)

    def _observe_accesses(self, count: Count, cost: Cost) -> int:
        level = self.space.accelerator.levels[count.level]
        return -(-count.observe(cost) * self.space.bits(count.tensor, count.level) // (level.block * level.word_bits))

    def _observe_energy(self, count: Count, cost: Cost) -> float:
        charged = min(cost.levels[count.level].instances, clusters(self.space.accelerator, count.level))
        return self._observe_accesses(count, cost) * charged * self._pj(count)

    def _energy_term(self, count: Count, log_charged: Linear) -> Term:
        where = (self.tiling.names[count.level], count.tensor.name, count.access)
        block, pj = self._words_per_access(count), self._pj(count)
        log_accesses, high = count.log_words - log(block), count.high / block
        if not (1 / block).is_integer():
            high += self.space.most_instances[count.level]
            self._accesses[id(count)] = rounded = WholeNumber(self.builder, "accesses", where, 1, high)
            self.builder.at_least(rounded.log_value, log_accesses, "accesses", *where)
            log_accesses = rounded.log_value
        low = count.low / block * charged_fraction(self.space, count.level)
        observe = partial(self._observe_energy, count)
        return Term(where, log_accesses + log_charged + log(pj), low * pj, high * pj, count.on, observe)

    def log_cost(self, objective: Objective) -> Linear:
        parts = {"energy": [self.log_energy], "latency": [self.log_cycles]}
        return total(parts.get(objective, [self.log_energy, self.log_cycles]))

    def aim(self, objective: Objective, limits: Figures) -> None:
        self.builder.problem.setObjective(self.log_cost(objective))
        if limits.energy_pj < math.inf:
            self.builder.at_most(self.log_energy, log(max(limits.energy_pj, 1e-12)), "energy_limit")
        if limits.cycles < math.inf:
            self.builder.at_most(self.log_cycles, log(limits.cycles), "cycle_limit")

    def expect(self, ceiling: Figures) -> None:
        """Gives up on the mappings that cost more than `ceiling`, for a tighter relaxation of the others."""
        self._energy.expect(max(ceiling.energy_pj, 1e-12))
        for bandwidth in self._bandwidths:
            bandwidth.expect(ceiling.cycles)

    def separate(self, values: Values, error: float) -> None:
        for each in (self._energy, *self._bandwidths):
            each.separate(values, error)
        for each in self._capacities:
            each.separate(values, 20 * error)

    def surround(self, cost: Cost) -> None:
        """Tangents over every term's range and at one mapping, for a solver that cannot ask for more."""
        self.refine(cost, _EXPORT_ERROR / 1000)
        for each in (self._energy, *self._bandwidths, *self._capacities):
            each.cover(_EXPORT_ERROR)
        for count in self._counts:
            for visits in (3, 4, 6, 8, 16, 32, 128) if count.revisits else ():
                count.revisits.join_at(visits, _EXPORT_ERROR)

    def refine(self, cost: Cost, error: float) -> bool:
        """Makes the relaxation exact at one mapping, to within `error`. Returns whether it was not."""
        added = [each.touch(cost, error) for each in (self._energy, *self._bandwidths)]
        added += [each.touch(cost, 0) for each in self._capacities]
        if cost.cycles * error < 1 and cost.cycles > cost.compute_cycles:
            added.append(self._cycles.round_up_to(cost.cycles))
        for count in self._counts:
            if words := count.observe(cost):
                share = self._observe_energy(count, cost) / max(cost.energy_pj, 1e-12)
                if rounded := self._accesses.get(id(count)):
                    accesses = self._observe_accesses(count, cost)
                    if share * (1 - words / self._words_per_access(count) / accesses) > error:
                        added.append(rounded.round_up_to(accesses))
                if count.revisits:
                    level_cycles = max(cost.levels[count.level].cycles.values(), default=0)
                    weight = max(share, float(level_cycles >= cost.compute_cycles), 1e-12)
                    added.append(count.revisits.join_at(count.observe_visits(cost), error / weight))
        return any(added)

    def exclude(self, values: Values) -> None:
        """Cuts off one solution's mapping, for when no refinement can tell it from its true cost."""
        switches = [*self.tiling.keep.values(), *(on for order in self._orders for _, on in order.choices)]
        changes = [1 - on if value_of(on, values) else on for on in switches if not is_one(on)]
        for power in (power for powers in self.tiling.powers.values() for power in powers):
            count = value_of(power.count, values)
            if count < power.most:
                changes.append(self.builder.binary("grows"))
                self.builder.at_least(power.count, (count + 1) * changes[-1], "grows")
            if count and any(len(sizes) > 1 for sizes in self.space.sizes.values()):
                changes.append(self.builder.binary("shrinks"))
                self.builder.at_most(power.count, power.most - (power.most - count + 1) * changes[-1], "shrinks")
        self.builder.at_least(total(changes), 1, "another_mapping")

    def draft(self, values: Values) -> Draft:
        orders = [order.order(values) for order in self._orders]
        return Draft(self.tiling.factors(values), orders, self.tiling.keeps(values))


def _tile_bits(index: int, tensor: str, bits: int, cost: Cost) -> float:
    counts = cost.levels[index].tensors.get(tensor)
    return 0 if counts is None else counts.tile * bits

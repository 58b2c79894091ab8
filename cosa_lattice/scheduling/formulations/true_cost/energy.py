"""Energy: each count of accesses, rounded up to blocks, times its price and the instances charged."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from cosa_lattice.scheduling.cost.model import Cost, clusters
from cosa_lattice.scheduling.cost.roofline import charged_fraction
from cosa_lattice.scheduling.formulations.common.builder import Linear, is_one, log
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.chords import WholeNumber
from cosa_lattice.scheduling.formulations.true_cost.tangents import Sum, Term
from cosa_lattice.scheduling.formulations.true_cost.traffic import ACCESSES, Count, Traffic

LEAST_PJ = 1e-12
"""Stands in for an energy of nothing, which has no logarithm."""


class Energy:
    def __init__(self, tiling: Tiling, traffic: list[Traffic], floor: float) -> None:
        self._tiling, self._builder, self._space = tiling, tiling.builder, tiling.space
        floor = max(floor, LEAST_PJ)
        self.log_pj = self._builder.variable("log_energy", low=log(floor))
        self._rounded: dict[Count, WholeNumber] = {}
        charged = [self._log_charged_instances(index) for index in range(self._space.depth)]
        counts = [count for each in traffic for count in each.counts if self._pj(count)]
        self._terms = {count: self._access_term(count, charged[count.level]) for count in counts}
        self.sum = Sum(
            self._builder, "energy", [*self._terms.values(), *self._mac_term()], self.log_pj, floor
        )
        for each in traffic:
            self._some_level_serves(each)

    def _pj(self, count: Count) -> float:
        return self._space.accelerator.levels[count.level].access_pj[ACCESSES.index(count.access)]

    def _words_per_access(self, count: Count) -> float:
        level = self._space.accelerator.levels[count.level]
        return level.block * level.word_bits / self._space.bits(count.tensor, count.level)

    def _least_pj_per_word(self, count: Count) -> float:
        return self._pj(count) / self._words_per_access(count) * charged_fraction(self._space, count.level)

    def _mac_term(self) -> Iterator[Term]:
        space = self._space
        if pj := space.accelerator.mac.operation_pj:
            least, most = space.workload.macs, math.prod(max(sizes) for sizes in space.sizes.values())
            macs = self._tiling.log_loops(space.dimensions, range(space.depth)) if most > least else log(most)
            yield Term(("MAC",), macs + log(pj), least * pj, most * pj, 1, lambda cost: cost.mac_energy_pj)

    def _log_charged_instances(self, index: int) -> Linear:
        """The instances in use, or the number of clusters if that is less."""
        builder, name = self._builder, self._tiling.names[index]
        in_use, most = self._tiling.log_instances(index), self._space.most_instances[index]
        cap = clusters(self._space.accelerator, index)
        if cap >= most:
            return in_use
        capped, spared = builder.binary("capped", name), builder.variable("log_spared", name)
        builder.at_most(spared, log(most / cap) * capped, "cluster_cap", name, "reached")
        builder.at_most(spared, in_use - log(cap) * capped, "cluster_cap", name, "excess")
        return in_use - spared

    def _access_term(self, count: Count, log_charged: Linear) -> Term:
        where = (self._tiling.names[count.level], count.tensor.name, count.access)
        block, pj = self._words_per_access(count), self._pj(count)
        log_accesses, high = count.log_words - log(block), count.high / block
        if not (1 / block).is_integer():
            high += self._space.most_instances[count.level]
            self._rounded[count] = rounded = WholeNumber(self._builder, "accesses", where, 1, high)
            self._builder.at_least(rounded.log_value, log_accesses, "accesses", *where)
            log_accesses = rounded.log_value
        low, observe = count.low * self._least_pj_per_word(count), partial(self.observe, count)
        return Term(where, log_accesses + log_charged + log(pj), low, high * pj, count.on, observe)

    def _some_level_serves(self, traffic: Traffic) -> None:
        """What passes a level is served by it or by one above, at no less than the lowest of their prices.

        Without this, a level that half keeps a tensor would take all its traffic and pay for none of it.
        """
        serving = [count for count in traffic.counts if count.access == traffic.serves]
        paying: list[Term] = []
        owed: list[tuple[Term, float]] = []
        price = 0.0
        for count in serving:
            own = self._least_pj_per_word(count)
            if not own or not (price or is_one(count.on)):
                price = 0.0
            elif is_one(count.on):
                paying, owed, price = [self._terms[count]], [(self._terms[count], 1.0)], own
            else:
                lowest = min(price, own)
                passing = traffic.log_passing(count.level) + log(lowest)
                floor = Term(
                    (*self._terms[count].index, "passing"),
                    passing,
                    count.low * lowest,
                    count.high * lowest,
                    1,
                    lambda _: 0,
                )
                # The price of a word served further out is this one plus the differences on the way.
                owed = [*owed[:-1], (owed[-1][0], 1 - lowest / price), (floor, 1.0)]
                paying, price = [*paying, self._terms[count]], lowest
                self.sum.outweigh(paying, owed, "some_level_serves")

    def _observe_accesses(self, count: Count, cost: Cost) -> int:
        level = self._space.accelerator.levels[count.level]
        bits = count.observe(cost) * self._space.bits(count.tensor, count.level)
        return -(-bits // (level.block * level.word_bits))

    def observe(self, count: Count, cost: Cost) -> float:
        charged = min(cost.levels[count.level].instances, clusters(self._space.accelerator, count.level))
        return self._observe_accesses(count, cost) * charged * self._pj(count)

    def round_up(self, cost: Cost, error: float) -> bool:
        """Rounds up the accesses of one mapping, where that adds more than `error` of its energy."""
        added = []
        for count, rounded in self._rounded.items():
            if accesses := self._observe_accesses(count, cost):
                unused = 1 - count.observe(cost) / self._words_per_access(count) / accesses
                if unused * self.observe(count, cost) > error * cost.energy_pj:
                    added.append(rounded.round_up_to(accesses))
        return any(added)

"""Energy: each count of accesses, rounded up to blocks, times its price and the instances charged."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import inf, log

import pulp

from cosa_lattice.milp.formulation import Index, Linear, is_one
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import least_instance_cycles
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.formulations.common.hardware import NEGLIGIBLE_SHARE, Figure
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import Portion, Sum, Summand, WholeNumber
from cosa_lattice.scheduling.formulations.true_cost.variables.traffic import Traffic, WordCount


@dataclass(frozen=True, eq=False)
class ClusterCap:
    """A level with fewer `clusters` than instances. `reached` is 1 if no more instances are charged for."""

    level: int
    clusters: Figure
    reached: pulp.LpVariable
    log_spared: pulp.LpVariable


@dataclass(frozen=True, eq=False)
class LeastService:
    """The portions of the levels that may serve a tensor, and a weighted sum that they add up to at least."""

    paying: list[Portion]
    owed: list[tuple[Portion, float]]


class Energy:
    """The logarithm of a mapping's energy in pJ, as a sum over its counts of words, its MACs and its leakage.

    `least_pj` is below every energy but one of nothing, which has no logarithm, and stands in for that.
    """

    def __init__(
        self, tiling: Tiling, traffic: list[Traffic], floor: float, cycles: WholeNumber, cycle_pj: float
    ) -> None:
        self._tiling, self._named, self._space = tiling, tiling.named, tiling.space
        self._design = design = self._space.accelerator.priced
        self._hardware = hardware = tiling.hardware
        levels = range(self._space.depth)
        self._prices = [hardware.prices(index) for index in levels]
        self._clusters = [hardware.clusters(index) for index in levels]
        self._charged_fractions = [hardware.charged_fraction(index) for index in levels]
        prices = [Figure(design.mac.operation_pj), *(pj for level in self._prices for pj in level)]
        prices += [*(pj for _, pj in hardware.ungated_leaks()), *hardware.gated_leaks().values()]
        least = min(price.least_above_zero for price in prices)
        self.least_pj = (least if least < inf else 1.0) / 2
        floor = max(floor + cycle_pj * cycles.low, self.least_pj)
        self._negligible_pj = floor * NEGLIGIBLE_SHARE
        self.log_pj = self._named.continuous("log_energy", low=log(floor))
        self.cluster_caps: list[ClusterCap] = []
        self.rounded: dict[WordCount, WholeNumber] = {}
        """The accesses of the counts whose words do not always fill the last block."""
        charged = [self._log_charged_instances(index) for index in levels]
        counts = [count for each in traffic for count in each.counts if self._price(count).high]
        self._summands = {count: self._summand(count, charged[count.level]) for count in counts}
        summands = [*self._summands.values(), *self._mac_summand(), *self._leakage(cycles, cycle_pj)]
        self.sum = Sum(self._named, "energy", (), summands, self.log_pj, floor)
        self.least_services = [service for each in traffic for service in self._least_services(each)]

    def words_per_access(self, count: WordCount) -> float:
        """How many of the count's words one access moves."""
        level = self._space.accelerator.levels[count.level]
        return level.block * level.word_bits / count.bits

    def accesses(self, count: WordCount, cost: Cost) -> int:
        """The accesses that a count takes for one instance, in the cost of a mapping."""
        level = self._space.accelerator.levels[count.level]
        return -(-count.words(cost) * exact(count.bits) // (level.block * level.word_bits))

    def pj(self, count: WordCount, cost: Cost) -> float:
        """The energy of a count over all instances, in the cost of a mapping."""
        charged = min(cost.levels[count.level].instances, self._clusters[count.level].at(cost))
        return self.accesses(count, cost) * charged * self._price(count).at(cost)

    def _price(self, count: WordCount) -> Figure:
        read, fill, update = self._prices[count.level]
        return {"reads": read, "fills": fill}.get(count.access, update)

    def _least_pj_per_word(self, count: WordCount) -> float:
        price = self._price(count).low / self.words_per_access(count)
        return price * self._charged_fractions[count.level]

    def _mac_summand(self) -> Iterator[Summand]:
        space = self._space
        if pj := self._design.mac.operation_pj * space.member.steps:
            least, most = space.workload.macs, space.most_macs
            macs = self._tiling.log_loops(space.dimensions, range(space.depth)) if most > least else log(most)
            yield Summand(("MAC",), macs + log(pj), least * pj, most * pj, 1, lambda cost: cost.mac_energy_pj)

    def _leakage(self, cycles: WholeNumber, cycle_pj: float) -> Iterator[Summand]:
        """What leaks under every mapping, with any price of a cycle; and what each gated part leaks."""
        for name, pj in self._hardware.ungated_leaks(cycle_pj):
            log_pj = cycles.log_value + self._log_price(pj, name, cycles.high)
            low, high = cycles.low * pj.low, cycles.high * pj.high
            yield Summand(name, log_pj, low, high, 1, partial(_ungated_pj, pj))
        for index, own in self._hardware.gated_leaks().items():
            name = self._design.parts[index][0].name, "leakage"
            most = cycles.high * self._space.most_instances[index]
            yield Summand(
                name,
                cycles.log_value + self._tiling.log_instances(index) + self._log_price(own, name, most),
                least_instance_cycles(self._space, index, cycles.low) * own.low,
                most * own.high,
                1,
                partial(_gated_pj, index, own, self._hardware.mac_count()),
            )

    def _log_price(self, pj: Figure, index: Index, most: float) -> Linear:
        """The logarithm of a price that is paid at `most` so many times."""
        return pj.log(index, self._negligible_pj / most)

    def _log_charged_instances(self, level: int) -> pulp.LpAffineExpression:
        """The instances in use, or the number of clusters if that is less."""
        in_use, name = self._tiling.log_instances(level), self._tiling.levels[level]
        cap = self._clusters[level]
        if cap.low >= self._space.most_instances[level]:
            return in_use
        reached, spared = self._named.binary("capped", name), self._named.continuous("log_spared", name)
        self.cluster_caps.append(ClusterCap(level, cap, reached, spared))
        return in_use - spared

    def _summand(self, count: WordCount, log_charged: pulp.LpAffineExpression) -> Summand:
        index = (self._tiling.levels[count.level], count.tensor.name, count.access)
        block, pj = self.words_per_access(count), self._price(count)
        log_accesses: Linear = count.log_words - log(block)
        high = count.high / block
        if not (1 / block).is_integer():
            high += self._space.most_instances[count.level]
            self.rounded[count] = WholeNumber.new(self._named, "accesses", index, 1, high)
            log_accesses = self.rounded[count].log_value
        log_pj = log_charged + log_accesses + self._log_price(pj, index, high)
        low = count.low * self._least_pj_per_word(count)
        return Summand(index, log_pj, low, high * pj.high, count.on, partial(self.pj, count))

    def _least_services(self, traffic: Traffic) -> Iterator[LeastService]:
        """For each level that may be bypassed: what it and those above pay for the words that pass it."""
        paying: list[Summand] = []
        owed: list[tuple[Summand, float]] = []
        price = 0.0
        for count in [count for count in traffic.counts if count.access == traffic.serves]:
            own = self._least_pj_per_word(count)
            if not own or not (price or is_one(count.on)):
                price = 0.0
            elif is_one(count.on):
                paying, owed, price = [self._summands[count]], [(self._summands[count], 1.0)], own
            else:
                lowest, index = min(price, own), (*self._summands[count].index, "passing")
                log_pj = traffic.log_passing(count.level) + log(lowest)
                passing = Summand(index, log_pj, count.low * lowest, count.high * lowest, 1, lambda _: 0)
                # The price of a word served further out is this one plus the differences on the way.
                owed = [*owed[:-1], (owed[-1][0], 1 - lowest / price), (passing, 1.0)]
                paying, price = [*paying, self._summands[count]], lowest
                portion = self.sum.portion
                yield LeastService([*map(portion, paying)], [(portion(each), part) for each, part in owed])


def _ungated_pj(pj: Figure, cost: Cost) -> float:
    return cost.cycles * pj.at(cost)


def _gated_pj(index: int, pj: Figure, macs: Figure, cost: Cost) -> float:
    in_use = [*(level.instances for level in cost.levels), cost.utilisation * macs.at(cost)]
    return in_use[index] * cost.cycles * pj.at(cost)

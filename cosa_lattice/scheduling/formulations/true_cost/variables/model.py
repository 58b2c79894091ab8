"""All the variables of the true-cost model, and the values that a mapping's cost gives them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import log

import pulp

from cosa_lattice.milp.formulation import Linear, is_one
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import Figures, roofline
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.formulations.common.model import MappingModel
from cosa_lattice.scheduling.formulations.true_cost.variables.cycles import Cycles
from cosa_lattice.scheduling.formulations.true_cost.variables.energy import Energy
from cosa_lattice.scheduling.formulations.true_cost.variables.reuse import Reuse
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import (
    LOWEST_LOG_SHARE,
    PERCENT,
    Capacity,
    Sum,
    Summand,
)
from cosa_lattice.scheduling.formulations.true_cost.variables.traffic import Traffic, WordCount
from cosa_lattice.scheduling.mapspace.divisors import exponent
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.stopping import Deadline


class TrueCostVariables(MappingModel):
    """A mapping's variables, and the logarithms of its traffic, its energy and its cycles.

    One integer counts the equal primes of a loop. `budgets` limit energy and cycles. `break_symmetry` leaves
    out mappings that tie with another, which a user's own rows might tell apart. With `cycle_pj`, the energy
    includes that much for each cycle.
    """

    def __init__(
        self,
        space: Mapspace,
        budgets: Figures,
        deadline: Deadline | None,
        break_symmetry: bool,
        cycle_pj: float,
    ) -> None:
        self.budgets, self._break_symmetry, self._cycle_pj = budgets, break_symmetry, cycle_pj
        self.n: dict[tuple[str, int, Slot], pulp.LpVariable] = {}
        super().__init__("true_cost", space, deadline)

    def _count_prime(self, dimension: str, prime: int, most: dict[Slot, int]) -> dict[Slot, Linear]:
        for (index, kind), count in most.items():
            level = self.space.accelerator.levels[index].name
            self.n[dimension, prime, (index, kind)] = self.integer(
                "n", dimension, prime, level, kind, high=count
            )
        return {slot: self.n[dimension, prime, slot] for slot in most}

    def _prime_values(self, mapping: Mapping) -> dict[str, float]:
        return {
            count.name: exponent(mapping.factor(name, *slot), prime)
            for (name, prime, slot), count in self.n.items()
        }

    def _add_variables(self) -> None:
        space = self.space
        self.floor = roofline(space)
        self.reuse = Reuse(self.tiling, break_symmetry=self._break_symmetry)
        self.orders = self.reuse.orders
        self.traffic = [Traffic(self.tiling, self.tiles, self.reuse, each) for each in space.workload.tensors]
        self.counts = [count for traffic in self.traffic for count in traffic.counts]
        self.time = Cycles(self.tiling, self.traffic, self.floor.cycles)
        self.cycles, self.log_cycles = self.time.number, self.time.number.log_value
        self.capacities = list(self._capacities())
        self.energy = Energy(self.tiling, self.traffic, self.floor.energy_pj, self.cycles, self._cycle_pj)
        self.log_energy = self.energy.log_pj
        self.cost_logarithms = self.log_energy, self.log_cycles
        self.hardware_sums: list[Sum] = []
        """The sums that follow from the design alone, where the model chooses that."""

    def log_cost(self, objective: str) -> pulp.LpAffineExpression:
        """The logarithm of the energy, the cycles or their product."""
        parts = {"energy": [self.log_energy], "latency": [self.log_cycles]}
        return pulp.lpSum(parts.get(objective, [self.log_energy, self.log_cycles]))

    def limited(self, limits: Figures) -> list[tuple[pulp.LpVariable, float]]:
        """The logarithm of each cost, with the most that the cost may be."""
        most_pj = max(limits.energy_pj, self.energy.least_pj)
        return [(self.log_energy, most_pj), (self.log_cycles, max(limits.cycles, 0.5))]

    def true_values(self, mapping: Mapping, cost: Cost) -> dict[str, float]:
        """The values that a mapping gives to its own variables, to `cost_variables` and to every share."""
        values = {
            self.log_energy.name: log(max(cost.energy_pj, self.energy.least_pj)),
            self.log_cycles.name: log(cost.cycles),
        }
        values |= {words.name: log(count.words(cost)) for count, words in self._plain_counts()}
        return values | self._share_values(cost) | self.encode(mapping)

    def cost_variables(self) -> list[pulp.LpVariable]:
        """The variables that stand for a figure of a mapping's cost, and that the rows hold from below."""
        counts = [words for _, words in self._plain_counts()]
        shares = [portion.percent for capacity in self.capacities for portion in capacity.portions]
        return [self.log_energy, self.log_cycles, *counts, *shares]

    def _totals(self, cost: Cost) -> list[tuple[Sum, float]]:
        """Each sum, with its total in the cost of a mapping."""
        return [
            (self.energy.sum, max(cost.energy_pj, self.energy.least_pj)),
            *((total, cost.cycles) for total in self.time.sums),
            *((capacity, capacity.bits.at(cost)) for capacity in self.capacities),
        ]

    def _share_values(self, cost: Cost) -> dict[str, float]:
        """The true shares of a mapping's energy, and of each of its bandwidths and capacities."""
        values = {}
        for total, whole in self._totals(cost):
            for portion in total.portions:
                share = portion.summand.value(cost) / whole
                values[portion.percent.name] = PERCENT * share
                values[portion.log_share.name] = max(log(share), LOWEST_LOG_SHARE) if share else 0
        return values

    def _plain_counts(self) -> list[tuple[WordCount, pulp.LpVariable]]:
        """The counts that exist in every mapping and are one variable, with that variable."""
        counts = [count for count in self.counts if is_one(count.on)]
        return [(count, count.log_words) for count in counts if isinstance(count.log_words, pulp.LpVariable)]

    def _capacities(self) -> Iterator[Capacity]:
        """The bits of the tiles at each level that several of them could overfill."""
        for index, level in enumerate(self.space.accelerator.levels):
            summands = [
                self._tile_bits(each, index)
                for each in self.traffic
                if index in each.levels and self.space.takes_room(each.tensor, index)
            ]
            room = self.hardware.room(index)
            if room.low and len(summands) > 1 and sum(summand.high for summand in summands) > room.low:
                yield Capacity(self, level.name, summands, room)

    def _tile_bits(self, traffic: Traffic, level: int) -> Summand:
        tensor = traffic.tensor
        bits = wide = self.space.bits(tensor, level)
        log_bits = traffic.tiles[level].log_words + log(bits)
        if unfinished := traffic.unfinished.get(level):
            wide = self.space.widths.unfinished[level]
            log_bits = log_bits + log(wide / bits) * unfinished.on
        most, value = (
            self.space.most_words(tensor) * wide,
            partial(_tile_bits, level, tensor.name, bits, wide),
        )
        return Summand(traffic.index(level), log_bits, bits, most, traffic.kept[level], value)


def _tile_bits(level: int, tensor: str, bits: float, wide: float, cost: Cost) -> float:
    counts = cost.levels[level].tensors.get(tensor)
    return 0 if counts is None else counts.tile * (wide if counts.unfinished else bits)

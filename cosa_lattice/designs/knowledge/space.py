"""The designs of one run, with all that it has learnt of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.known_costs import KnownCosts
from cosa_lattice.designs.knowledge.regime_knowledge import RegimeKnowledge
from cosa_lattice.designs.knowledge.solves import Solves
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.designs.knowledge.work import Work
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.table import DesignTable, Hardware
from cosa_lattice.scheduling.results import PJ_PER_JOULE
from cosa_lattice.sweeps.networks import WeightedNetwork

NetworksAt = Callable[[Mapping[str, int]], Sequence[WeightedNetwork]]
"""The networks at one setting of the varied sizes."""


class Guess(NamedTuple):
    """A guess at the totals, without ungated leakage, and at their value. With none, all is infinite."""

    energy_pj: float = math.inf
    cycles: float = math.inf
    least_cycles: float = math.inf
    value: float = math.inf

    def breaks(self, goal: NetworkGoal) -> bool:
        """Whether it is over a goal's limit on cycles or on power."""
        too_hot = self.energy_pj > (goal.most_pj_a_cycle - goal.leak_pj) * self.cycles
        return too_hot or self.least_cycles > goal.most_cycles


class DesignSpace:
    """A table of designs, the networks that each runs, and the knowledge of each regime.

    Attributes:
        unfused: For a fused run, the same designs without fusion, which are far quicker to learn about.
        swept: The designs whose solves a sweep has stored and this run has not yet taken, each with its gap.
    """

    def __init__(
        self, table: DesignTable, networks: NetworksAt, options: DesignOptions, solves: Solves
    ) -> None:
        self.table, self.solves, self._networks, self._options = table, solves, networks, options
        plain = replace(options, fuse=False, online_softmax=False)
        self.unfused = DesignSpace(table, networks, plain, solves) if options.fuse else None
        self.swept: dict[int, float] = {}
        self._work: dict[Hashable, Work] = {}
        self._knowledge: dict[int, RegimeKnowledge] = {}

    def knowledge(self, regime: int) -> RegimeKnowledge:
        """What is known of the designs of one regime."""
        if regime not in self._knowledge:
            dims = self.table.grid.dims(self.table.values(int(np.argmax(self.table.regimes == regime))))
            if (key := tuple(dims.items())) not in self._work:
                self._work[key] = Work(self._networks(dims), self._options)
            unfused = self.unfused.knowledge(regime) if self.unfused else None
            self._knowledge[regime] = RegimeKnowledge(self._work[key], self._options, self.solves, unfused)
        return self._knowledge[regime]

    def lift_node_limit(self) -> None:
        """From now on only time ends a solve, and those that ended short may be made again."""
        self.solves.limit_nodes = False
        for knowledge in self._knowledge.values():
            knowledge.reopen()

    def hardware(self, index: int) -> Hardware:
        """The hardware of one design."""
        return self.table.optimistic(np.array([index]))

    def known_costs(self, hardware: Hardware) -> KnownCosts:
        """What is known of some hardware now."""
        return KnownCosts(self.knowledge(hardware.regime), hardware)

    def goal(self, hardware: Hardware, options: DesignOptions) -> NetworkGoal:
        """The objective and the limits of some options, on some hardware."""
        hz, watts = self.table.grid.base.clock_hz, options.max_watts
        return NetworkGoal(
            options.schedule_objective,
            hardware.leak_pj,
            options.max_cycles or math.inf,
            watts * PJ_PER_JOULE / hz if watts and hz else math.inf,
            self.knowledge(hardware.regime).work.amount,
        )

    def guess(self, hardware: Hardware, goal: NetworkGoal, price: float) -> Guess:
        """A quick guess at some hardware's totals, at a price of a cycle."""
        knowledge = self.knowledge(hardware.regime)
        guesses = knowledge.guess(hardware, [price, math.inf] if goal.most_cycles < math.inf else [price])
        if not guesses:
            return self.unfused.guess(hardware, goal, price) if self.unfused else Guess()
        counts, more = knowledge.work.counts, knowledge.work.elementwise(hardware)
        totals = [(float(counts @ pj) + more.energy_pj, float(counts @ n) + more.cycles) for pj, n in guesses]
        return Guess(*totals[0], least_cycles=totals[-1][1], value=goal.value(*totals[0]))

    def sweep_solves(self, designs: np.ndarray) -> int:
        """The solves that a sweep of some designs makes."""
        regimes, counts = np.unique(self.table.regimes[designs], return_counts=True)
        return sum(
            len(self.knowledge(r).work.parts) * n
            for r, n in zip(regimes.tolist(), counts.tolist(), strict=True)
        )

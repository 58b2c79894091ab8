"""What a limit on power rules out.

A design is judged running its best schedule, and none is slowed to save power. So the limit rules a design
out once all that are slow enough to meet it are proved worse than a schedule that it is known to have.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from cosa_lattice.designs.knowledge.known_costs import KnownCosts, Points
from cosa_lattice.designs.knowledge.regime_knowledge import Request
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.designs.search.next_solves import NextSolves
from cosa_lattice.scheduling.data.options import Options

# Solves are made to rule a box out only if it seems to be over the limit by this fraction.
_LEAST_EXCESS = 0.04
_LOOSEST_ENERGY = 0.08


def without_power(goal: NetworkGoal) -> NetworkGoal:
    """The goal that a design's schedule is chosen for."""
    return replace(goal, most_pj_a_cycle=math.inf)


class PowerLimit:
    """The limit of a goal, on the designs between an optimistic and a pessimistic hardware."""

    def __init__(
        self, goal: NetworkGoal, optimistic: KnownCosts, pessimistic: KnownCosts, gap: float
    ) -> None:
        self._goal, self._optimistic, self._pessimistic, self._gap = goal, optimistic, pessimistic, gap

    def with_slowest_best(self) -> NetworkGoal:
        """The goal with a limit on cycles that the best schedule of none of the designs passes."""
        if not self._optimistic.lower:
            return self._goal
        least_pj = [float(part.energy_pj[-1]) for part in self._optimistic.lower_parts]
        slowest = self._slowest_best(least_pj, self._pessimistic.known_parts)
        return replace(self._goal, most_cycles=min(self._goal.most_cycles, slowest))

    def solves(self, smallest: KnownCosts) -> tuple[KnownCosts, list[Request]]:
        """The solves that may rule all the designs out, and where to make them.

        Mappings of the `smallest` design show how fast all are, and bounds on energy how much they draw.
        """
        optimistic, pessimistic, goal = self._optimistic, self._pessimistic, without_power(self._goal)
        if not all(each.lower and each.estimated for each in (optimistic, pessimistic, smallest)):
            return optimistic, []
        least_pj = [float(points.energy_pj.min()) for points in optimistic.estimated_parts]
        estimated, known = (
            self._excess(least_pj, each) for each in (pessimistic.estimated_parts, pessimistic.known_parts)
        )
        if estimated >= _LEAST_EXCESS and known < max(estimated / 2, _LEAST_EXCESS):
            goal = replace(goal, leak_pj=smallest.hardware.leak_pj)
            if requests := NextSolves(smallest, goal, self._gap).for_guessed(estimated / 4):
                return smallest, requests
        if known < _LEAST_EXCESS:
            return optimistic, []
        # The energy enters twice: it draws the power, and it limits the cycles of a schedule of some EDP.
        allowed = min(_LOOSEST_ENERGY, 1 - (1 + known) ** -0.5)
        return optimistic, NextSolves(optimistic, goal, self._gap).at_price(0.0, allowed)

    def _excess(self, least_pj: Sequence[float], schedules: Sequence[Points]) -> float:
        """The fraction by which each design's power is above the limit, or more. It may be below 0."""
        slowest = min(self._goal.most_cycles, self._slowest_best(least_pj, schedules))
        return (self._total(least_pj) / slowest + self._goal.leak_pj) / self._goal.most_pj_a_cycle - 1

    def _total(self, least_pj: Sequence[float]) -> float:
        parts = zip(self._optimistic.counts, least_pj, strict=True)
        return self._optimistic.elementwise.energy_pj + sum(count * pj for count, pj in parts)

    def _slowest_best(self, least_pj: Sequence[float], schedules: Sequence[Points]) -> float:
        """The most cycles of a best schedule, where parts take this energy or more and have these schedules.

        That is the best for the networks together, or the one that has each layer at its own best.
        """
        goal, pessimistic = self._goal, self._pessimistic
        if (totals := pessimistic.hull(schedules)) is None:
            return math.inf
        margin = 1 + max(self._gap, Options().target_gap)
        dearest = replace(goal, leak_pj=pessimistic.hardware.leak_pj)
        values = dearest.value(totals.energy_pj, totals.cycles)[totals.cycles <= goal.most_cycles]
        together = (
            goal.slowest_within(margin * values.min(), self._total(least_pj)) if len(values) else math.inf
        )

        goal, dearest = replace(goal, work=1.0), replace(dearest, work=1.0)
        each_alone = pessimistic.elementwise.cycles
        for count, points, own_pj in zip(pessimistic.counts, schedules, least_pj, strict=True):
            best = dearest.value(points.energy_pj, points.cycles).min()
            each_alone += count * goal.slowest_within(margin * best, own_pj)
        return float(max(together, each_alone))

"""What a limit on power rules out.

A design is judged running its best schedule, and none is slowed to save power. So the limit rules a design
out once all that are slow enough to meet it are proved worse than a schedule that it is known to have.
"""

from __future__ import annotations

import math
from dataclasses import replace

from cosa_lattice.designs.knowledge.outlook import Outlook
from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.scheduling.data.options import Options


def without_power(goal: NetworkGoal) -> NetworkGoal:
    """The goal that a design's schedule is chosen for."""
    return replace(goal, most_pj_a_cycle=math.inf)


def with_slowest_best(
    goal: NetworkGoal, optimistic: Outlook, pessimistic: Outlook, gap: float
) -> NetworkGoal:
    """The goal with a limit on cycles that the best schedule of no design of a box passes.

    That is the best for the networks together, or the one that has each layer at its own best.
    """
    lower, known = optimistic.lower, pessimistic.known
    if goal.most_pj_a_cycle == math.inf or lower is None or known is None:
        return goal
    margin, dearest = 1 + max(gap, Options().target_gap), replace(goal, leak_pj=pessimistic.hardware.leak_pj)
    values = dearest.value(known.energy_pj, known.cycles)[known.cycles <= goal.most_cycles]
    if not len(values):
        return goal
    together = goal.slowest_within(margin * values.min(), lower.energy_pj[-1])
    own, own_dearest = replace(goal, work=1.0), replace(dearest, work=1.0)
    each_alone = pessimistic.elementwise.cycles + sum(
        count
        * own.slowest_within(
            margin * own_dearest.value(points.energy_pj, points.cycles).min(), part.energy_pj[-1]
        )
        for count, points, part in zip(
            optimistic.counts, pessimistic.known_parts, optimistic.lower_parts, strict=True
        )
    )
    return replace(goal, most_cycles=min(goal.most_cycles, float(max(together, each_alone))))

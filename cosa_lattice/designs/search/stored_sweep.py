"""Takes into a search what a sweep has stored of the same designs."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cosa_lattice.designs.knowledge.tradeoff import NetworkGoal
from cosa_lattice.designs.search.boxes import BoxSearch
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps.record import SolveRecord


def take_sweep(search: BoxSearch, deadline: Deadline) -> int | None:
    """Bounds each design that a sweep has solved, and learns the mappings of those that this leaves open.

    Returns the most promising of them, if there is any.
    """
    space, options, state = search.space, search.options, search.state
    gaps = sorted({0.0, options.gap / 2, options.gap, Options().target_gap})
    for index in range(space.table.grid.size):
        if deadline.passed:
            break
        knowledge, design = space.knowledge(int(space.table.regimes[index])), space.table.design(index)
        for gap in gaps:
            if records := space.solves.stored(knowledge.sweep_solves(design, gap)):
                goal = NetworkGoal(options.schedule_objective, 0.0, work=knowledge.work.amount)
                state.raise_bound(index, _bound(records, knowledge.work.counts, goal))
                space.swept[index] = gap
                # The others are likely to have been swept at the same gap.
                gaps = [gap, *(other for other in gaps if other != gap)]
                break
    within = space.swept.keys() & state.within_area.tolist()
    order = sorted(sorted(within), key=lambda index: state.rank(index, float(state.bounds[index])))
    for index in order:
        if len(state.open(np.array([index]))) and not deadline.passed:
            search.settle(index, deadline)
    return order[0] if order else None


def _bound(records: Sequence[SolveRecord], counts: Sequence[float], goal: NetworkGoal) -> float:
    """A bound on the totals. By Cauchy-Schwarz, the root of EDP is at least the sum of the roots."""
    if any(record.status == "infeasible" for record in records):
        return math.inf
    bounds = np.array([record.proved_bound(goal.objective) or 0.0 for record in records])
    if goal.objective == "edp":
        return float(counts @ np.sqrt(bounds) / goal.work) ** 2
    return float(counts @ bounds / goal.work)

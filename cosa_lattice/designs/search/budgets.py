"""Bounds one design under a limit on cycles, where prices of a cycle cannot.

Prices see only the convex hull of the schedules. So each layer's cycles are cut into ranges, each with a
bound on its energy, and the least combination of ranges is tightened by solves under budgets of cycles.
"""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.designs.knowledge.known_costs import KnownCosts
from cosa_lattice.designs.knowledge.regime_knowledge import Request
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING, NetworkGoal
from cosa_lattice.designs.search.combinations import combine
from cosa_lattice.designs.search.next_solves import rounded_gap
from cosa_lattice.scheduling.cost.roofline import Figures


def bound_by_budgets(costs: KnownCosts, goal: NetworkGoal, gap: float) -> tuple[float, list[Request]]:
    """A bound on the objective within the limit on cycles, and the solves that would raise it."""
    assert costs.lower
    spare = goal.most_cycles - costs.lower.cycles[0]
    ranges = [_ranges(costs, place, spare) for place in range(len(costs.counts))]
    if not all(len(firsts) for firsts, _, _ in ranges):
        return math.inf, []
    # A range's energy has its leakage, since that is what a solve under a budget bounds.
    fixed = costs.elementwise
    fixed = Figures(fixed.energy_pj + goal.leak_pj * fixed.cycles, fixed.cycles)
    points = [(firsts, least_pj) for firsts, least_pj, _ in ranges]
    cycles, energy_pj, picks = combine(points, costs.counts, fixed, goal.most_cycles, as_bound=True)
    if not len(cycles):
        return math.inf, []
    values = NetworkGoal(goal.objective, 0.0, work=goal.work).value(energy_pj, cycles)
    requests = []
    for place, pick in enumerate(picks[np.argmin(values)].tolist()):
        known, (_, least_pj, lasts) = costs.known_parts[place], ranges[place]
        energies = np.where(known.cycles <= lasts[pick], known.values(goal.leak_pj), math.inf)
        if energies.min(initial=math.inf) > least_pj[pick] * (1 + gap + ROUNDING):
            start = known.best_mapping(energies)
            requests.append(Request(place, goal.leak_pj, rounded_gap(gap), start, int(lasts[pick])))
    return float(values.min()), [each for each in requests if costs.knowledge.is_new(costs.hardware, each)]


def _ranges(costs: KnownCosts, place: int, spare: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first cycles, least energy and last cycles of each range that a part's schedule may be in."""
    lower, leak_pj = costs.lower_parts[place], costs.hardware.leak_pj
    proved = costs.knowledge.budgets.get((costs.hardware.key, place), {})
    fewest = math.ceil(lower.cycles[0] * (1 - ROUNDING))
    most = math.floor((lower.cycles[0] + spare / costs.counts[place]) * (1 + ROUNDING / 100))
    # A range ends just short of each known mapping, so that none is slower than its range begins.
    ends = {most, *proved, *(costs.known_parts[place].cycles - 1).tolist()}
    lasts = np.array(sorted(end for end in ends if fewest <= end <= most), dtype=float)
    firsts = np.append(fewest, lasts + 1)[:-1]
    corners = np.clip(lower.cycles, firsts[:, None], lasts[:, None])
    least_pj = (lower.energy_at(corners) + leak_pj * corners).min(axis=1)
    for budget, bound in proved.items():
        least_pj[lasts <= budget] = np.maximum(least_pj[lasts <= budget], bound)
    possible = least_pj < math.inf
    return firsts[possible], least_pj[possible], lasts[possible]

"""Closes the gap: each mapping that the relaxation proposes is costed, and the relaxation made exact there."""

from __future__ import annotations

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace

from cosa_lattice.budget import Budget
from cosa_lattice.milp import tree
from cosa_lattice.scheduling.cost import cost_of
from cosa_lattice.scheduling.formulation.tiling import Values
from cosa_lattice.scheduling.formulation.true_cost import TrueCost
from cosa_lattice.scheduling.fusing import Fused
from cosa_lattice.scheduling.goal import Candidate, Goal
from cosa_lattice.scheduling.legality import allowed
from cosa_lattice.scheduling.roofline import roofline
from cosa_lattice.scheduling.space import Space

EXACT = 1e-9
"""A gap of 0 tells costs apart to nine digits."""

# Choices that switch whole terms on and off come before sizes, and the case tables follow from the sizes.
_PRIORITIES = {"keep": 100, "capped": 100, "order": 10, "stays": 10, "revisited": 10, "coincide": 1e-2, "window": 1e-3}
_PRIORITIES |= eval(os.environ.get("PR", "{}"))


@dataclass(frozen=True)
class Proof:
    """No mapping within the goal's limits has a value below `bound`. `closed` if that meets the gap."""

    best: Candidate | None
    bound: float
    closed: bool


def minimise(
    space: Space,
    goal: Goal,
    best: Candidate | None,
    gap: float,
    budget: Budget,
    *,
    amend: Callable[[TrueCost], None] | None = None,
    most_nodes: float = math.inf,
) -> Proof:
    """`best` is a mapping to beat. `amend` adds a user's own rows to the model."""
    floor = roofline(space)
    least = goal.value(floor)
    if not goal.admits(floor):
        return Proof(None, math.inf, True)
    if best and goal.value(best.cost) <= least * (1 + gap):
        return Proof(best, min(least, goal.value(best.cost)), True)
    if budget.over:
        return Proof(best, least, False)
    # A user's rows may tell apart the dimensions that would otherwise be joined or swapped.
    fused = Fused(space, join=amend is None)
    model = TrueCost(fused.space, break_symmetry=amend is None)
    if amend:
        amend(model)
    referee = _Referee(model, fused, goal, best, gap)
    reached = tree.search(model.builder.problem, referee, budget, most_nodes)
    if reached >= referee.cutoff:
        return Proof(referee.best, max(least, referee.bound_when_closed), True)
    return Proof(referee.best, max(least, math.exp(reached) * (1 - EXACT)), False)


class _Referee:
    def __init__(self, model: TrueCost, fused: Fused, goal: Goal, best: Candidate | None, gap: float) -> None:
        self._model, self._fused, self._goal, self._gap = model, fused, goal, gap
        self.best: Candidate | None = None
        self.cutoff = self.bound_when_closed = math.inf
        model.aim(goal.objective, goal.limits)
        if best:
            self._accept(best)

    def priority(self, variable: str) -> float:
        return _PRIORITIES.get(variable.partition(".")[0] + ("S" if variable.endswith("spatial") else ""), 1)

    def tighten(self, values: Values) -> None:
        self._model.separate(values, float(os.environ.get("E", 2e-4)))

    def judge(self, values: Values) -> None:
        model, space = self._model, self._fused.original
        mapping = self._fused.separate(model.draft(values)).mapping(space)
        if mapping is None:
            model.exclude(values)
            return
        workload = replace(space.workload, sizes=mapping.extents(0, tuple(space.sizes)))
        cost = cost_of(space.accelerator, workload, mapping)
        better = not self.best or self._goal.rank(cost) < self._goal.rank(self.best.cost)
        improved = better and self._goal.admits(cost) and allowed(space, mapping)
        if improved:
            self._accept(Candidate(workload, mapping, cost))
            tree.STATS.setdefault('inc', []).append((tree.STATS['lp'], float(f"{self._goal.value(cost):.4g}")))
        if not (model.refine(cost, max(self._gap, EXACT) / 100) or improved or model.refine(cost, EXACT / 100)):
            model.exclude(values)
            tree.STATS['excl'] = tree.STATS.get('excl', 0) + 1

    def _accept(self, best: Candidate) -> None:
        self.best, value = best, self._goal.value(best.cost)
        self._model.expect(self._goal.ceiling(best.cost, self._model.floor))
        self.bound_when_closed = value / (1 + self._gap)
        if self._goal.objective == "latency":
            self.bound_when_closed = math.ceil(self.bound_when_closed)
            wanted = self.bound_when_closed - 0.5
        else:
            wanted = self.bound_when_closed
        self.cutoff = math.log(wanted) - (0 if self._gap else EXACT) if wanted > 0 else -math.inf

"""Closes the gap: each mapping that the relaxation proposes is costed, and the model made exact there."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from cosa_lattice.milp import branch_and_cut
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.data.constraints import Keep
from cosa_lattice.scheduling.formulations.common.tiling import Values
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.effort import AbandonedError, Effort
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping, improve
from cosa_lattice.stopping import Deadline

EXACT = 1e-9
"""A gap of 0 tells costs apart to nine digits."""
# With more cases than this, the tree is slow to reach its first mapping.
_MANY_CASES = 5000
_SWEEPS_WITHOUT_TREE = 4


@dataclass(frozen=True)
class Proof:
    """No mapping within the goal's limits has a value below `bound`. `closed` if that meets the gap.

    `obstacle` says why there was no model to search.
    """

    best: Candidate | None
    bound: float
    closed: bool
    obstacle: str | None = None


def minimise(
    space: Mapspace,
    goal: Goal,
    best: Candidate | None,
    gap: float,
    deadline: Deadline,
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
    if deadline.passed:
        return Proof(best, least, False)
    # A user's rows may tell apart the dimensions that would otherwise be joined, and mappings that tie.
    fused = MergedDimensions(space, join=amend is None)
    effort = Effort(deadline.part(0.6))
    try:
        model = TrueCost(fused.space, effort, canonical=amend is None)
    except AbandonedError as error:
        return Proof(best if amend else _climb(space, goal, best, deadline), least, False, str(error))
    if amend:
        amend(model)
    elif effort.cases > _MANY_CASES:
        best = _climb(space, goal, best, deadline)
        # A larger model takes both more pivots a node, and longer ones.
        most_nodes *= (_MANY_CASES / effort.cases) ** 2
    referee = _Referee(model, fused, goal, gap, deadline if amend is None else None)
    if best:
        referee.accept(best)
    reached = branch_and_cut.minimise(model.builder.problem, referee, deadline, most_nodes)
    if reached >= referee.cutoff:
        return Proof(referee.best, max(least, referee.bound_when_closed), True)
    return Proof(referee.best, max(least, math.exp(reached) * (1 - EXACT)), False)


def _climb(space: Mapspace, goal: Goal, best: Candidate | None, deadline: Deadline) -> Candidate | None:
    # Neither keeping a one-word tile nor growing a bypassed one helps alone, so one climb must keep them all.
    keeps = [
        Keep(level.name, tensor.name)
        for index, level in enumerate(space.accelerator.levels)
        for tensor in space.workload.tensors
        if len(space.keep_choices(tensor, index)) == 2
    ]
    spaces = space.under([*space.constraints, *keeps]), space
    found = [best, *(first_mapping(each, goal, deadline, _SWEEPS_WITHOUT_TREE) for each in spaces)]
    admitted = [each for each in found if each and goal.admits(each.cost)]
    return min(admitted, key=lambda each: goal.rank(each.cost), default=None)


class _Referee:
    """With a `polish` budget, each new best mapping is improved by hill climbing."""

    def __init__(
        self, model: TrueCost, fused: MergedDimensions, goal: Goal, gap: float, polish: Deadline | None
    ) -> None:
        self._model, self._fused, self._goal, self._gap, self._polish = model, fused, goal, gap, polish
        self.best: Candidate | None = None
        self.cutoff = self.bound_when_closed = math.inf
        model.aim(goal.objective, goal.limits)

    def priority(self, variable: str) -> float:
        return self._model.priority(variable)

    def at_fractional(self, values: Values) -> None:
        self._model.separate(values)

    def at_integral(self, values: Values) -> None:
        model, space = self._model, self._fused.original
        draft = self._fused.separate(model.draft(values))
        mapping = draft.mapping(space)
        if mapping is None:
            model.exclude(values)
            return
        found = Candidate.of(space, mapping)
        refined = model.refine(found.cost, max(self._gap, EXACT) / 100)
        if self._is_best(found) and allowed(space, mapping):
            polished = self._polish and improve(space, draft, self._goal, self._polish, sweeps=1)
            self.accept(polished or found)
        elif not (refined or model.refine(found.cost, EXACT / 100)):
            model.exclude(values)

    def _is_best(self, found: Candidate) -> bool:
        goal = self._goal
        return goal.admits(found.cost) and (
            not self.best or goal.rank(found.cost) < goal.rank(self.best.cost)
        )

    def accept(self, best: Candidate) -> None:
        self.best = best
        self._model.expect(self._goal.ceiling(best.cost, self._model.floor))
        wanted = self.bound_when_closed = self._goal.value(best.cost) / (1 + self._gap)
        if self._goal.objective == "latency":
            self.bound_when_closed = math.ceil(wanted)
            wanted = self.bound_when_closed - 0.5
        self.cutoff = math.log(wanted) - (0 if self._gap else EXACT) if wanted > 0 else -math.inf

"""Solves a batch whose configurations are all listed, with the configuration model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pulp

from cosa_lattice.allocation.formulations.base import ANY_BRANCHES, NO_SUBPROBLEMS
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import Step, optimise_goals
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp import Outcome
from cosa_lattice.milp.formulation import Values
from cosa_lattice.stopping import Deadline

NAME = "configuration model"
ROUNDING_ONLY: dict[str, bool | str] = {
    "presolve": "off",
    "mip_detect_symmetry": False,
    **{f"mip_heuristic_run_{name}": True for name in ("zi_round", "shifting")},
    **NO_SUBPROBLEMS,
}
"""HiGHS's options for few nodes."""


def solve_listed(
    best: Incumbent, configurations: ConfigurationSet, tuning: Tuning, deadline: Deadline
) -> str:
    """Optimises each goal, and then the heights of the states left, where the configurations have them.

    Returns the words for what ends it, if the deadline does not.
    """
    search = _ListedSearch(best, ConfigurationModel(configurations), tuning, deadline)
    optimise_goals(best, search, [Step(NAME, _ListedSearch.optimise)], deadline)
    if configurations.highest_states is not None and not deadline.passed:
        with best.step(NAME):
            search.leave_high_states()
    if best.failed:
        return "no other step was left to try"
    if deadline.remaining < math.inf:
        return "a priority used up its share of the time limit, or its bound is within HiGHS's tolerance"
    return (
        f"HiGHS stopped at {tuning.longest_solve:g} seconds or {tuning.branches:,} branches, "
        "which a time limit replaces"
    )


class _ListedSearch:
    """One configuration model, solved again and again from its last solution."""

    def __init__(
        self, best: Incumbent, model: ConfigurationModel, tuning: Tuning, deadline: Deadline
    ) -> None:
        self._best, self._model, self._tuning, self._deadline = best, model, tuning, deadline
        self._start: Values | None = None

    def optimise(self, goal: int) -> None:
        best, tuning = self._best, self._tuning
        branches = tuning.branches if goal < best.decisive else tuning.tie_branches
        seconds, remaining = tuning.longest_solve, self._deadline.remaining
        if goal < best.decisive and remaining < math.inf:
            # The caller has said how long a proof may take. Lower priorities keep half of that.
            last = all(map(best.closed, range(goal + 1, best.decisive)))
            branches, seconds = ANY_BRANCHES, max(seconds, remaining if last else remaining / 2)
        proved = best.minimums_are_proved(goal)
        outcome = self._maximise(
            goal, self._model.total(best.goals[goal]), branches, seconds, best.gap_for(goal)
        )
        best.take_outcome(goal, outcome, proved)
        self._offer(outcome)

    def leave_high_states(self) -> None:
        last, heights, tuning = len(self._best.goals), self._model.squared_heights_left(), self._tuning
        near = self._near_relaxation(heights) if len(self._best.batch.states) > tuning.many_nodes else None
        outcome = near or self._maximise(last, heights, tuning.tie_branches, tuning.longest_solve, 1e-4)
        self._best.take_outcome(last, outcome, bounds=False)
        self._offer(outcome)

    def _near_relaxation(self, objective: pulp.LpAffineExpression) -> Outcome | None:
        """The best solution whose counts are near the relaxation's, if it is almost as good.

        HiGHS spends most of its time on the ranges of the counts, where those are in the thousands.
        """
        best, model, tuning = self._best, self._model, self._tuning
        model.require(best.minimums(len(best.goals)))
        deadline = self._deadline.part(at_most=tuning.longest_solve)
        relaxed = model.maximise(objective, deadline, relax=True)
        if relaxed.bound is None or not relaxed.found:
            return None
        with _held_near(model.problem.variables(), relaxed.values, tuning.near_counts):
            near = model.maximise(objective, deadline, branches=tuning.tie_branches, gap=1e-4)
        return near if near.found and (near.objective or 0) >= (1 - tuning.near_gap) * relaxed.bound else None

    def _maximise(
        self, goal: int, objective: pulp.LpAffineExpression, branches: int, seconds: float, gap: float
    ) -> Outcome:
        best, model = self._best, self._model
        model.require(best.minimums(goal))
        return model.maximise(
            objective,
            self._deadline.part(at_most=seconds),
            branches=branches,
            gap=gap,
            start=self._start,
            options=ROUNDING_ONLY if len(best.batch.states) <= self._tuning.few_nodes else {},
        )

    def _offer(self, outcome: Outcome) -> None:
        if outcome.found:
            self._start = outcome.values
            self._best.offer_solution(self._model.solution(outcome.values), if_equal=True)


@contextmanager
def _held_near(variables: Sequence[pulp.LpVariable], values: Values, distance: int) -> Iterator[None]:
    """Inside, each of some counts is within a distance of its value."""
    limits = [(each.lowBound, each.upBound) for each in variables]
    for each in variables:
        value = round(values[each.name])
        each.lowBound, each.upBound = max(0, value - distance), min(each.upBound or 0, value + distance)
    try:
        yield
    finally:
        for each, (low, high) in zip(variables, limits, strict=True):
            each.lowBound, each.upBound = low, high

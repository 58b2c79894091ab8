"""Solves a batch whose configurations are all listed, with the configuration model."""

from __future__ import annotations

import pulp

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
    **{f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")},
}
"""HiGHS's options for few nodes."""


def solve_listed(
    best: Incumbent, configurations: ConfigurationSet, tuning: Tuning, deadline: Deadline
) -> None:
    """Optimises each goal, and then the heights of the states left, where the configurations have them."""
    search = _ListedSearch(best, ConfigurationModel(configurations), tuning, deadline)
    optimise_goals(best, search, [Step(NAME, _ListedSearch.optimise)], deadline)
    if configurations.highest_states is not None:
        with best.step(NAME):
            search.leave_high_states()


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
        proved = best.minimums_are_proved(goal)
        outcome = self._maximise(goal, self._model.total(best.goals[goal]), branches, best.gap_for(goal))
        best.take_outcome(goal, outcome, proved)

    def leave_high_states(self) -> None:
        last, heights = len(self._best.goals), self._model.squared_heights_left()
        outcome = self._maximise(last, heights, self._tuning.tie_branches, 1e-4)
        self._best.take_outcome(last, outcome, bounds=False)

    def _maximise(self, goal: int, objective: pulp.LpAffineExpression, branches: int, gap: float) -> Outcome:
        best, model = self._best, self._model
        model.require(best.minimums(goal))
        outcome = model.maximise(
            objective,
            self._deadline.part(at_most=self._tuning.longest_solve),
            branches=branches,
            gap=gap,
            start=self._start,
            options=ROUNDING_ONLY if len(best.batch.states) <= self._tuning.few_nodes else {},
        )
        if outcome.found:
            self._start = outcome.values
            best.offer_solution(model.solution(outcome.values), if_equal=True)
        return outcome

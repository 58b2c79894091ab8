"""What a user has changed in a problem since it was built."""

from __future__ import annotations

import pulp


class Baseline:
    """Remembers a problem as it is now."""

    def __init__(self, problem: pulp.LpProblem) -> None:
        self._problem = problem
        self._rows = problem.numConstraints()
        self._bounds = self._current_bounds()
        self._objective = self._current_objective()

    def _current_bounds(self) -> dict[str, tuple[float | None, float | None]]:
        return {
            variable.name: (variable.lowBound, variable.upBound) for variable in self._problem.variables()
        }

    def _current_objective(self) -> tuple[int, dict[str, float]]:
        return self._problem.sense, {
            variable.name: weight for variable, weight in (self._problem.objective or pulp.lpSum([])).items()
        }

    @property
    def objective_changed(self) -> bool:
        return self._current_objective() != self._objective

    @property
    def amended(self) -> bool:
        return self._problem.numConstraints() > self._rows or self._current_bounds() != self._bounds

    def repeat_on(self, twin: pulp.LpProblem) -> None:
        """Gives the added rows and variables, and the changed bounds, to a problem that was built alike."""
        variables = {variable.name: variable for variable in twin.variables()}
        for variable in self._problem.variables():
            bounds = (variable.lowBound, variable.upBound)
            if variable.name not in variables:
                variables[variable.name] = twin.add_variable(variable.name, *bounds, variable.cat)
            elif bounds != self._bounds.get(variable.name):
                variables[variable.name].lowBound, variables[variable.name].upBound = bounds
        for place, row in enumerate(self._problem.constraints()[self._rows :]):
            left = (
                pulp.lpSum([weight * variables[variable.name] for variable, weight in row.items()])
                + row.constant
            )
            copies = {
                pulp.LpConstraintLE: left <= 0,
                pulp.LpConstraintGE: left >= 0,
                pulp.LpConstraintEQ: left == 0,
            }
            twin.addConstraint(copies[row.sense], f"added.{place}")

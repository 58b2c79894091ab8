"""Judges a mapping by a user's rows and objective, with its true cost in place of the model's estimate."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

import pulp

from cosa_lattice import milp
from cosa_lattice.milp.changes import Changes, Range, RowData
from cosa_lattice.milp.formulation import Values, weighted_sum
from cosa_lattice.stopping import Deadline, SearchLimit

_ROUNDING = 1e-12
_OPTIONS = {"mip_feasibility_tolerance": 1e-9, "primal_feasibility_tolerance": 1e-9}


class Completion:
    """The best values for a user's own variables, once a mapping has decided those of the model.

    `rows` names the rows to be met, and `costs` the variables that the relaxation may have understated.
    """

    def __init__(self, changes: Changes, rows: Collection[str], costs: Collection[str]) -> None:
        now = self._now = changes.now
        self._own = set(changes.added_variables)
        open_variables = self._own | set(costs)
        self._rows = [
            now.rows[name] for name in rows if not open_variables.isdisjoint(now.rows[name].weights)
        ]
        self._rows += [
            RowData({name: 1}, now.variables[name].bounds)
            for name in changes.edited_variables
            if name in costs
        ]

    def complete(self, point: Values, costs: Values, deadline: Deadline) -> dict[str, float] | None:
        """An integral point of the relaxation with its true `costs`, or `None` if it then breaks a row.

        Raises `SearchLimit` if the deadline passes before that is known.
        """
        variables = self._now.variables
        values = {
            name: round(x) if variables[name].integer else x for name, x in point.items() if name in variables
        }
        values |= costs
        broken = [row for row in self._rows if not _holds(row, values)]
        if any(self._own.isdisjoint(row.weights) for row in broken):
            return None
        if not broken and self._own.isdisjoint(self._now.objective.weights):
            return values
        outcome = milp.solve(self._own_problem(values), deadline, absolute_gap=1e-10, options=_OPTIONS)
        if outcome.status == "infeasible":
            return None
        if outcome.status != "optimal":
            raise SearchLimit
        return values | dict(outcome.values)

    def objective(self, values: Values) -> float:
        """The objective's value at a completed point."""
        weights, constant, _ = self._now.objective
        return constant + sum(weight * values[name] for name, weight in weights.items())

    def _own_problem(self, values: Values) -> pulp.LpProblem:
        """The rows and the objective over the user's variables, with all the others at their `values`."""
        objective = self._now.objective
        problem = pulp.LpProblem("completion", objective.sense)
        own = {}
        for name in sorted(self._own):
            bounds, integer = self._now.variables[name]
            low, high = (None if math.isinf(bound) else bound for bound in bounds)
            own[name] = problem.add_variable(
                name, low, high, pulp.LpInteger if integer else pulp.LpContinuous
            )

        def linear(weights: Mapping[str, float]) -> pulp.LpAffineExpression:
            known = sum(weight * values[name] for name, weight in weights.items() if name not in own)
            return (
                weighted_sum((own[name], weight) for name, weight in weights.items() if name in own) + known
            )

        for weights, (low, high) in self._rows:
            if not self._own.isdisjoint(weights):
                if low > -math.inf:
                    problem += linear(weights) >= low
                if high < math.inf:
                    problem += linear(weights) <= high
        problem.setObjective(linear(objective.weights))
        return problem


def _holds(row: RowData, values: Values) -> bool:
    terms = [weight * values[name] for name, weight in row.weights.items()]
    return within(sum(terms), row.limits, _ROUNDING * max([1, *map(abs, terms)]))


def within(value: float, limits: Range, tolerance: float) -> bool:
    """Whether a value is within limits, give or take the tolerance."""
    return limits.low - tolerance <= value <= limits.high + tolerance

"""Judges a mapping by a user's rows and objective, with its true cost in place of the model's estimate."""

from __future__ import annotations

import pulp

from cosa_lattice import milp
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import Values, family_of
from cosa_lattice.scheduling.editing.rules import Rules, newly_used
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.search.goal import Candidate
from cosa_lattice.stopping import Deadline, SearchLimit

_ROUNDING = 1e-12
_TOLERANCE = 1e-7
_OPTIONS = {"mip_feasibility_tolerance": 1e-8, "primal_feasibility_tolerance": 1e-8}


class Completion:
    """The test of whether a mapping, with every cost at its true value, solves a user's changed problem.

    The mapping decides its own variables and its costs. If the changes use no others, that is arithmetic.
    The user's own variables, and the model's other binaries, take a small solve.
    """

    def __init__(self, model: TrueCost, changes: Changes, rules: Rules) -> None:
        self._model, now, used = model, changes.now, newly_used(changes)
        self._integers = {name for name, variable in now.variables.items() if variable.integer}
        costs = {variable.name for variable in model.cost_variables()}
        self._undecided = used - {*rules.exact, *costs}
        self._from_point = used & {*rules.exact}
        if not self._undecided.isdisjoint(changes.built.variables):
            # What those variables mean depends on the order, which a mapping can have under two names.
            binaries = [on for order in model.orders for _, on in order.patterns]
            self._from_point |= {on.name for on in binaries if isinstance(on, pulp.LpVariable)}
        rows = [now.rows[name] for name in changes.added_rows]
        rows += [
            row
            for name, row in now.rows.items()
            if family_of(name) in rules.tightened
            and (name in changes.edited_rows or costs & row.weights.keys())
        ]
        rows += [RowData({name: 1}, now.variables[name].bounds) for name in changes.edited_variables]
        # A continuous variable that is no cost has only the relaxation's value, to the solver's tolerance.
        self._rows = [
            (row, _ROUNDING if row.weights.keys() <= self._integers | costs else _TOLERANCE)
            for row in rows
            if self._undecided.isdisjoint(row.weights)
        ]

    def complete(self, found: Candidate, point: Values, deadline: Deadline) -> Values | None:
        """The values at a mapping, which an integral `point` spells, of all the variables that changes use.

        `None` if the mapping breaks a row. Raises `SearchLimit` if the deadline passes before that is known.
        """
        point = {name: round(x) if name in self._integers else x for name, x in point.items()}
        decided = {name: point[name] for name in self._from_point & point.keys()}
        decided |= self._model.true_values(found.mapping, found.cost)
        values = {**point, **decided}
        if not all(row.holds(values, tolerance) for row, tolerance in self._rows):
            return None
        if not self._undecided:
            return decided
        outcome = milp.solve(
            self._model.problem, deadline, absolute_gap=1e-10, fixed=decided, options=_OPTIONS
        )
        if outcome.status not in ("optimal", "infeasible"):
            raise SearchLimit
        return outcome.values if outcome.found else None

"""Copies a PuLP problem into HiGHS."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
import pulp

from cosa_lattice.errors import InputError

# Logarithms that cancel leave coefficients near 1e-16, which HiGHS answers with a warning.
NEGLIGIBLE = 1e-9
NOISE = 2e-14
"""A weight that is no larger than this is rounding error, whatever the others are."""
_LARGEST_COST = 1e6
_SMALL = 0.1


class SolverError(RuntimeError):
    """HiGHS refused a model or an option, or failed on it."""


class UnboundedError(InputError):
    """The objective improves without end, which only a user's own variables can make it do."""

    def __init__(self, *_: object) -> None:
        super().__init__("the model's objective is unbounded; bound the variables that you added to it")


def check(status: Any, action: str) -> None:
    """Raises `SolverError` unless a call to HiGHS succeeded."""
    if status != highspy.HighsStatus.kOk:
        raise SolverError(f"HiGHS could not {action}: {status}")


def unit_of(weights: Iterable[float]) -> float:
    """What to divide a row or an objective by, so that HiGHS's absolute tolerances do not swallow it."""
    largest = max(map(abs, weights), default=0)
    return largest if NOISE < largest < _SMALL else 1.0


@dataclass(frozen=True)
class Loaded:
    """A problem inside HiGHS, with PuLP's objects in HiGHS's order.

    HiGHS has the objective divided by `objective_unit`.
    """

    highs: Any
    variables: list[pulp.LpVariable]
    constraints: list[pulp.LpConstraint]
    has_integers: bool
    objective_unit: float


def load(problem: pulp.LpProblem, *, relax: bool = False, for_export: bool = False) -> Loaded:
    """A new HiGHS instance that holds the problem. `relax` drops integrality.

    `for_export` passes names on, and leaves the objective in its own units.
    """
    # Sorted, because PuLP 3 and 4 order columns differently and would pick different tied optima.
    variables = sorted(problem.variables(), key=lambda variable: variable.name)
    column = {variable.name: index for index, variable in enumerate(variables)}
    if len(column) < len(variables):
        name, _ = Counter(variable.name for variable in variables).most_common(1)[0]
        raise SolverError(f"two variables are named {name}")
    constraints = list(problem.constraints())
    integer = [not relax and variable.cat != pulp.LpContinuous for variable in variables]

    lp = highspy.HighsLp()
    lp.num_col_, lp.num_row_ = len(variables), len(constraints)
    lp.col_lower_ = _limits([variable.lowBound for variable in variables], -math.inf)
    lp.col_upper_ = _limits([variable.upBound for variable in variables], math.inf)
    row_units = _set_matrix(lp, constraints, column)
    lp.row_lower_ = _limits([row.getLb() for row in constraints], -math.inf) / row_units
    lp.row_upper_ = _limits([row.getUb() for row in constraints], math.inf) / row_units
    objective_unit = _set_objective(lp, problem, column, scaled=not for_export)
    if any(integer):
        kinds = highspy.HighsVarType
        lp.integrality_ = [kinds.kInteger if whole else kinds.kContinuous for whole in integer]
    if for_export:
        lp.col_names_ = [_file_name(name) for name in column]
        lp.row_names_ = [_file_name(row.name or f"row_{index}") for index, row in enumerate(constraints)]

    highs = highspy.Highs()
    check(highs.setOptionValue("output_flag", False), "go quiet")
    status = highs.passModel(lp)
    # HiGHS warns of a lower bound above an upper one, and then finds the problem infeasible.
    if status != highspy.HighsStatus.kWarning or all(np.less_equal(lp.col_lower_, lp.col_upper_)):
        check(status, "take the model")
    return Loaded(highs, variables, constraints, any(integer), objective_unit)


def _file_name(name: str) -> str:
    """An LP file would take a name that starts with a digit for a number."""
    return f"x_{name}" if name[0] in "0123456789." else name


def _limits(values: list[float | None], absent: float) -> np.ndarray:
    return np.array([absent if value is None else value for value in values], dtype=float)


def _set_objective(lp: Any, problem: pulp.LpProblem, column: dict[str, int], *, scaled: bool) -> float:
    objective, costs = objective_of(problem), np.zeros(len(column))
    unit = unit_of(weight for _, weight in objective.items())
    for variable, weight in objective.items():
        if abs(weight) > NEGLIGIBLE * unit:
            costs[column[variable.name]] = weight
    unit = max(unit, np.abs(costs).max(initial=0) / _LARGEST_COST) if scaled else 1.0
    lp.col_cost_, lp.offset_ = costs / unit, objective.constant / unit
    if problem.sense == pulp.LpMaximize:
        lp.sense_ = highspy.ObjSense.kMaximize
    return unit


def objective_of(problem: pulp.LpProblem) -> pulp.LpAffineExpression:
    """A copy of the problem's objective as an expression, also where it has none or a bare variable."""
    return pulp.lpSum([] if problem.objective is None else [problem.objective])


def _set_matrix(lp: Any, constraints: list[pulp.LpConstraint], column: dict[str, int]) -> np.ndarray:
    starts, columns, coefficients, units = [0], [], [], []
    for row in constraints:
        terms = list(row.items())
        units.append(unit := unit_of([weight for _, weight in terms]))
        for variable, weight in terms:
            if abs(weight) > NEGLIGIBLE * unit:
                columns.append(column[variable.name])
                coefficients.append(weight / unit)
        starts.append(len(columns))
    lp.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = starts, columns, coefficients
    return np.array(units)

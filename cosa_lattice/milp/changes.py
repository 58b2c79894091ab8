"""What a user has changed in a PuLP problem since it was built."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pulp

from cosa_lattice.errors import InputError
from cosa_lattice.milp.transfer import NEGLIGIBLE, NOISE, objective_of, unit_of

_TOLERANCE = 1e-6
_LARGEST = 1e15  # HiGHS takes no larger weight.


class Range(NamedTuple):
    """The values from `low` to `high`, either of which may be infinite."""

    low: float
    high: float

    @classmethod
    def of(cls, low: float | None, high: float | None) -> Range:
        """From PuLP's bounds, of which an open one is `None` in version 3 and infinite in 4."""
        return cls(-math.inf if low is None else low, math.inf if high is None else high)


class RowData(NamedTuple):
    """A row as plain data: its weighted sum of variables lies within `limits`."""

    weights: Mapping[str, float]
    limits: Range

    def holds(self, values: Mapping[str, float], tolerance: float) -> bool:
        """Whether the row holds at some values, to within a fraction of its largest term or of its unit."""
        terms = [weight * values.get(name, 0) for name, weight in self.weights.items()]
        slack = tolerance * max([unit_of(self.weights.values()), *map(abs, terms)])
        return self.limits.low - slack <= sum(terms) <= self.limits.high + slack


class VariableData(NamedTuple):
    """A variable as plain data."""

    bounds: Range
    integer: bool


class ObjectiveData(NamedTuple):
    """An objective as plain data. `sense` is 1 to minimise and -1 to maximise."""

    weights: Mapping[str, float]
    constant: float
    sense: int

    def value(self, values: Mapping[str, float]) -> float:
        """The objective's value at some values of its variables."""
        return self.constant + sum(weight * values[name] for name, weight in self.weights.items())


@dataclass(frozen=True)
class Snapshot:
    """A problem at one moment, as plain data by name."""

    rows: Mapping[str, RowData]
    variables: Mapping[str, VariableData]
    objective: ObjectiveData
    lost: frozenset[tuple[str, str]] = frozenset()
    """Each row, or the objective, with a variable whose weight there matters and is too small for HiGHS."""

    @classmethod
    def of(cls, problem: pulp.LpProblem) -> Snapshot:
        """The problem as it stands. A row with no variable that always holds counts as removed."""
        variables = problem.variables()
        named_rows = [row for row in problem.constraints() if row.name]
        for kind, names in (
            ("variables", [x.name for x in variables]),
            ("rows", [r.name for r in named_rows]),
        ):
            for name, uses in Counter(names).most_common(1):
                if uses > 1:
                    raise InputError(f"two {kind} of the model are named {name}; give each its own name")
        rows, lost = {}, set()
        for name, row in rows_by_name(problem).items():
            data = row_data(row)
            if any(map(math.isnan, data.limits)) or not all(abs(w) < _LARGEST for w in data.weights.values()):
                raise InputError(f"row {name} of the model has a NaN, or a weight of {_LARGEST:g} or more")
            lost |= {(f"row {name}", variable) for variable in _lost(row, data.weights)}
            if data.weights or not data.limits.low <= 0 <= data.limits.high:
                rows[name] = data
        objective = objective_of(problem)
        lost |= {("the objective", variable) for variable in _lost(objective, _weights(objective))}
        return cls(
            rows,
            {
                each.name: VariableData(Range.of(each.lowBound, each.upBound), each.cat != pulp.LpContinuous)
                for each in variables
            },
            ObjectiveData(_weights(objective), objective.constant, problem.sense),
            frozenset(lost),
        )


def rows_by_name(problem: pulp.LpProblem) -> dict[str, pulp.LpConstraint]:
    """A problem's rows. PuLP calls those that were given no name `_C1`, `_C2` and so on."""
    if not hasattr(problem.constraints, "items"):
        return {row.name: row for row in problem.constraints() if row.name}
    # PuLP 3 has those names only as the keys of a mapping that it deprecates.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return dict(problem.constraints.items())


def row_data(row: pulp.LpConstraint) -> RowData:
    """A row as plain data."""
    return RowData(_weights(row), Range.of(row.getLb(), row.getUb()))


def _weights(linear: pulp.LpConstraint | pulp.LpAffineExpression) -> dict[str, float]:
    least = NEGLIGIBLE * unit_of(weight for _, weight in linear.items())
    return {variable.name: weight for variable, weight in linear.items() if not abs(weight) <= least}


def _lost(linear: pulp.LpConstraint | pulp.LpAffineExpression, kept: Mapping[str, float]) -> Iterator[str]:
    for variable, weight in linear.items():
        if variable.name not in kept and abs(weight) > NOISE:
            reach = max(map(abs, Range.of(variable.lowBound, variable.upBound)))
            if abs(weight) * reach > NEGLIGIBLE * unit_of(kept.values()):
                yield variable.name


@dataclass(frozen=True)
class Changes:
    """The differences between a problem as it was `built` and as it is `now`. False if there are none."""

    built: Snapshot
    now: Snapshot

    def __bool__(self) -> bool:
        return bool(self.objective_changed or self.rows or self.edited_variables)

    @property
    def objective_changed(self) -> bool:
        """Whether the objective or its sense is another."""
        return self.built.objective != self.now.objective

    @cached_property
    def added_rows(self) -> list[str]:
        """The names of the new rows."""
        return [name for name in self.now.rows if name not in self.built.rows]

    @cached_property
    def edited_rows(self) -> list[str]:
        """The names of the rows with another right-hand side, sense or coefficient."""
        return [name for name, row in self.now.rows.items() if self.built.rows.get(name, row) != row]

    @cached_property
    def removed_rows(self) -> list[str]:
        """The names of the rows that are gone."""
        return [name for name in self.built.rows if name not in self.now.rows]

    @property
    def rows(self) -> list[str]:
        """The names of the added, edited and removed rows."""
        return [*self.added_rows, *self.edited_rows, *self.removed_rows]

    @cached_property
    def added_variables(self) -> list[str]:
        """The names of the new variables."""
        return [name for name in self.now.variables if name not in self.built.variables]

    @cached_property
    def edited_variables(self) -> list[str]:
        """The names of the variables with other bounds, or that became or ceased to be integers."""
        variables = self.now.variables.items()
        return [name for name, data in variables if self.built.variables.get(name, data) != data]

    @cached_property
    def mentioned(self) -> set[str]:
        """The names of the variables in the changed rows, with changed bounds, or in a changed objective."""
        rows = [rows[name] for rows in (self.built.rows, self.now.rows) for name in self.rows if name in rows]
        objective = self.now.objective.weights if self.objective_changed else ()
        return {*self.edited_variables, *objective, *(name for row in rows for name in row.weights)}

    def broken_row(self, values: Mapping[str, float]) -> str | None:
        """A row that the user changed and that a solution breaks once its integers are rounded, if any.

        HiGHS takes a value that is nearly whole for whole, which a large weight can turn into a broken row.
        """
        if not values:  # There is no solution.
            return None
        variables = self.now.variables
        rounded = {name: round(x) if variables[name].integer else x for name, x in values.items()}
        for name in (*self.added_rows, *self.edited_rows):
            row = self.now.rows[name]
            if row.weights.keys() <= rounded.keys() and not row.holds(rounded, _TOLERANCE):
                return name
        return None

    def require_met(self, values: Mapping[str, float]) -> None:
        """Raises `InputError` if there is a `broken_row`."""
        if name := self.broken_row(values):
            raise InputError(
                f"row {name} holds only within the solver's tolerance, since its weights lie too far "
                "apart; make the large ones smaller"
            )

    def loosens_row(self, name: str) -> bool:
        """Whether a row that was built may now admit what it did not, as far as variables' bounds tell."""
        before, after = self.built.rows[name], self.now.rows.get(name)
        if after is None:
            return True
        # The old sum is the new one plus a difference, whose range follows from the bounds.
        low, high = after.limits
        for variable in before.weights.keys() | after.weights.keys():
            if difference := before.weights.get(variable, 0) - after.weights.get(variable, 0):
                data = self.now.variables.get(variable) or self.built.variables[variable]
                least, most = sorted(difference * bound for bound in data.bounds)
                low, high = low + least, high + most
        return low < before.limits.low or high > before.limits.high

    def loosens_variable(self, name: str) -> bool:
        """Whether a variable that was built may now take a value that it could not."""
        before, after = self.built.variables[name], self.now.variables[name]
        wider = after.bounds.low < before.bounds.low or after.bounds.high > before.bounds.high
        return wider or (before.integer and not after.integer)

    @property
    def loosened(self) -> list[str]:
        """The names of the rows and variables that may now admit more than they were built to."""
        rows = filter(self.loosens_row, [*self.edited_rows, *self.removed_rows])
        return [*rows, *filter(self.loosens_variable, self.edited_variables)]

"""A PuLP problem's rows as a dictionary that edits the problem, alike in PuLP 3 and 4."""

from __future__ import annotations

import warnings
from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView

import pulp

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import row_data, rows_by_name
from cosa_lattice.milp.formulation import weighted_sum


class RowsByName(MutableMapping[str, pulp.LpConstraint]):
    """The rows of a problem. Editing, assigning or deleting one changes the problem."""

    def __init__(self, problem: pulp.LpProblem) -> None:
        self._problem = problem
        self._removed: dict[int, pulp.LpConstraint] = {}
        """What each row that PuLP 4 has emptied was, by its place, so that it can be put back."""

    def __getitem__(self, name: str) -> pulp.LpConstraint:
        row = self._problem.get_constraint_by_name(stored_name(name))
        if row is None:
            raise KeyError(name)
        return row

    def __setitem__(self, name: str, row: pulp.LpConstraint) -> None:
        if getattr(row, "sense", None) is None:
            raise InputError(f"row {name} must be a comparison, with <=, >= or ==")
        if hasattr(row, "id") and not row.name:
            row = self._removed.get(row.id, row)
        if name in self and row_data(self[name]) == row_data(row):
            return  # It was edited in place, as by `rows[name] += x`.
        if name.startswith("_"):
            raise InputError(f"row {name} has no name of its own; delete it, and add the new row under one")
        row = _copy(row)
        self.pop(name, None)
        self._problem.addConstraint(row, stored_name(name))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        name = stored_name(name)
        if hasattr(self._problem.constraints, "__delitem__"):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                del self._problem.constraints[name]
            return
        # PuLP 4 lets rows share a name, and cannot delete one. They are left empty and without a name.
        while (row := self._problem.get_constraint_by_name(name)) is not None:
            self._removed[row.id] = _copy(row)
            row.subInPlace(weighted_sum(row.items()))
            row.changeRHS(0)
            row.name = None

    def __iter__(self) -> Iterator[str]:
        return iter(rows_by_name(self._problem))

    def __len__(self) -> int:
        return len(rows_by_name(self._problem))

    def items(self) -> ItemsView[str, pulp.LpConstraint]:
        """Each name with its row, in one pass over the problem."""
        return rows_by_name(self._problem).items()

    def values(self) -> ValuesView[pulp.LpConstraint]:
        """The rows, in one pass over the problem."""
        return rows_by_name(self._problem).values()

    def __repr__(self) -> str:
        return repr(rows_by_name(self._problem))


def stored_name(name: str) -> str:
    """A row's name as PuLP stores it, with `_` for a space, a sign or a bracket."""
    return name.translate(pulp.LpAffineExpression.trans)


def _copy(row: pulp.LpConstraint) -> pulp.LpConstraint:
    left = weighted_sum(row.items()) + row.constant
    copies = {pulp.LpConstraintLE: left <= 0, pulp.LpConstraintGE: left >= 0, pulp.LpConstraintEQ: left == 0}
    return copies[row.sense]

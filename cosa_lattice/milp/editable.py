"""The base class of the models that users read, change and solve."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Generic, TypeVar

import pulp

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes, Snapshot
from cosa_lattice.milp.formulas import Formulas, formulas
from cosa_lattice.milp.formulation import Formulation, Values, family_of
from cosa_lattice.milp.rows import RowsByName, stored_name
from cosa_lattice.milp.transfer import objective_of

_Formulation = TypeVar("_Formulation", bound=Formulation)


class EditableModel(Generic[_Formulation]):
    """A formulation in a user's hands, which knows what has been changed in it."""

    def __init__(self, formulation: _Formulation) -> None:
        self._formulation = formulation
        self._rows = RowsByName(formulation.problem)
        self._built = Snapshot.of(formulation.problem)

    @property
    def problem(self) -> pulp.LpProblem:
        """The PuLP problem that `solve` solves. Change it in place."""
        return self._formulation.problem

    @problem.setter
    def problem(self, problem: pulp.LpProblem) -> None:
        # `model.problem += row` assigns the same problem again.
        if problem is not self._formulation.problem:
            raise InputError("a model's `problem` cannot be replaced by another; change it in place")

    @property
    def variables(self) -> dict[str, pulp.LpVariable]:
        """Every variable, by name. After `solve` they hold the solution."""
        return {variable.name: variable for variable in self.problem.variables()}

    @property
    def rows(self) -> MutableMapping[str, pulp.LpConstraint]:
        """Every row, by name. Editing, assigning or deleting one changes `problem`."""
        return self._rows

    @property
    def families(self) -> Mapping[str, Callable[..., object]]:
        """The function that made each family of rows. `help` on one gives its formula and source."""
        formulation = self._formulation
        return {**formulation.CONSTRAINTS, **formulation.LAZY_ROWS, **formulation.CUTS}

    def equations(self, prefix: str = "") -> Formulas:
        """The model as a paper would state it, with your changes. `prefix` picks families by name."""
        return formulas(self._formulation, self._changes(), prefix)

    def remove(self, name: str) -> None:
        """Removes the row of this name, or all the rows of the family of this name."""
        rows = self.rows
        names = [each for each in rows if stored_name(name) in (each, family_of(each))]
        if not names and name not in self.families:
            close = difflib.get_close_matches(name, [*rows, *self.families], n=1)
            hint = f"did you mean {close[0]}?" if close else "`rows` lists them"
            raise InputError(f"the model has no row or family named {name}; {hint}")
        for each in names:
            del rows[each]

    def _changes(self) -> Changes:
        """What has been changed, once it is known to be of a kind that HiGHS takes."""
        problem = self.problem
        if problem.has_sos() if hasattr(problem, "has_sos") else problem.sos1 or problem.sos2:
            raise InputError("HiGHS takes no special ordered sets (SOS); state the model's with binaries")
        if isinstance(problem.objective, pulp.LpVariable):
            problem.setObjective(objective_of(problem))
        now = Snapshot.of(problem)
        for owner, variable in sorted(now.lost - self._built.lost):
            raise InputError(
                f"{owner} gives {variable} a weight of a billionth or less, which HiGHS would drop; "
                "state that variable in larger units"
            )
        return Changes(self._built, now)

    @contextmanager
    def _values_kept(self) -> Iterator[None]:
        """Whatever is solved inside, the variables afterwards hold what they did."""
        held = {name: each.varValue for name, each in self.variables.items() if each.varValue is not None}
        try:
            yield
        finally:
            self._hold(held)

    def _hold(self, values: Values) -> None:
        """Leaves a solution in the variables. Those that it lacks hold `None`."""
        for variable in self.problem.variables():
            value = values.get(variable.name)
            if value is not None and variable.cat != pulp.LpContinuous:
                value = float(round(value))
            variable.varValue = value

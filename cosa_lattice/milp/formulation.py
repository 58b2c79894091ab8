"""A formulation: a PuLP problem whose rows come in named families, each made by one function."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeAlias, TypeVar, cast

import pulp

from cosa_lattice.milp.changes import rows_by_name
from cosa_lattice.stopping import IterationLimit

Linear: TypeAlias = "float | pulp.LpVariable | pulp.LpAffineExpression"
"""A number, a variable or a linear expression."""
Binary: TypeAlias = "int | pulp.LpVariable"
"""A binary variable, or the 0 or 1 that stands in for it where there is no choice."""
Index: TypeAlias = tuple[object, ...]
Row: TypeAlias = "tuple[Index, pulp.LpConstraint | bool]"
"""A constraint, after the indices that name it. Comparing two numbers gives a `bool`."""
Rows: TypeAlias = Iterator[Row]
Family: TypeAlias = Callable[[Any], Iterable[Row]]
"""A function that yields a model's rows of one kind. The indented block of its docstring is its formula."""
Values: TypeAlias = Mapping[str, float]
"""A solution: each variable's value, by name."""

_LONGEST_LABEL = 24
_Linear = TypeVar("_Linear", bound=Linear)


class NamedProblem:
    """A PuLP problem whose variables and rows are named `family.index.index`: `keep.Buffer.Inputs`."""

    def __init__(self, problem: pulp.LpProblem) -> None:
        self.problem = problem
        self.growth = IterationLimit(math.inf)
        """Counts each new variable, row and weight. A limit or a deadline there stops the building."""
        self._labels: dict[str, str] = {}
        self._taken: set[str] = set()
        self._uses: Counter[str] = Counter()
        self._by_name: dict[str, pulp.LpVariable] = {}

    def continuous(
        self, family: str, *index: object, low: float | None = 0, high: float | None = None
    ) -> pulp.LpVariable:
        """A new continuous variable, by default 0 or more."""
        return self.problem.add_variable(self._name(family, index), low, high)

    def integer(self, family: str, *index: object, high: float) -> pulp.LpVariable:
        """A new integer variable from 0 to `high`."""
        return self.problem.add_variable(self._name(family, index), 0, high, pulp.LpInteger)

    def binary(self, family: str, *index: object) -> pulp.LpVariable:
        """A new binary variable."""
        return self.integer(family, *index, high=1)

    def choice(self, count: int, family: str, *index: object) -> list[Binary]:
        """A binary for each of `count` options. A lone option needs none."""
        return [1] if count == 1 else [self.binary(family, *index, place) for place in range(count)]

    def add_rows(self, family: str, rows: Iterable[Row]) -> None:
        """Adds rows under the name of their family."""
        for index, row in rows:
            if row is False:
                # Solvers and files treat a row with no variable each in their own way.
                row = self.binary("contradiction", *index) >= 2
            if row is not True:
                self.growth.take(len(row))
                self.problem.addConstraint(row, self._name(family, index))

    def copy(self) -> NamedProblem:
        """The problem as it now stands. Rows and variables that are added to the copy stay there."""
        other = NamedProblem(self.problem.copy())
        other._labels, other._taken, other._uses = dict(self._labels), set(self._taken), Counter(self._uses)
        # A user may have taken a name that would have been given next.
        other._uses.update(name for name in rows_by_name(self.problem) if name not in self._uses)
        return other

    def own(self, linear: _Linear) -> _Linear:
        """A variable or expression of the problem that this is a copy of, over the copy's variables."""
        if isinstance(linear, int | float):
            return linear
        # PuLP 4 gives a copy its own variables. PuLP 3 shares them, and lists only those that are in use.
        self._by_name = self._by_name or {variable.name: variable for variable in self.problem.variables()}
        if isinstance(linear, pulp.LpVariable):
            return cast(_Linear, self._by_name.get(linear.name, linear))
        terms = [(self.own(variable), weight) for variable, weight in linear.items()]
        return cast(_Linear, weighted_sum(terms) + linear.constant)

    def has_named(self, name: str) -> bool:
        """Whether a variable or row of the problem that was built got its name here, and not from a user."""
        return name in self._uses or name.rpartition("._")[0] in self._uses

    def label(self, text: str) -> str:
        """How an index is spelt in a name: unlike any other, with `_` for what an LP file could misread."""
        if text not in self._labels:
            plain = re.sub("[^A-Za-z0-9]+", "_", text).strip("_")[:_LONGEST_LABEL] or "name"
            while plain in self._taken:
                plain += f"_{len(self._labels)}"
            self._labels[text] = plain
            self._taken.add(plain)
        return self._labels[text]

    def _name(self, family: str, index: Index) -> str:
        self.growth.take()
        name = ".".join([family, *(self.label(str(part)) for part in index)])
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}._{self._uses[name]}"


class Formulation(NamedProblem):
    """A model that makes its variables and then calls `add_families`."""

    CONSTRAINTS: ClassVar[Mapping[str, Family]]
    """The families that define the model, by the name that their rows begin with."""
    CUTS: ClassVar[Mapping[str, Family]] = {}
    """The families that only strengthen the model: without them its optimum is the same."""
    LAZY_ROWS: ClassVar[Mapping[str, Callable[..., Iterable[Row]]]] = {}
    """The families that are too large to list, whose rows a search adds as it needs them."""
    TERMS: ClassVar[Mapping[str, object]] = {}
    """The functions that make the named terms of the objective, each with its formula in its docstring."""
    SYMBOLS: ClassVar[Mapping[str, str]] = {}
    """What each symbol of the formulas stands for."""

    objective_formula = ""
    """The objective, in the notation of the families' formulas."""

    def add_families(self) -> None:
        """Adds the rows of every family."""
        for name, family in {**self.CONSTRAINTS, **self.CUTS}.items():
            self.add_rows(name, family(self))


def family_of(name: str) -> str:
    """The family that a row or variable belongs to: its name up to the first dot."""
    return name.partition(".")[0]


def is_one(value: Linear) -> bool:
    """Whether `value` is the constant 1. `==` would make a constraint of a variable."""
    return isinstance(value, int) and value == 1


def value_of(linear: Linear, values: Values) -> float:
    """The value of a number, a variable or an expression in a solution. A variable that it lacks is 0."""
    if isinstance(linear, int | float):
        return linear
    if isinstance(linear, pulp.LpVariable):
        return values.get(linear.name, 0)
    return linear.constant + sum(weight * values.get(each.name, 0) for each, weight in linear.items())


def weighted_sum(terms: Iterable[tuple[pulp.LpVariable, float]]) -> pulp.LpAffineExpression:
    """The sum of variables times weights. On long rows it is ten times as fast as `lpSum`."""
    total = pulp.lpSum([])
    for variable, weight in terms:
        total.addterm(variable, float(weight))
    return total

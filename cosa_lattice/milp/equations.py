"""A PuLP problem's equations, typeset by sympy and grouped by constraint family."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, overload

import pulp
import sympy

from cosa_lattice.milp.changes import rows_by_name
from cosa_lattice.milp.editable import EditableModel
from cosa_lattice.milp.formulas import Formulas
from cosa_lattice.milp.transfer import objective_of

_MOST_TERMS = 8
_RELATIONS = {pulp.LpConstraintLE: sympy.Le, pulp.LpConstraintGE: sympy.Ge, pulp.LpConstraintEQ: sympy.Eq}


@dataclass(frozen=True)
class Equations:
    """A PuLP problem's rows as sympy expressions, which a notebook typesets.

    Attributes:
        sense: `minimise` or `maximise`.
        objective: The objective.
        families: The first rows of each family.
        sizes: How many rows each family has.
    """

    sense: str
    objective: Any
    families: dict[str, list[Any]]
    sizes: dict[str, int]

    def _repr_latex_(self) -> str:
        lines = [rf"\text{{{self.sense}}} \quad & {_latex(self.objective)}"]
        for family, rows in self.families.items():
            label = rf"\text{{{family.replace('_', ' ')} ({self.sizes[family]})}} \quad"
            lines += [f"{'' if place else label} & {_latex(row)}" for place, row in enumerate(rows)]
        return "$$\\begin{aligned}" + r" \\ ".join(lines) + "\\end{aligned}$$"

    def __repr__(self) -> str:
        rows = [f"{family}: {row}" for family, rows in self.families.items() for row in rows]
        return "\n".join([f"{self.sense} {self.objective}", *rows])


@overload
def equations(problem: pulp.LpProblem, prefix: str = "", most: int = 2) -> Equations: ...


@overload
def equations(problem: EditableModel[Any], prefix: str = "", most: int = 2) -> Formulas: ...


def equations(
    problem: pulp.LpProblem | EditableModel[Any], prefix: str = "", most: int = 2
) -> Equations | Formulas:
    """A model's mathematics, to print or to show in a notebook.

    Args:
        problem: A model from one of the `formulate_` functions, which is shown as its paper
            would show it: one indexed line for each family of rows. Or a `pulp.LpProblem`, such as
            `model.problem`, which is shown row by row with its numbers, typeset by sympy.
        prefix: Shows only the families whose names start with this. A row belongs to the family that its
            name begins with, up to the first dot or numbered part.
        most: How many rows of each family of a `pulp.LpProblem` are shown. Long sums are cut short.
    """
    if isinstance(problem, EditableModel):
        return problem.equations(prefix)
    rows = defaultdict(list)
    for name, row in rows_by_name(problem).items():
        if name.startswith(prefix):
            rows[_family(name)].append(row)
    objective = objective_of(problem)
    return Equations(
        "maximise" if problem.sense == pulp.LpMaximize else "minimise",
        _sum(objective) + _number(objective.constant),
        {family: [_relation(row) for row in members[:most]] for family, members in rows.items()},
        {family: len(members) for family, members in rows.items()},
    )


def _family(name: str) -> str:
    words = []
    for word in name.partition(".")[0].split("_"):
        if not word.isalpha():
            break
        words.append(word)
    return "_".join(words) or "added"


def _relation(row: pulp.LpConstraint) -> Any:
    return _RELATIONS[row.sense](_sum(row), _number(-row.constant), evaluate=False)


def _sum(expression: Any) -> Any:
    terms = [_number(weight) * sympy.Symbol(variable.name) for variable, weight in expression.items()]
    return sympy.Add(*terms[:_MOST_TERMS], *([sympy.Symbol("…")] if len(terms) > _MOST_TERMS else []))


def _number(value: float) -> Any:
    return sympy.Integer(round(value)) if abs(value - round(value)) < 1e-6 else sympy.Float(value, 4)


def _latex(expression: Any) -> str:
    names = {}
    for symbol in expression.free_symbols:
        stem, _, index = symbol.name.replace("_", r"\_").partition(".")
        subscript = rf"_{{\mathrm{{{index.replace('.', ',')}}}}}" if index else ""
        names[symbol] = r"\cdots" if stem == "…" else rf"\mathrm{{{stem}}}{subscript}"
    return str(sympy.latex(expression, symbol_names=names))

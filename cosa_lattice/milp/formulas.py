"""A model as its paper would state it: one indexed line for each family of rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pulp

from cosa_lattice.milp.changes import Changes, Range
from cosa_lattice.milp.formulation import Family, Formulation, family_of
from cosa_lattice.milp.notation import formula_of, latex_of, latex_prose, latex_text

_MOST_TERMS = 5
_MOST_CHANGES = 20


@dataclass(frozen=True)
class Formulas:
    """A model as its paper would state it, in plain notation that a notebook typesets.

    Attributes:
        sense: `minimise` or `maximise`.
        objective: The objective.
        terms: The formulas of its named parts.
        families: The formula of each constraint family.
        lazy_rows: Those of the families whose rows are added during a solve.
        cuts: Those of the families that only strengthen the model.
        sizes: How many rows each family has.
        symbols: What the symbols stand for.
        changes: A line for each row or variable that you changed.
        own_objective: Whether the objective is yours, and so stated in the variables' names.
    """

    sense: str
    objective: str
    terms: dict[str, str]
    families: dict[str, str]
    lazy_rows: dict[str, str]
    cuts: dict[str, str]
    sizes: dict[str, int]
    symbols: dict[str, str]
    changes: tuple[str, ...]
    own_objective: bool = False

    def __repr__(self) -> str:
        width = max((len(label) for _, entries in self._sections() for label in entries), default=0)
        lines = [f"{self.sense} {self.objective}"]
        for title, entries in self._sections():
            lines += [title, *(f"  {label:{width}}  {text}" for label, text in entries.items())]
        return "\n".join([*lines, *(["changed"] if self.changes else []), *(f"  {c}" for c in self.changes)])

    def _repr_latex_(self) -> str:
        objective = latex_text(self.objective) if self.own_objective else latex_of(self.objective)
        lines = [rf"\textbf{{{self.sense}}} \quad & {objective}"]
        for title, entries in self._sections():
            label, text = (latex_of, latex_prose) if title == "where" else (latex_text, latex_of)
            lines.append(rf"\textbf{{{title}}} \quad &")
            lines += [rf"{label(left)} \quad & {text(right)}" for left, right in entries.items()]
        if self.changes:
            lines += [r"\textbf{changed} \quad &", *(f"& {latex_text(each)}" for each in self.changes)]
        return "$$\\begin{aligned}" + r" \\ ".join(lines) + "\\end{aligned}$$"

    def _labels(self, families: Mapping[str, str]) -> dict[str, str]:
        return {f"{name} ({self.sizes[name]:,})": formula for name, formula in families.items()}

    def _sections(self) -> list[tuple[str, dict[str, str]]]:
        sections = {
            "with": {name: formula.removeprefix(f"{name} ") for name, formula in self.terms.items()},
            "subject to": self._labels(self.families),
            "added as needed": self.lazy_rows,
            "cuts": self._labels(self.cuts),
            "where": self.symbols,
        }
        return [(title, entries) for title, entries in sections.items() if entries]


def formulas(formulation: Formulation, changes: Changes, prefix: str = "") -> Formulas:
    """The families whose names start with `prefix`, if they have rows, and the symbols that they use."""
    sizes = Counter(family_of(name) for name in changes.now.rows if name in changes.built.rows)

    def stated(families: Mapping[str, Family]) -> dict[str, str]:
        shown = (name for name in families if sizes[name] and name.startswith(prefix))
        return {name: formula_of(families[name]) for name in shown}

    families, cuts = stated(formulation.CONSTRAINTS), stated(formulation.CUTS)
    lazy = {name: formula_of(rows) for name, rows in formulation.LAZY_ROWS.items() if name.startswith(prefix)}
    terms = {name: formula_of(term) for name, term in formulation.TERMS.items() if name.startswith(prefix)}
    now, own = changes.now.objective, changes.objective_changed
    objective = _sum_text(now.weights, now.constant) if own else formulation.objective_formula
    used = set(
        re.findall(r"\w+", " ".join(["" if own else objective, *(terms | families | lazy | cuts).values()]))
    )
    lines = list(_change_lines(changes))
    if len(lines) > _MOST_CHANGES:
        lines[_MOST_CHANGES:] = [f"and {len(lines) - _MOST_CHANGES:,} more"]
    return Formulas(
        "maximise" if now.sense == pulp.LpMaximize else "minimise",
        objective,
        terms,
        families,
        lazy,
        cuts,
        {name: sizes[name] for name in (*families, *cuts)},
        {name: text for name, text in formulation.SYMBOLS.items() if used & _names_in(name)},
        tuple(lines),
        own,
    )


def _names_in(symbols: str) -> set[str]:
    return set(re.findall(r"\w+", re.sub(r"\[.*?\]", "", symbols)))


def _change_lines(changes: Changes) -> Iterator[str]:
    for verb, names in (("added", changes.added_rows), ("edited", changes.edited_rows)):
        for name in names:
            row = changes.now.rows[name]
            yield f"{verb} {name}: {_within(_sum_text(row.weights), row.limits)}"
    yield from (f"removed {name}" for name in changes.removed_rows)
    for name in (*changes.added_variables, *changes.edited_variables):
        variable = changes.now.variables[name]
        yield f"{'integer' if variable.integer else 'continuous'} {_within(name, variable.bounds)}"


def _sum_text(weights: Mapping[str, float], constant: float = 0) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):.4g} '}{name}"
        for name, weight in weights.items()
    ]
    terms[_MOST_TERMS:] = ["+ …"] if len(terms) > _MOST_TERMS else []
    terms += [f"{'-' if constant < 0 else '+'} {abs(constant):.4g}"] if constant else []
    return " ".join(terms).removeprefix("+ ") or "0"


def _within(text: str, limits: Range) -> str:
    if limits.low == limits.high:
        return f"{text} = {limits.low + 0:.4g}"
    low, high = (None if abs(limit) == float("inf") else f"{limit + 0:.4g}" for limit in limits)
    return " ≤ ".join(filter(None, [low, text, high]))

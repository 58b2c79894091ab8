"""Solves a model as its user has left it, and makes sure that the plan is the solution."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from cosa_lattice import milp
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.formulations.base import AllocationFormulation
from cosa_lattice.allocation.formulations.solution import Solution, assign_requests, solution_of
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import Step, optimise_goals
from cosa_lattice.allocation.search.repair import legal_part
from cosa_lattice.allocation.time_limit import what_stopped
from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes, Range
from cosa_lattice.milp.formulation import Values, family_of
from cosa_lattice.milp.rows import RowsByName
from cosa_lattice.status import Status
from cosa_lattice.stopping import Deadline

NAME = "user model"
COUNTS = re.compile(r"served_\d+(_\d+)?|serves_\d+|(nodes|holds)_\d+_\d+")
"""The names of the variables that the plan is read from."""
AGAINST_SPARE = ("no_spare", "in_use")
"""The families that keep a solution from holding room that its plan does not use."""
OPTIONAL = ("earlier_goal", "goal", *AGAINST_SPARE)
"""The families without which every solution is still a plan."""
TOLERANCE = 1e-6
FINE = {"mip_feasibility_tolerance": 1e-9}
WITHIN_TOLERANCE = "HiGHS's tolerance leaves the gap"
_MOST_NAMES = 5


def solve_user_model(
    model: AllocationFormulation, changes: Changes, deadline: Deadline, gap: float, goals_in_order: bool
) -> tuple[Answer, Values]:
    """The answer, and the variables' values in it. The model is left as it is.

    The policy's goals are met in strict order, or else the problem's objective is solved once.
    """
    _require_own_whole_counts(changes)
    search = _UserSearch(model, changes, deadline, gap)
    best = search.best
    if goals_in_order:
        optimise_goals(
            best, search, [Step(NAME, _UserSearch.optimise, _UserSearch.may_be_feasible)], deadline
        )
    else:
        with best.step(NAME):
            search.solve_once()
    if deadline.passed or not (best.failed or search.overfilled):
        ending = f"{what_stopped()} ended the search" if deadline.remaining < math.inf else WITHIN_TOLERANCE
    else:
        ending = "no other step was left to try" if best.failed else "the model admits more than fits"
    answer = best.answer(ending)
    if not goals_in_order or best.found_by is None:
        cause = "HiGHS failed, as the warnings say" if best.failed else ending
        notes = {
            "time_limit": [f"No solution was found: {cause}."],
            "feasible": [f"The solution is not proved to be the best: {cause}."],
        }.get(search.status, [])
        answer = replace(answer, status=search.status, bound=None, bounded_by=None, notes=tuple(notes))
    return answer, search.values


def _require_own_whole_counts(changes: Changes) -> None:
    for name in filter(COUNTS.fullmatch, changes.added_variables):
        raise InputError(f"{name} is a variable of another model; if it is your own, give it another name")
    for name in filter(COUNTS.fullmatch, changes.edited_variables):
        if not changes.now.variables[name].integer:
            raise InputError(f"{name} counts whole requests, nodes or pieces, so it must stay an integer")


class _UserSearch:
    """The solves of one call. Unlike the other searches it takes no plan but the model's own solutions.

    HiGHS can take thirty times as long with the rows against spare room. So they are left out for as long as
    taking the spare pieces off each solution breaks no row and keeps the objective.
    """

    def __init__(
        self, model: AllocationFormulation, changes: Changes, deadline: Deadline, gap: float
    ) -> None:
        self._model, self._working, self._changes = model, model.working_copy(), changes
        self._deadline = deadline
        # The policy's own minimums are rows of the model, which the user may have changed.
        self.best = Incumbent(model.candidates, list(model.reached), (), gap)
        self.values: Values = {}
        self.status: Status = "time_limit"
        """The status where the incumbent cannot tell: with no plan, or under the user's objective."""
        self.overfilled = False
        """Whether a solution of the model held more than the devices do."""
        self._options: dict[str, float] = {}
        edited = {family_of(name) for name in changes.rows}
        self._allows_spare = bool(model.held) and edited.isdisjoint(AGAINST_SPARE)
        if self._allows_spare:
            rows = RowsByName(self._working.problem)
            for name in [name for name in rows if family_of(name) in AGAINST_SPARE]:
                del rows[name]

    def may_be_feasible(self, goal: int) -> bool:
        return self.status != "infeasible"

    def optimise(self, goal: int) -> None:
        best = self.best
        proved = best.minimums_are_proved(goal)
        outcome = self._solve(goal)
        if best.found_by is None and outcome.status == "infeasible":
            self.status = "infeasible"
        else:
            best.take_outcome(goal, outcome, proved)

    def solve_once(self) -> None:
        self.status = self._solve(None).status

    def _solve(self, goal: int | None) -> milp.Outcome:
        """Solves for a goal, or for the user's objective, and offers the solution as a plan."""
        outcome = self._run(goal)
        if not outcome.found:
            return outcome
        # PuLP 3 leaves a variable that is in no row out of a copy. Any value within its bounds will do.
        variables = self._changes.now.variables
        values = {name: min(max(0, each.bounds.low), each.bounds.high) for name, each in variables.items()}
        values |= outcome.values
        assignment, counts, whole = self._read(values)
        if self._allows_spare:
            if whole and (trimmed := self._without_spare(counts, values)):
                values = trimmed
                assignment, counts, whole = self._read(values)
            elif whole or self._changes.loosened:
                self._working, self._allows_spare = self._model.working_copy(), False
                return self._solve(goal)
        if not whole:
            self.overfilled = True
            self._refuse_loosening(values)
            values = self._partial(counts, values)
            outcome = replace(outcome, status="feasible" if values else "time_limit")
        self._changes.require_met(values)
        if values and self.best.offer(assignment):
            self.values = values
        return outcome

    def _run(self, goal: int | None) -> milp.Outcome:
        """One call of HiGHS; or two, if its usual tolerance lets a large weight break a user's row."""
        best, working, variables = self.best, self._working, self._changes.now.variables
        if goal is not None:
            working.require(best.minimums(goal))
            working.problem.setObjective(working.total(best.goals[goal]))
        start = {name: round(value) for name, value in self.values.items() if variables[name].integer}
        gap = best.gap if goal is None else best.gap_for(goal)
        outcome = milp.solve(working.problem, self._deadline, gap=gap, start=start, options=self._options)
        if not self._options and self._changes.broken_row(outcome.values):
            self._options = FINE
            return self._run(goal)
        self._changes.require_met(outcome.values)
        return outcome

    def _read(self, values: dict[str, float]) -> tuple[Assignment, dict[str, float], bool]:
        """As much of a solution as fits, the values that its counts then have, and whether that is all."""
        solution = self._model.solution(values)
        assignment, counts = self._assign(solution, values)
        return assignment, counts, self._is_placed_whole(solution, values, counts)

    def _without_spare(self, counts: Values, values: Values) -> dict[str, float]:
        """A solution of the user's model with these counts and the same objective; empty if there is none."""
        if self._is_as_good(trimmed := {**values, **counts}, values):
            return trimmed
        outcome = self._complete(counts)
        trimmed |= outcome.values
        return trimmed if outcome.found and self._is_as_good(trimmed, values) else {}

    def _is_as_good(self, values: Values, original: Values) -> bool:
        """Whether the values solve the user's model, with the objective that the original ones have."""
        now = self._changes.now
        before, after = map(now.objective.value, (original, values))
        return (
            math.isclose(before, after, rel_tol=1e-12, abs_tol=1e-12)
            and all(row.holds(values, TOLERANCE) for row in now.rows.values())
            and all(_within(each.bounds, values[name]) for name, each in now.variables.items())
        )

    def _assign(self, solution: Solution, values: dict[str, float]) -> tuple[Assignment, dict[str, float]]:
        """As much of a solution as fits, with the values that its counting variables then have."""
        model, members = self._model, {}
        for index, variables in model.serves.items():
            # Requests that the user never mentioned are still served in input order.
            others = [z.name for z in variables if z.name not in self._changes.mentioned]
            values.update(zip(others, sorted((values[name] for name in others), reverse=True), strict=True))
            c = model.batch.classes[index]
            members[c] = [r for r, z in zip(c.members, variables, strict=True) if values[z.name] > 0.5]
        assignment = legal_part(model.batch, assign_requests(model.batch, solution, members))
        counts = model.values_of(solution_of(model.batch, assignment))
        for c in members:
            served = (assignment[r] is not None for r in c.members)
            counts.update(zip((z.name for z in model.serves[c.index]), served, strict=True))
        return assignment, {name: count for name, count in counts.items() if name in values}

    def _is_placed_whole(self, solution: Solution, values: Values, counts: Values) -> bool:
        """Whether the plan serves the solution's requests, and the nodes can hold all of its pieces."""
        model = self._model
        held = [round(values[x.name]) * n for terms in model.held.values() for x, n in terms]
        laid_out = sum(map(len, solution.layouts.values()))
        served = (name for name in counts if name.startswith(("served_", "serves_")))
        return sum(map(abs, held)) == laid_out and all(counts[n] == round(values.get(n, 0)) for n in served)

    def _refuse_loosening(self, values: Values) -> None:
        if names := list(self._broken_by(values)):
            more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
            raise InputError(
                "the solution is no legal plan, because of what you loosened or removed: "
                f"{', '.join(names[:_MOST_NAMES])}{more}; to have more to give out, change the cluster"
            )

    def _broken_by(self, values: Values) -> Iterator[str]:
        """The changed rows and variables that the values would break, were those as they were built."""
        changes, built = self._changes, self._changes.built
        for name in (*changes.edited_rows, *changes.removed_rows):
            if family_of(name) not in OPTIONAL and not built.rows[name].holds(values, TOLERANCE):
                yield name
        for name in changes.edited_variables:
            bounds, integer = built.variables[name]
            if not _within(bounds, values[name]) or (
                integer and abs(values[name] - round(values[name])) > TOLERANCE
            ):
                yield name

    def _partial(self, counts: Values, values: Values) -> dict[str, float]:
        """A solution of the user's model that has the counts of a partial plan; empty if none was found.

        The model admits more than fits where shapes are not listed, and within the solver's tolerance.
        """
        outcome = self._complete(counts)
        if outcome.status == "infeasible" and self.best.found_by is None:
            raise InputError(
                "the model is only a relaxation of this batch: its solution does not fit the devices, and "
                "the part that fits breaks your changes; use fewer or smaller shapes, or rounder amounts"
            )
        return {**values, **outcome.values} if outcome.found else {}

    def _complete(self, counts: Values) -> milp.Outcome:
        """Solves the user's model with its counts fixed. A plan in hand is worth time past the limit."""
        variables = self._changes.now.variables
        if not all(_within(variables[name].bounds, count) for name, count in counts.items()):
            return milp.Outcome("infeasible")
        time = Deadline(max(self._deadline.remaining, 0.5))
        return milp.solve(self._model.problem.copy(), time, fixed=counts, options=self._options)


def _within(limits: Range, value: float) -> bool:
    return limits.low - TOLERANCE <= value <= limits.high + TOLERANCE

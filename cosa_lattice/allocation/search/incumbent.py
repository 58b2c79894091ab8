"""The best legal plan so far, what is proved about each goal, and which step gave each."""

from __future__ import annotations

import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import MOVES, Goal, GoalMinimum, decisive_count
from cosa_lattice.allocation.formulations.solution import Solution, assign_requests
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.repair import completed, without_requests_below_evicted
from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp import Outcome, SolverError

COUNTING = "counting"
LESS_THAN_ANY = -(2**62)


class Bound(NamedTuple):
    """The most that a goal reaches in a plan that is best in the strict order, and the step that says so."""

    most: int
    step: str


class Incumbent:
    """The state of one search. A goal is known by its place in `goals`. `required` holds in every plan."""

    def __init__(
        self, candidates: Candidates, goals: Sequence[Goal], required: Sequence[GoalMinimum], gap: float
    ) -> None:
        self.candidates, self.batch = candidates, candidates.batch
        self.goals, self.required, self.gap = goals, required, gap
        self.decisive = decisive_count(goals)
        self.assignment: Assignment = [None] * len(self.batch.class_of)
        self.found_by: str | None = None
        self.values = [LESS_THAN_ANY] * len(goals)
        """Each goal's value in `assignment`; below any plan's until one is offered."""
        self.bounds = [Bound(candidates.counted_bound(goal), COUNTING) for goal in goals]
        self.pursued = range(len(goals))
        """The goals that are still to be searched."""
        self.step_suffix = ""
        self.failed = False
        """Whether HiGHS failed in some step."""
        self._step, self._warnings = "", dict[str, None]()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Runs a step, which gets the credit for its plans and bounds. If HiGHS fails, the search goes on."""
        self._step, start = name + self.step_suffix, time.process_time()
        try:
            yield
        except SolverError as error:
            self.failed = True
            self.warn(f"the step '{self._step}' was left out, because {error}")
        self._seconds[name] += time.process_time() - start

    def warn(self, text: str) -> None:
        """Tells the user of a solver's fault, now and in the answer."""
        if text not in self._warnings:
            self._warnings[text] = None
            warnings.warn(text, SolverWarning, stacklevel=2)

    def offer(self, assignment: Assignment, found_by: str | None = None, *, if_equal: bool = True) -> bool:
        """Keeps a legal assignment if it is better, or `if_equal`. By default the running step found it."""
        served = self.batch.served_by_class(assignment)
        values = [goal.value(served) for goal in self.goals]
        if values < self.values or (values == self.values and not if_equal):
            return False
        if any(each.goal.value(served) < each.least for each in self.required):
            return False
        self.assignment, self.values, self.found_by = assignment, values, found_by or self._step
        self._withdraw_contradicted()
        return True

    def offer_solution(self, solution: Solution, *, if_equal: bool = False) -> bool:
        """Offers a model's solution, with whatever else still fits."""
        assignment = assign_requests(self.batch, solution)
        if not self._leaves_no_room(assignment):
            assignment = completed(self.batch, assignment)
        taken = self.offer(assignment, if_equal=if_equal)
        if (fewer := without_requests_below_evicted(self.batch, assignment)) is not None:
            taken |= self.offer(completed(self.batch, fewer), if_equal=False)
        return taken

    def _leaves_no_room(self, assignment: Assignment) -> bool:
        """Whether it is legal as it is, and one more request would pass the first goal's bound."""
        batch = self.batch
        if batch.residents or batch.rules or batch.gangs or not self.goals:
            return False
        first, most = self.goals[0], self.candidates.most
        counts_all = all(first.weights.get(c.index, 0) > 0 for c in batch.classes if most[c.index])
        return counts_all and first.value(batch.served_by_class(assignment)) >= self.bounds[0].most

    def minimums(self, index: int) -> list[GoalMinimum]:
        """What a plan must reach on earlier goals to be any better on this one."""
        return [*self.required, *(map(GoalMinimum, self.goals[:index], self.values) if self.found_by else ())]

    def proved_minimums(self, index: int) -> list[GoalMinimum]:
        """Those of `minimums` that a best plan meets. It may trade away the goals after an unproved one."""
        unproved = (earlier for earlier in range(index) if self.values[earlier] < self.bounds[earlier].most)
        return self.minimums(min(index, next(unproved, index) + 1))

    def minimums_are_proved(self, index: int) -> bool:
        """Whether a best plan meets all of `minimums`."""
        return len(self.proved_minimums(index)) == len(self.minimums(index))

    def take_bound(self, index: int, bound: float | None) -> None:
        """Takes a solver's bound on a goal, found under no more than `proved_minimums`."""
        if bound is not None:
            most = self.goals[index].rounded(bound)
            if most < self.values[index]:
                self._warn_of_bound(index, Bound(most, self._step))
            elif most < self.bounds[index].most:
                self.bounds[index] = Bound(most, self._step)

    def take_outcome(self, index: int, outcome: Outcome, bounds: bool = True) -> None:
        """Takes the solve of a model that admits the plan in hand, and as `take_bound` if it `bounds` all."""
        if outcome.status == "infeasible":
            self.warn(
                f"the step '{self._step}' found no plan possible, though one is in hand; it is not used"
            )
        if bounds:
            self.take_bound(index, outcome.bound)

    def _withdraw_contradicted(self) -> None:
        """Withdraws a bound that the plan passes, and those of later goals, which may rest on it."""
        for index, (value, bound) in enumerate(zip(self.values, self.bounds, strict=True)):
            if value > bound.most:
                self._warn_of_bound(index, bound)
                count = self._all_of if bound.step == COUNTING else self.candidates.counted_bound
                self.bounds[index:] = [Bound(count(goal), COUNTING) for goal in self.goals[index:]]
                return self._withdraw_contradicted()
        return None

    def _all_of(self, goal: Goal) -> int:
        return sum(max(weight, 0) * len(self.batch.classes[c].members) for c, weight in goal.weights.items())

    def _warn_of_bound(self, index: int, bound: Bound) -> None:
        goal = self.goals[index]
        most, value = (f"{float(units * goal.unit):.12g}" for units in (bound.most, self.values[index]))
        self.warn(
            f"the step '{bound.step}' bounds the goal {goal.name} by {most}, but a plan reaches {value}; "
            "that bound is not used"
        )

    def gap_for(self, index: int) -> float:
        """The gap at which a goal may be left. A decisive goal's bound needs earlier ones to be exact."""
        return self._asked_gap(index) if index >= self.decisive - 1 else 0.0

    def _asked_gap(self, index: int) -> float:
        # A small part of all running work would be many needless evictions.
        return 0.0 if self.goals[index].keeps_work else self.gap

    def closed(self, index: int) -> bool:
        """Whether a goal is within its gap of its bound."""
        return self._is_within(index, self.gap_for(index))

    def _is_within(self, index: int, gap: float) -> bool:
        most = self.bounds[index].most
        return self.values[index] >= (most - abs(most) * Fraction(gap) if gap else most)

    @property
    def settled(self) -> bool:
        """Whether every goal that is pursued is closed."""
        return all(map(self.closed, self.pursued))

    def take_bounds(self, other: Incumbent, count: int) -> None:
        """Takes the bounds on the first `count` goals from a search that has those goals too."""
        self.bounds[:count] = [
            new if new.most < old.most else old
            for old, new in zip(self.bounds[:count], other.bounds, strict=False)
        ]

    def take_over(self, other: Incumbent) -> None:
        """Takes the warnings and times of a search that came before this one."""
        self._warnings, self._seconds = other._warnings, other._seconds
        self.failed |= other.failed

    def answer(self, ending: str) -> Answer:
        """The plan in hand, with its status and the bound on the policy's own measure.

        `ending` says what ended the search, for the note on a gap.
        """
        cause = f"HiGHS failed, as the warnings say; then {ending}" if self.failed else ending
        proved = all(self._is_within(index, self._asked_gap(index)) for index in range(self.decisive))
        moves = (
            -bound.most for goal, bound in zip(self.goals, self.bounds, strict=True) if goal.name == MOVES
        )
        primary = [(goal, bound) for goal, bound in zip(self.goals, self.bounds, strict=True) if goal.primary]
        return Answer(
            self.assignment,
            self.found_by,
            "optimal" if proved else "feasible",
            sum(goal.unit * bound.most for goal, bound in primary),
            " and ".join(dict.fromkeys(bound.step for _, bound in primary)) or COUNTING,
            tuple(self._warnings),
            () if proved else (f"The plan is not proved to be the best: {cause}.",),
            dict(self._seconds),
            next(moves, 0),
        )

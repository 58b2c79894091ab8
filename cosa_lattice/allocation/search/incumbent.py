"""The best legal plan so far, and what is proved about each goal."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from cosa_lattice.allocation.batch.indexed import Assignment
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import (
    GoalMinimum,
    goals_of,
    served_by_class,
    standing_floors,
)
from cosa_lattice.allocation.formulations.solution import Solution, assign_requests
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer


class Incumbent:
    """`bounds[k]` holds for goal k in any plan that is best in the strict order of the goals."""

    def __init__(
        self, candidates: Candidates, policy: Policy, fifo: Assignment, gap: float, ties: bool
    ) -> None:
        self.candidates, self.batch, self.gap, self.ties = candidates, candidates.batch, gap, ties
        goals = goals_of(policy, candidates.batch, candidates.order)
        self.decisive = max((index + 1 for index, goal in enumerate(goals) if goal.first), default=0)
        """How many goals must be proved for the plan to be called optimal."""
        self.goals = goals if ties else goals[: self.decisive]
        self.standing = standing_floors(policy, candidates.batch, fifo)
        self.bounds = [goal.value(candidates.most) for goal in self.goals]
        self.assignment = fifo
        self.values: list[int] = []
        self.offer(fifo)

    def offer(self, assignment: Assignment) -> bool:
        """Keeps `assignment` unless it is worse."""
        served = served_by_class(self.batch, assignment)
        values = [goal.value(served) for goal in self.goals]
        if values < self.values or any(floor.goal.value(served) < floor.least for floor in self.standing):
            return False
        self.assignment, self.values = assignment, values
        return True

    def offer_solution(self, solution: Solution) -> bool:
        """Deals out a solver's solution, and adds whatever else still fits."""
        return self.offer(self.filled(assign_requests(self.batch, solution)))

    def filled(self, assignment: Assignment) -> Assignment:
        waiting = [request for request in greedy.queue(self.batch) if assignment[request] is None]
        return greedy.TightFit(self.batch, assignment).fill(waiting) if waiting else assignment

    def minimums(self, index: int) -> list[GoalMinimum]:
        """What a plan must reach on earlier goals to be any better on this one."""
        return [*self.standing, *map(GoalMinimum, self.goals[:index], self.values)]

    def sure_floors(self, index: int) -> list[GoalMinimum]:
        """The floors that a best plan must meet. It may trade away those after an unproved goal."""
        unproved = (earlier for earlier in range(index) if self.values[earlier] < self.bounds[earlier])
        return self.minimums(min(index, next(unproved, index) + 1))

    def floors_are_sure(self, index: int) -> bool:
        return len(self.sure_floors(index)) == len(self.standing) + index

    def limit(self, index: int, bound: float | None) -> None:
        """Takes a solver's bound, found under no more than `sure_floors`."""
        if bound is not None:
            rounded = self.goals[index].rounded(bound)
            # A bound below a plan in hand is the solver's rounding error, and proves nothing.
            if rounded >= self.values[index] or not self.floors_are_sure(index):
                self.bounds[index] = min(self.bounds[index], rounded)

    def gap_for(self, index: int) -> float:
        """Only the last decisive goal may stop early: a later bound needs earlier goals to be exact."""
        return self.gap if index >= self.decisive - 1 else 0.0

    def closed(self, index: int) -> bool:
        return self.values[index] >= self.bounds[index] * (1 - Fraction(self.gap_for(index)))

    def open_goals(self) -> Iterator[int]:
        return (index for index in range(len(self.goals)) if not self.closed(index))

    @property
    def settled(self) -> bool:
        return next(self.open_goals(), None) is None

    def answer(self) -> Answer:
        reach = list(map(max, self.values, self.bounds))
        slack = 1 - Fraction(self.gap)
        proved = all(self.values[index] >= reach[index] * slack for index in range(self.decisive))
        bound = sum(goal.step * most for goal, most in zip(self.goals, reach, strict=True) if goal.first)
        return Answer(self.assignment, "optimal" if proved else "feasible", bound)

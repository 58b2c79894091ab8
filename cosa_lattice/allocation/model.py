"""The exact model of a batch, for users who want to read it, add to it or export it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pulp

from cosa_lattice import milp
from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Assignment, Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations import pool_model as pools
from cosa_lattice.allocation.formulations.base import AllocationFormulation, expression
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import goals_of, served_by_class, standing_floors
from cosa_lattice.allocation.formulations.solution import assign_requests
from cosa_lattice.allocation.options import check_choice, check_limits
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.results import Plan, Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.stopping import Deadline, SearchLimit, interrupts_deferred

MOST_HOLDINGS = 1_000_000
MOST_PLACEMENTS = 200_000


def formulate(cluster: Cluster, requests: Sequence[Request], *, policy: Policy = "count") -> AllocationModel:
    check_choice("policy", policy, Policy)
    batch = Batch(cluster, requests)
    return AllocationModel(RequestOrder(batch), greedy.fifo(batch), policy)


class AllocationModel:
    """`problem` maximises the policy's first goal. Add rows to it, or set another objective, and `solve`."""

    def __init__(
        self, order: RequestOrder, fifo: Assignment, policy: Policy, solved: Assignment | None = None
    ) -> None:
        self._order, self._fifo, self._policy, self._solved = order, fifo, policy, solved
        batch = order.batch
        self._model = model = _exact_program(Candidates(order))
        self.problem: pulp.LpProblem = model.problem
        model.require(standing_floors(policy, batch, fifo))
        self._goals = goals_of(policy, batch, order)
        self._decisive = max((index + 1 for index, goal in enumerate(self._goals) if goal.first), default=0)
        # A goal is held at its optimum by a variable's bound, which unlike a row can be taken back.
        self._reached = [self.problem.add_variable(f"reached_{goal.name}", 0) for goal in self._goals]
        for number, (goal, reached) in enumerate(zip(self._goals, self._reached, strict=True)):
            self.problem += model.total(goal) - reached >= 0, f"goal.{number}"
        worth = {
            index: w * goal.step for goal in self._goals if goal.first for index, w in goal.weights.items()
        }
        served = model.served.items()
        self.problem.setObjective(
            expression((x, float(worth[c.index])) for (c, _), x in served if c.index in worth)
        )
        self._own_objective = self._objective()

    def served(self, name: str) -> pulp.LpAffineExpression:
        """How many are served of the requests that ask for the same as `name`, at the same priority."""
        batch = self._order.batch
        for request, own in zip(batch.requests, batch.class_of, strict=True):
            if request.name == name:
                return expression((x, 1) for (c, _), x in self._model.served.items() if c is own)
        raise InputError(f"the batch has no request named {name}")

    def export(self, path: Path | str) -> None:
        """With priorities, the file holds all but the lowest at what they reach in the best plan."""
        earlier = (
            self._goals[: max(0, self._decisive - 1)] if self._objective() == self._own_objective else []
        )
        if earlier:
            solved = self._solved or self._answer(Deadline(), 0.0).assignment
            served = served_by_class(self._order.batch, solved)
            for goal, reached in zip(earlier, self._reached, strict=False):
                reached.lowBound = goal.value(served) / goal.divisor
        try:
            milp.export(self.problem, Path(path))
        finally:
            self._release_goals()

    def solve(self, time_limit: float | None = None, gap: float = 0.0) -> Plan:
        """A checked plan. Under an objective of your own, `status` speaks of that and `bound` is None."""
        check_limits(time_limit, gap)
        with interrupts_deferred():
            deadline = Deadline(time_limit)
            return build_plan(
                self._order, self._answer(deadline, gap), self._fifo, "milp", self._policy, deadline
            )

    def _objective(self) -> tuple[int, dict[str, float]]:
        return self.problem.sense, {
            x.name: weight for x, weight in (self.problem.objective or pulp.lpSum([])).items() if weight
        }

    def _release_goals(self) -> None:
        for reached in self._reached:
            reached.lowBound = 0

    def _answer(self, deadline: Deadline, gap: float) -> Answer:
        if self._objective() != self._own_objective or not self._decisive:
            return self._decoded(milp.solve(self.problem, deadline, gap=gap))
        objective = self.problem.objective or pulp.lpSum([])
        try:
            return self._in_strict_order(deadline, gap)
        finally:
            self.problem.setObjective(objective)
            self._release_goals()

    def _in_strict_order(self, deadline: Deadline, gap: float) -> Answer:
        best: milp.Outcome | None = None
        start: dict[str, float] = {}
        proved, bound = True, Fraction(0)
        for index, (goal, reached) in enumerate(zip(self._goals, self._reached, strict=True)):
            self.problem.setObjective(self._model.total(goal))
            allowed = gap if index >= self._decisive - 1 else 0.0
            outcome = milp.solve(self.problem, deadline, gap=allowed, start=start)
            if goal.first:
                most = goal.value(self._model.candidates.most)
                known = proved and outcome.bound is not None
                bound += goal.step * (min(most, goal.rounded(outcome.bound or 0)) if known else most)
            proved &= outcome.status == "optimal" or index >= self._decisive
            if outcome.objective is not None:
                best, reached.lowBound = outcome, max(0, outcome.objective - 1e-4)
                start = {
                    x.name: round(x.varValue or 0)
                    for x in self.problem.variables()
                    if x.cat == pulp.LpInteger
                }
            elif best is None:
                return self._decoded(outcome)
        assert best is not None
        answer = self._decoded(replace(best, status="optimal" if proved else "feasible"))
        return replace(answer, bound=bound)

    def _decoded(self, outcome: milp.Outcome) -> Answer:
        batch = self._order.batch
        if not outcome.found:
            return Answer([None] * len(batch.requests), outcome.status)
        solution = self._model.solution(outcome.values)
        assignment = assign_requests(batch, solution)
        whole = sum(served_by_class(batch, assignment)) == sum(solution.served.values())
        return Answer(assignment, outcome.status if whole else "feasible")


def _exact_program(candidates: Candidates) -> AllocationFormulation:
    try:
        return ConfigurationModel(list_configurations(candidates, False, Deadline()))
    except SearchLimit:
        nodes = pools.single_nodes(candidates)
    if (size := pools.holdings(candidates, nodes)) > MOST_HOLDINGS:
        raise InputError(
            f"the exact model would have over {size:,} variables, and the limit is {MOST_HOLDINGS:,}; "
            "allocate without an export, or use part of the cluster"
        )
    model = pools.PoolModel(candidates, nodes, MOST_PLACEMENTS)
    if not model.exact:
        message = (
            "some shapes have too many placements to list, so the model's optimum is only an upper bound"
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    return model

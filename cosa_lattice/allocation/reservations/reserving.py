"""One batch with reservations: the carried requests, the search of the rest, and what is carried on."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.cluster import Cluster, check_unique
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.plan.check_reservations import check_honoured, check_reservations
from cosa_lattice.allocation.plan.unstarted import unstarted_plan
from cosa_lattice.allocation.problem import Problem
from cosa_lattice.allocation.reservations.head_start import head_start
from cosa_lattice.allocation.reservations.line import Line, asked_again
from cosa_lattice.allocation.reservations.partial_plan import PartialPlan
from cosa_lattice.allocation.reservations.whole_plan import whole_plan
from cosa_lattice.allocation.results import Method, Plan, Policy
from cosa_lattice.allocation.time_limit import OutOfTime, time_limited
from cosa_lattice.errors import ExportError, InputWarning
from cosa_lattice.stopping import Deadline

LEAST_FOR_A_PHASE = 0.6
"""The seconds that each phase may take, however short the time limit is. No optimum is sought in them."""


@dataclass
class Reserving:
    """Allocates one batch around `search`, which knows nothing of reservations.

    With `reserve`, it also carries the batch's own refused requests. `unsearched` is told of a plan for which
    time ran out before the search, and may raise `ExportError`.
    """

    search: Callable[[Problem], Plan]
    unsearched: Callable[[Plan], None]
    method: Method
    policy: Policy
    reserve: bool

    def __post_init__(self) -> None:
        self._notes: list[str] = []
        self._failure: ExportError | None = None

    def plan(self, problem: Problem) -> Plan:
        """The checked plan. If the export fails, the `ExportError` has the plan as its `result`."""
        deadline = Deadline(problem.time_limit)
        check_unique(problem.requests, "request")
        line, others = asked_again(problem.cluster, problem.requests)
        problem = problem._replace(requests=[*(each.request for each in line), *others])
        start = replace(problem.cluster, reservations=tuple(line))
        if line:
            plan, after = self._carried_first(problem, start, deadline)
        else:
            plan = self._searched(problem, deadline)
            after = plan.state
        plan = self._carried_on(plan, after, problem.disruption.closed, deadline)
        if self._failure:
            self._failure.result = plan
            raise self._failure
        return plan

    def _searched(self, problem: Problem, deadline: Deadline) -> Plan:
        seconds = None if problem.time_limit is None else deadline.remaining * 3 / 4
        try:
            return self.search(problem._replace(time_limit=seconds))
        except ExportError as error:
            self._failure = error
            plan: Plan = error.result
            return plan

    def _carried_first(self, problem: Problem, start: Cluster, deadline: Deadline) -> tuple[Plan, Cluster]:
        """The plan, and the cluster after it with the reservations that it has honoured."""
        try:
            with _phase(deadline, 1 / 2):
                whole = Batch(problem.cluster, problem.requests, problem.side_constraints, problem.disruption)
        except OutOfTime:
            plan = unstarted_plan(problem.cluster, problem.requests, self.method, self.policy, deadline)
            try:
                self.unsearched(plan)
            except ExportError as error:
                self._failure = error
            return plan, start
        with _phase(deadline, 1 / 4):
            order = RequestOrder(whole, Deadline(max(deadline.remaining / 5, LEAST_FOR_A_PHASE / 2)))
        closed = problem.disruption.closed
        line = self._renewed(start, closed)
        first = PartialPlan.of(line.cluster, problem.disruption, whole.side_constraints)
        with _phase(deadline, 1 / 4):
            first = head_start(first, deadline.part(1 / 5))
        check_honoured(first.cluster, {work.name for work in first.started})
        line = self._renewed(first.cluster, closed)
        with _phase(deadline, 1 / 4):
            line.give_room(deadline.part(1 / 5))
        first = replace(first, cluster=line.cluster)
        cluster, disruption = first.left(first.cluster.reservations)
        heights = {
            request.name: order.class_heights[whole.class_of[options[0]].index]
            for request, options in zip(whole.requests, whole.options_of, strict=False)
        }
        waiting = [each for each in whole.requests if each.name not in first.outcome.starts]
        rest = Problem(cluster, waiting, first.side_constraints, disruption, problem.time_limit, heights)
        with warnings.catch_warnings():
            # The whole batch warns of its input and its plan, and no reserved device is broken.
            warnings.filterwarnings("ignore", category=InputWarning, module=r".*\.allocation\.(batch|plan)\.")
            searched = self._searched(rest, deadline)
        plan, done = whole_plan(order, first, searched, deadline.part(1 / 2))
        return plan, done.cluster

    def _renewed(self, cluster: Cluster, closed: frozenset[str]) -> Line:
        line = Line(cluster, closed, self._notes)
        line.renew()
        return line

    def _carried_on(self, plan: Plan, after: Cluster, closed: frozenset[str], deadline: Deadline) -> Plan:
        carried = {each.name for each in after.reservations}
        refused = [each for each in plan.requests if self.reserve and not each.served]
        new = [d.request for d in refused if d.name not in carried and d.cause != "never_fits"]
        line = self._renewed(after, closed)
        with _phase(deadline, 1):
            line.extend(new, deadline.part(1 / 2))
            line.give_room(deadline.part(4 / 5))
        cluster = line.cluster
        check_reservations(cluster, closed)
        return replace(
            plan,
            reserve=self.reserve,
            reservations=tuple(replace(each, waited=each.waited + 1) for each in cluster.reservations),
            seconds=deadline.elapsed,
            notes=tuple(dict.fromkeys((*plan.notes, *self._notes))),
        )


def _phase(deadline: Deadline, fraction: float) -> AbstractContextManager[None]:
    return time_limited(max(deadline.remaining * fraction, LEAST_FOR_A_PHASE))

"""Allocates one batch, phase by phase: counting and FIFO, the order, the search, the plan, and any export."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.disruption import disrupted
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.arguments import wrong_value
from cosa_lattice.allocation.options import check_choice, check_limits
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.plan.unstarted import unstarted_plan
from cosa_lattice.allocation.problem import Problem
from cosa_lattice.allocation.results import Method, Plan, Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.drains import after_drains
from cosa_lattice.allocation.search.fits import FirstFit
from cosa_lattice.allocation.time_limit import (
    SECONDS_TO_CHECK_A_PIECE,
    OutOfTime,
    share_of,
    time_limited,
    what_stopped,
)
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.errors import ExportError, InputError, InputWarning
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested

FIFO_UNTIL = 0.6
"""The seconds from the start until which counting and FIFO may run, however short the time limit is."""
ORDER_UNTIL = 0.7
"""The same for the order."""
METHOD_UNTIL = 0.8
"""The same for the method `ranked`."""
SECONDS_TO_LIST = 1e-5
"""About what each node and request adds to the making of a plan."""
LISTED_AT_ONCE = 20_000
"""How many nodes and requests are listed with no time set aside."""
LEAST_EXPORT_SECONDS = 1.0
"""The time to build an exported model, however short the time limit is."""
SECONDS_TO_CHECK = 0.6
"""How long past the time limit a plan may be checked, before FIFO's is taken in its place."""


def allocate(
    cluster: Cluster,
    requests: Sequence[Request],
    *,
    method: Method = "milp",
    policy: Policy = "count",
    time_limit: float | None = None,
    gap: float = 0.0,
    export: Path | None = None,
    moves: int = 0,
    preempt: bool = False,
    drain: str | Iterable[str] = (),
    fail: str | Iterable[str] = (),
    reserve: bool = False,
    side_constraints: Sequence[SideConstraint] = (),
    tuning: Tuning = DEFAULT_TUNING,
) -> Plan:
    """A checked plan. At the time limit, or at Ctrl-C, it is the best so far, and never worse than FIFO's.

    If the export fails, the `ExportError` has the plan as its `result`.
    """
    check_choice("method", method, Method)
    check_choice("policy", policy, Policy)
    check_limits(time_limit, gap)
    if not isinstance(reserve, bool):
        raise wrong_value("reserve", "true or false", reserve)
    cluster, disruption, failed = disrupted(cluster, moves, preempt, drain, fail)
    if method != "milp" and (moves or preempt):
        raise InputError(f"the method {method} neither moves nor preempts running work; use milp")
    requests = [*(work.asks for work in failed), *requests]
    problem = Problem(cluster, requests, side_constraints, disruption, time_limit)
    search: Callable[[Problem], Plan]
    search = partial(_allocate, method=method, policy=policy, gap=gap, export=export, tuning=tuning)
    try:
        with interrupts_deferred():
            if reserve or cluster.reservations:
                from cosa_lattice.allocation.reservations.reserving import Reserving

                search = Reserving(search, partial(_miss_export, export), method, policy, reserve).plan
            plan = search(problem)
    except ExportError as error:
        error.result = replace(error.result, failed=failed)
        raise
    return replace(plan, failed=failed)


def _allocate(
    problem: Problem, method: Method, policy: Policy, gap: float, export: Path | None, tuning: Tuning
) -> Plan:
    cluster, requests, side_constraints, disruption, time_limit, heights = problem
    listing = SECONDS_TO_LIST * max(len(cluster.nodes) + len(requests) - LISTED_AT_ONCE, 0)
    deadline = Deadline(None if time_limit is None else max(time_limit - listing, time_limit / 2))
    try:
        with time_limited(share_of(deadline, 0.9, FIFO_UNTIL), grace=FIFO_UNTIL):
            batch = Batch(cluster, requests, side_constraints, disruption)
            running = after_drains(batch)
            fifo = _first_fit(batch, running, "fifo", greedy.in_goal_order(batch))
    except OutOfTime:
        plan = unstarted_plan(cluster, requests, method, policy, deadline)
        _miss_export(export, plan)
        return plan
    seconds = share_of(deadline, 1 / 2, ORDER_UNTIL)
    with time_limited(seconds):
        order = RequestOrder(batch, Deadline(0.8 * seconds))
    if heights is not None:
        order.class_heights = [heights.get(batch.name_of(c.members[0])) for c in batch.classes]
    if method == "ranked":
        with time_limited(share_of(deadline, 1, METHOD_UNTIL)):
            answer = _first_fit(batch, running, method, greedy.by_height(order))
    else:
        answer = _optimised(order, fifo, policy, deadline, gap, tuning) if method == "milp" else fifo
    plan = _checked_plan(order, answer, fifo, method, policy, deadline)

    def best() -> Assignment:
        if method == "milp":
            return answer.assignment
        return _optimised(order, fifo, policy, Deadline(time_limit), gap, tuning).assignment

    if export is not None:
        with _exporting(plan, export):
            _export(order, fifo, policy, time_limit, tuning, best, export)
    return plan


def _first_fit(batch: Batch, running: Assignment, method: Method, queue: list[int]) -> Answer:
    with time_limited(math.inf, grace=math.inf):
        fit = FirstFit(batch, running)
    assignment = fit.fill(queue)
    note = f"The method {method} did not try every request: {what_stopped()} stopped it."
    return Answer(assignment, method, notes=(note,) if fit.cut_short else ())


def _optimised(
    order: RequestOrder, fifo: Answer, policy: Policy, deadline: Deadline, gap: float, tuning: Tuning
) -> Answer:
    from cosa_lattice.allocation.search.milp_method import optimise

    # Two plans are still to be checked, and explaining takes about as long as all that came before.
    pieces = sum(map(len, filter(None, fifo.assignment)))
    reserve = max(deadline.elapsed, 2 * pieces * SECONDS_TO_CHECK_A_PIECE - SECONDS_TO_CHECK / 2)
    search = deadline.part(at_most=max(deadline.remaining - reserve, deadline.remaining / 2))
    answer = optimise(order, fifo.assignment, policy, search, gap, tuning=tuning)
    if policy == "height" and (order.cut_short or fifo.notes):
        note = "The policy height rests on the heights and on FIFO's count, so nothing is proved."
        return replace(answer, status="feasible", bound=None, bounded_by=None, notes=(*answer.notes, note))
    return answer


def _export(
    order: RequestOrder,
    fifo: Answer,
    policy: Policy,
    time_limit: float | None,
    tuning: Tuning,
    best: Callable[[], Assignment],
    path: Path,
) -> None:
    from cosa_lattice.allocation.formulations.exact import exact_formulation, export_formulation

    if policy == "height" and (order.cut_short or fifo.notes):
        raise OutOfTime
    seconds = math.inf if time_limit is None else max(time_limit, LEAST_EXPORT_SECONDS)
    with time_limited(seconds, grace=0.4):
        model = exact_formulation(order, fifo.assignment, policy, tuning, no_spare=False)
    export_formulation(model, best, path)


def _miss_export(path: Path | None, plan: Plan) -> None:
    """Says that time ran out before any model could be built, if one was to be written."""
    if path is not None:
        with _exporting(plan, path):
            raise OutOfTime


@contextmanager
def _exporting(plan: Plan, path: Path) -> Iterator[None]:
    """Turns a failure inside into an error that carries the plan, or into a warning if Ctrl-C caused it."""
    try:
        yield
    except OutOfTime:
        problem = f"the model is not written to {path}: {what_stopped()} came before it was built"
        if not stop_requested():
            raise ExportError(f"{problem}; give more time", result=plan) from None
        warnings.warn(problem, InputWarning, stacklevel=2)
    except InputError as error:
        raise ExportError(error.message, error.origin, plan) from error


def _checked_plan(
    order: RequestOrder, answer: Answer, fifo: Answer, method: Method, policy: Policy, deadline: Deadline
) -> Plan:
    answer = replace(answer, notes=tuple(dict.fromkeys((*fifo.notes, *answer.notes))))
    if answer.assignment is not fifo.assignment and not stop_requested():
        seconds = deadline.remaining + SECONDS_TO_CHECK
        try:
            with time_limited(seconds, grace=seconds):
                return build_plan(order, answer, fifo.assignment, method, policy, deadline)
        except OutOfTime:
            notes = (
                *answer.notes,
                f"The plan from {answer.found_by} was too large to check in the time left.",
            )
            answer = replace(
                answer, assignment=fifo.assignment, found_by="fifo", status="feasible", notes=notes
            )
    return build_plan(order, answer, fifo.assignment, method, policy, deadline)

"""Allocates one batch, phase by phase: counting and FIFO, the order, any export, the search, and the plan."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.options import check_choice, check_limits
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.plan.unstarted import unstarted_plan
from cosa_lattice.allocation.results import Method, Plan, Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.time_limit import (
    SECONDS_TO_CHECK_A_PIECE,
    OutOfTime,
    share_of,
    time_limited,
    what_stopped,
)
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested

FIFO_UNTIL, ORDER_UNTIL, METHOD_UNTIL = 0.6, 0.7, 0.8
"""The seconds from the start until which each phase may run, however short the time limit is."""
SECONDS_TO_LIST, LISTED_AT_ONCE = 1e-5, 20_000
"""About what each node and request adds to the making of a plan, and how many need no time set aside."""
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
    side_constraints: Sequence[SideConstraint] = (),
    tuning: Tuning = DEFAULT_TUNING,
) -> Plan:
    """A checked plan. At the time limit, or at Ctrl-C, it is the best so far, and never worse than FIFO's."""
    check_choice("method", method, Method)
    check_choice("policy", policy, Policy)
    check_limits(time_limit, gap)
    with interrupts_deferred():
        listing = SECONDS_TO_LIST * max(len(cluster.nodes) + len(requests) - LISTED_AT_ONCE, 0)
        deadline = Deadline(None if time_limit is None else max(time_limit - listing, time_limit / 2))
        try:
            with time_limited(share_of(deadline, 0.9, FIFO_UNTIL), grace=FIFO_UNTIL):
                batch = Batch(cluster, requests, side_constraints)
                fifo = _first_fit(batch, "fifo", greedy.queue(batch))
        except OutOfTime:
            if export is not None:
                _refuse_export(export)
            return unstarted_plan(cluster, requests, method, policy, deadline)
        seconds = share_of(deadline, 1 / 2, ORDER_UNTIL)
        with time_limited(seconds):
            order = RequestOrder(batch, Deadline(0.8 * seconds))

        @cache
        def optimised() -> Answer:
            return _optimised(order, fifo, policy, deadline, gap, tuning)

        if export is not None:
            _export(order, fifo, policy, deadline, tuning, lambda: optimised().assignment, export)
        if method == "ranked":
            with time_limited(share_of(deadline, 1, METHOD_UNTIL)):
                answer = _first_fit(batch, method, greedy.by_height(order))
        else:
            answer = optimised() if method == "milp" else fifo
        return _checked_plan(order, answer, fifo, method, policy, deadline)


def _first_fit(batch: Batch, method: Method, queue: list[int]) -> Answer:
    fit = greedy.FirstFit(batch)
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
    deadline: Deadline,
    tuning: Tuning,
    best: Callable[[], Assignment],
    path: Path,
) -> None:
    from cosa_lattice.allocation.formulations.exact import exact_formulation, export_formulation

    if policy == "height" and (order.cut_short or fifo.notes):
        return _refuse_export(path)
    try:
        # Writing the model takes about as long as building it.
        with time_limited(max(deadline.remaining / 2, 0.4), grace=0.4):
            model = exact_formulation(order, fifo.assignment, policy, tuning, no_spare=False)
    except OutOfTime:
        return _refuse_export(path)
    return export_formulation(model, best, path)


def _refuse_export(path: Path) -> None:
    """After Ctrl-C the plan in hand is still wanted. Otherwise no file must not pass for success."""
    problem = f"the model is not written to {path}: {what_stopped()} came before it was built"
    if not stop_requested():
        raise InputError(f"{problem}; give more time, or allocate without an export")
    warnings.warn(problem, InputWarning, stacklevel=2)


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

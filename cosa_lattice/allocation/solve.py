"""Allocates one batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.options import check_choice, check_limits
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.results import Method, Plan, Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.stopping import Deadline, interrupts_deferred

LEAST_SECONDS_FOR_ORDER = 1.0
"""So that a small batch has the same heights at any time limit."""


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
        deadline = Deadline(time_limit)
        batch = Batch(cluster, requests, side_constraints)
        order = RequestOrder(batch, Deadline(max(LEAST_SECONDS_FOR_ORDER, deadline.remaining / 3)))
        fifo = greedy.fifo(batch)

        @cache
        def optimised() -> Answer:
            from cosa_lattice.allocation.search.milp_method import optimise

            # Checking and explaining the plan will take about as long as all that came before.
            search = deadline.part(at_most=max(deadline.remaining - deadline.elapsed, deadline.remaining / 2))
            return optimise(order, fifo, policy, search, gap, tuning=tuning)

        if method == "milp":
            answer = optimised()
        else:
            answer = Answer(fifo if method == "fifo" else greedy.ranked(batch, order), method)
        if export is not None:
            from cosa_lattice.allocation.formulations.exact import exact_formulation, export_formulation

            model = exact_formulation(order, fifo, policy, tuning, no_spare=False)
            export_formulation(model, lambda: optimised().assignment, export)
        return build_plan(order, answer, fifo, method, policy, deadline)

"""The `milp` method: greedy plans first, then the goals by the path that suits the batch."""

from __future__ import annotations

import itertools
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import decisive_count, goals_of, required_minimums
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.greedy_starts import greedy_starts
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.listed import solve_listed
from cosa_lattice.allocation.search.per_device import PER_DEVICE, DevicesAsNodes, devices_are_independent
from cosa_lattice.allocation.time_limit import GRACE, OutOfTime, time_limited, what_stopped
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.stopping import Deadline, SearchLimit


def optimise(
    order: RequestOrder,
    fifo: Assignment,
    policy: Policy,
    deadline: Deadline,
    gap: float = 0.0,
    ties: bool = True,
    tuning: Tuning = DEFAULT_TUNING,
) -> Answer:
    """The best plan that is found, and a bound. Without `ties`, it skips goals that only break ties."""
    # A step that stops at the deadline still has to turn its solution into a plan.
    with time_limited(deadline.remaining + GRACE):
        try:
            goals = goals_of(policy, order)
            pursued = goals if ties else goals[: decisive_count(goals)]
            best = Incumbent(Candidates(order), pursued, required_minimums(policy, order.batch, fifo), gap)
        except OutOfTime:
            return Answer(
                fifo, "fifo", notes=(f"The plan is FIFO's, with no bound: {what_stopped()} came first.",)
            )
        best.offer(fifo, "fifo")
        heights = ties and policy != "height" and order.has_poset and not order.batch.residents
        return _search(best, fifo, tuning, deadline, heights)


def _search(best: Incumbent, fifo: Assignment, tuning: Tuning, deadline: Deadline, heights: bool) -> Answer:
    """The answer of the path that suits the batch. With `heights`, it weighs the states left."""
    try:
        return _by_a_path(best, fifo, tuning, deadline, heights)
    except OutOfTime:
        return _answer(best, deadline)


def _by_a_path(
    best: Incumbent, fifo: Assignment, tuning: Tuning, deadline: Deadline, heights: bool
) -> Answer:
    candidates = best.candidates
    greedy_plans = greedy_starts(best, tuning, deadline)
    starts = [fifo, *itertools.islice(greedy_plans, 1)]
    if not candidates.servable or deadline.passed or (best.settled and not heights):
        return _answer(best, deadline)
    if len(candidates.free.states) * len(candidates.pieces) > tuning.most_pairs:
        ending = f"no model is built past {tuning.most_pairs:,} pairs of a distinct node and a distinct piece"
        return _answer(best, deadline, ending)
    configurations = None
    if not best.batch.coupling_rules:
        with suppress(SearchLimit):
            configurations = list_configurations(
                candidates, tuning.most_configurations, deadline, heights=heights
            )
    if configurations:
        return _answer(best, deadline, solve_listed(best, configurations, tuning, deadline))
    if not best.settled and PER_DEVICE not in tuning.without and devices_are_independent(best.batch):
        return _search_per_device(best, fifo, tuning, deadline)
    starts += greedy_plans
    if best.settled or deadline.passed:
        return _answer(best, deadline)
    from cosa_lattice.allocation.search.large_batch import solve_large_batch

    return _answer(best, deadline, solve_large_batch(best, starts, tuning, deadline))


def _answer(best: Incumbent, deadline: Deadline, ending: str | None = None) -> Answer:
    """The plan in hand. Any gap is put down to `ending`, unless the deadline came first."""
    return best.answer(ending if ending and not deadline.passed else f"{what_stopped()} ended the search")


def _search_per_device(best: Incumbent, fifo: Assignment, tuning: Tuning, deadline: Deadline) -> Answer:
    with best.step(PER_DEVICE):
        devices = DevicesAsNodes(best.candidates.order)
        inner = Incumbent(Candidates(devices.order), best.goals, best.required, best.gap)
    inner.take_over(best)
    inner.offer(devices.split(best.assignment), best.found_by)
    inner.step_suffix = f" {PER_DEVICE}"
    answer = _search(inner, devices.split(fifo), tuning, deadline, heights=False)
    return replace(answer, assignment=devices.join(answer.assignment))

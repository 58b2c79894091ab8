"""The `milp` method: greedy plans first, then the goals by the path that suits the batch."""

from __future__ import annotations

import itertools
from dataclasses import replace

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import decisive_count, goals_of, policy_minimums
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.greedy_starts import greedy_starts
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.listed import solve_listed
from cosa_lattice.allocation.search.per_device import PER_DEVICE, DevicesAsNodes, devices_are_independent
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
    goals = goals_of(policy, order)
    pursued = goals if ties else goals[: decisive_count(goals)]
    best = Incumbent(Candidates(order), pursued, policy_minimums(policy, order.batch, fifo), gap)
    best.offer(fifo, "fifo")
    return _search(best, fifo, tuning, deadline, heights=ties and policy != "height")


def _search(best: Incumbent, fifo: Assignment, tuning: Tuning, deadline: Deadline, heights: bool) -> Answer:
    """Takes one of three paths. With `heights`, the last goal is the heights of the states left."""
    candidates = best.candidates
    greedy_plans = greedy_starts(best, tuning, deadline)
    starts = [fifo, *itertools.islice(greedy_plans, 1)]
    too_large = len(candidates.free.states) * len(candidates.pieces) > tuning.most_pairs
    if not candidates.servable or too_large or deadline.passed or (best.settled and not heights):
        return best.answer()
    try:
        configurations = list_configurations(
            candidates, tuning.most_configurations, deadline, heights=heights
        )
    except SearchLimit:
        configurations = None
    if configurations:
        solve_listed(best, configurations, tuning, deadline)
    elif not best.settled and PER_DEVICE not in tuning.without and devices_are_independent(best.batch):
        return _search_per_device(best, fifo, tuning, deadline)
    else:
        starts += greedy_plans
        if not best.settled and not deadline.passed:
            from cosa_lattice.allocation.search.large_batch import solve_large_batch

            solve_large_batch(best, starts, tuning, deadline)
    return best.answer()


def _search_per_device(best: Incumbent, fifo: Assignment, tuning: Tuning, deadline: Deadline) -> Answer:
    with best.step(PER_DEVICE):
        devices = DevicesAsNodes(best.candidates.order)
        inner = Incumbent(Candidates(devices.order), best.goals, best.required, best.gap)
    inner.take_over(best)
    inner.offer(devices.split(best.assignment), best.found_by)
    inner.step_suffix = f" {PER_DEVICE}"
    answer = _search(inner, devices.split(fifo), tuning, deadline, heights=False)
    return replace(answer, assignment=devices.join(answer.assignment))

"""The `milp` method: greedy plans first, then each goal in turn by the model that suits the batch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cosa_lattice.allocation.batch.indexed import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.base import LONGEST_SOLVE
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.enumeration import ConfigurationSet, list_configurations
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.per_device import DevicesAsNodes, devices_are_independent
from cosa_lattice.stopping import Deadline, SearchLimit

BRANCHES = 20_000
BRANCHES_FOR_A_TIE = 200
FEW_NODES = 32
# On few nodes, rounding the relaxation is quicker than presolve or a subproblem.
JUST_ROUND: dict[str, bool | str] = {
    "presolve": "off",
    "mip_detect_symmetry": False,
    **{f"mip_heuristic_run_{name}": True for name in ("zi_round", "shifting")},
    **{f"mip_heuristic_run_{name}": False for name in ("rins", "rens", "root_reduced_cost")},
}
MOST_FOR_BEST_FIT = 1_000_000
"""Requests times nodes: best fit looks at every node for every request."""
MOST_PAIRS = 20_000_000
"""Distinct nodes times distinct pieces: past this, only greedy plans are made."""


def optimise(
    order: RequestOrder,
    fifo: Assignment,
    policy: Policy,
    deadline: Deadline,
    gap: float = 0.0,
    ties: bool = True,
) -> Answer:
    """Without `ties`, the goals after the first are not pursued."""
    best = Incumbent(Candidates(order), policy, fifo, gap, ties)
    return _search(best, fifo, policy, deadline, leftovers=ties and policy != "height")


def _search(best: Incumbent, fifo: Assignment, policy: Policy, deadline: Deadline, leftovers: bool) -> Answer:
    candidates = best.candidates
    small = len(candidates.batch.requests) * len(candidates.batch.states) <= MOST_FOR_BEST_FIT
    plans = _greedy_plans(best, small, deadline)
    starts = [fifo, *itertools.islice(plans, 1)]
    if not candidates.servable or deadline.passed or (best.settled and not leftovers):
        return best.answer()
    if len(candidates.free.states) * len(candidates.pieces) > MOST_PAIRS:
        return best.answer()
    try:
        configurations = list_configurations(candidates, leftovers, deadline)
    except SearchLimit:
        if devices_are_independent(candidates.batch) and not best.settled:
            return _device_by_device(best, fifo, policy, deadline)
        starts += plans
        if not best.settled and not deadline.passed:
            from cosa_lattice.allocation.search.large_batch import Unlisted

            Unlisted(best, starts, deadline).solve()
    else:
        solve_listed(best, configurations, deadline)
    return best.answer()


def _device_by_device(best: Incumbent, fifo: Assignment, policy: Policy, deadline: Deadline) -> Answer:
    apart = DevicesAsNodes(best.candidates.order)
    inner = Incumbent(Candidates(apart.order), policy, apart.split(fifo), best.gap, best.ties)
    inner.offer(apart.split(best.assignment))
    answer = _search(inner, apart.split(fifo), policy, deadline, leftovers=False)
    return replace(answer, assignment=apart.join(answer.assignment))


def solve_listed(best: Incumbent, configurations: ConfigurationSet, deadline: Deadline) -> None:
    model = ConfigurationModel(configurations)
    options = JUST_ROUND if len(best.batch.states) <= FEW_NODES else {}
    start = None
    for index in best.open_goals():
        branches = BRANCHES if index < best.decisive else BRANCHES_FOR_A_TIE
        model.require(best.minimums(index))
        sure = best.floors_are_sure(index)
        objective, time = model.total(best.goals[index]), deadline.part(at_most=LONGEST_SOLVE)
        outcome = model.maximise(
            objective, time, nodes=branches, gap=best.gap_for(index), start=start, options=options
        )
        if outcome.found:
            best.offer_solution(model.solution(start := outcome.values))
        if sure:
            best.limit(index, outcome.bound)
    if configurations.targets is not None:
        model.require(best.minimums(len(best.goals)))
        objective, time = model.squared_heights_left(), deadline.part(at_most=LONGEST_SOLVE)
        outcome = model.maximise(
            objective, time, nodes=BRANCHES_FOR_A_TIE, gap=1e-4, start=start, options=options
        )
        if outcome.found:
            best.offer_solution(model.solution(outcome.values))


def _greedy_plans(best: Incumbent, small: bool, deadline: Deadline) -> Iterator[Assignment]:
    """Offers quick plans one by one. Best fit comes last, because the last of equal plans is kept."""
    batch, order = best.batch, best.candidates.order
    sizes = _sizes(best.candidates)
    worth = {
        index: float(w * goal.step) for goal in best.goals if goal.first for index, w in goal.weights.items()
    }
    thrifty = [-worth.get(index, 0) / (size + 1e-12) for index, size in enumerate(sizes)]
    highest = [-float(order.height(c.demand) or 0) for c in batch.classes]
    orders = [
        (greedy.TightFit, highest),
        (greedy.BestFit, thrifty),
        (greedy.BestFit, [-size for size in sizes]),
    ]
    for fit, keys in orders if small else [(greedy.TightFit, thrifty)]:
        if not deadline.passed:
            assignment = fit(batch).fill(greedy.queue(batch, keys), deadline)
            best.offer(assignment)
            yield assignment


def _sizes(candidates: Candidates) -> list[float]:
    """For each class, the fractions of the free devices and of each free resource that it takes, summed."""
    free, batch = candidates.free, candidates.batch
    totals = np.maximum(free.counts @ free.resources, 1)
    room = max(float(free.counts @ np.array(free.rooms, dtype=float)), 1)
    return [
        float(batch.devices(c.demand)) / room
        + float((np.array(c.demand.resources, dtype=float) / totals).sum())
        for c in batch.classes
    ]

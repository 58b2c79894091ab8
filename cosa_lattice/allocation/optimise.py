"""The `milp` method: greedy plans first, then each goal in turn by the model that suits the batch."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cosa_lattice.allocation import greedy
from cosa_lattice.allocation.assemble import Answer
from cosa_lattice.allocation.batch import Draft
from cosa_lattice.allocation.configurations import ConfigurationProgram
from cosa_lattice.allocation.graphs import SearchLimit
from cosa_lattice.allocation.incumbent import Incumbent
from cosa_lattice.allocation.listing import Menu, full_menu
from cosa_lattice.allocation.order import Order
from cosa_lattice.allocation.program import LONGEST_SOLVE
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.scope import Scope
from cosa_lattice.budget import Budget

BRANCHES = 20_000
BRANCHES_FOR_A_TIE = 200
MOST_FOR_BEST_FIT = 20_000_000
"""Requests times nodes: best fit looks at every node for every request."""


def optimise(
    order: Order, fifo: Draft, policy: Policy, budget: Budget, gap: float = 0.0, ties: bool = True
) -> Answer:
    """Without `ties`, the goals after the first are not pursued."""
    scope = Scope(order)
    best = Incumbent(scope, policy, fifo, gap, ties)
    best.offer(greedy.TightFit(scope.batch).fill(_by_height(order), budget))
    if not scope.seats or budget.over or (best.settled and not ties):
        return best.answer()
    try:
        menu = full_menu(scope, ties and policy != "height", budget)
    except SearchLimit:
        starts = [fifo, best.draft, *_greedy_plans(best, budget)]
        if not best.settled and not budget.over:
            from cosa_lattice.allocation.unlisted import Unlisted

            Unlisted(best, starts, budget).solve()
    else:
        solve_listed(best, menu, budget)
        if not best.settled:
            list(_greedy_plans(best, budget))
    return best.answer()


def solve_listed(best: Incumbent, menu: Menu, budget: Budget) -> None:
    program = ConfigurationProgram(menu)
    start = None
    for index in best.open_goals():
        branches = BRANCHES if index < best.decisive else BRANCHES_FOR_A_TIE
        program.require(best.floors(index))
        sure = best.floors_are_sure(index)
        objective, time = program.total(best.goals[index]), budget.part(at_most=LONGEST_SOLVE)
        outcome = program.maximise(objective, time, nodes=branches, gap=best.gap_for(index), start=start)
        if outcome.found:
            best.offer_solution(program.solution(start := outcome.values))
        if sure:
            best.limit(index, outcome.bound)
    if menu.targets is not None:
        program.require(best.floors(len(best.goals)))
        objective, time = program.squared_heights_left(), budget.part(at_most=LONGEST_SOLVE)
        outcome = program.maximise(objective, time, nodes=BRANCHES_FOR_A_TIE, gap=1e-4, start=start)
        if outcome.found:
            best.offer_solution(program.solution(outcome.values))


def _by_height(order: Order) -> list[int]:
    return greedy.queue(order.batch, [-(order.height(c.demand) or 0) for c in order.batch.classes])


def _greedy_plans(best: Incumbent, budget: Budget) -> Iterator[Draft]:
    """Offers a few quick plans: the best value for the size first, and the largest first."""
    batch = best.batch
    totals = np.maximum(best.scope.survey.counts @ best.scope.survey.resources, 1)
    room = max(
        float(sum(best.scope.survey.rooms[site] * len(n) for site, n in enumerate(best.scope.survey.nodes))),
        1,
    )
    sizes = [
        float(batch.devices(c.demand)) / room + float((c.demand.resources / totals).sum())
        for c in batch.classes
    ]
    worth = {
        index: float(weight * goal.step)
        for goal in best.goals
        if goal.first
        for index, weight in goal.weights.items()
    }
    thrifty = [-worth.get(index, 0) / (size + 1e-12) for index, size in enumerate(sizes)]
    fit = greedy.BestFit if len(batch.requests) * len(batch.sites) <= MOST_FOR_BEST_FIT else greedy.TightFit
    for keys in (thrifty, [-size for size in sizes], None):
        if budget.over:
            return
        draft = fit(batch).fill(greedy.queue(batch, keys), budget)
        best.offer(draft)
        yield draft

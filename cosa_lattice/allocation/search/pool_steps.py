"""The steps of a large batch that work on the pool model: of pools, of single nodes, or of a few nodes."""

from __future__ import annotations

import math
from dataclasses import replace

import pulp

from cosa_lattice.allocation.formulations.base import ANY_BRANCHES, NO_SUBPROBLEMS, SHORT_SEARCH
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.capacity_model import CapacityModel
from cosa_lattice.allocation.formulations.objectives import MOVES
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import single_nodes
from cosa_lattice.allocation.search.lexicographic import Step
from cosa_lattice.allocation.search.rounding import rounded
from cosa_lattice.allocation.search.step_state import LargeBatch


def relax_pools(search: LargeBatch, goal: int) -> None:
    """A bound: the pool model as a linear program."""
    best = search.best
    search.relaxations_left -= search.holdings > search.tuning.medium
    model = PoolModel(search.pools, search.tuning)
    model.require(best.proved_minimums(goal))
    outcome = model.maximise(model.total(best.goals[goal]), search.solve_time(0.5), relax=True)
    best.take_outcome(goal, outcome)
    search.relaxed = (goal, model) if outcome.found else None


def relax_capacity(search: LargeBatch, goal: int) -> None:
    """A bound: the capacity model as a linear program."""
    best, model = search.best, CapacityModel(search.candidates)
    search.relaxations_left -= 1
    model.require(best.proved_minimums(goal))
    best.take_outcome(goal, model.maximise(model.total(best.goals[goal]), search.solve_time(0.3), relax=True))


def _can_relax_capacity(search: LargeBatch, goal: int) -> bool:
    return search.too_varied_for_pools and not search.breaks_ties(goal) and search.relaxations_left > 0


def round_relaxation(search: LargeBatch, goal: int) -> None:
    """A plan: a greedy fit that follows the optimum of the pool relaxation."""
    assert search.relaxed
    best, (_, model), search.relaxed = search.best, search.relaxed, None
    best.offer(rounded(model, best.goals[goal], best.assignment, search.deadline), if_equal=False)


def _can_round(search: LargeBatch, goal: int) -> bool:
    relaxed = search.relaxed is not None and search.relaxed[0] == goal
    return (
        relaxed
        and (search.is_ruled or goal > 0)
        and not search.breaks_ties(goal)
        and not search.best.batch.residents
    )


def _can_relax(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    if search.near_enough(goal) or (search.breaks_ties(goal) and search.size > tuning.medium):
        return False
    if _can_start_on_nodes(search, goal) or _can_vacate(search, goal) or _leaves_little(search, goal):
        return False
    return not search.too_varied_for_pools if search.relaxations_left else search.holdings <= tuning.medium


def _leaves_little(search: LargeBatch, goal: int) -> bool:
    """Whether the pool relaxation can gain little: it is never below that of the configuration model."""
    if goal not in search.relaxation_reaches:
        return False
    best, tuning = search.best, search.tuning
    most = best.bounds[goal].most
    gain = most - search.relaxation_reaches[goal]
    if gain < max(best.goals[goal].weights.values()) and gain <= tuning.knapsack_gap * most:
        return True
    return gain <= tuning.large_gap * most and search.holdings > tuning.medium


def branch_on_pools(search: LargeBatch, goal: int) -> None:
    """A bound: the pool model with whole numbers of served requests."""
    best, model = search.best, PoolModel(search.pools, search.tuning)
    model.require(best.proved_minimums(goal))
    objective, branches = model.total(best.goals[goal]), search.tuning.pool_branches
    options = {**SHORT_SEARCH, **NO_SUBPROBLEMS}
    outcome = model.maximise(objective, search.solve_time(0.3), branches=branches, options=options)
    best.take_outcome(goal, outcome)


def _can_branch_on_pools(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    affordable = search.size <= tuning.large and search.holdings <= tuning.medium
    return affordable and not search.breaks_ties(goal) and not search.suits_single_nodes


def start_on_nodes(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model at once, where rules leave each node few choices."""
    _solve_nodes(search, goal, search.candidates)


def _can_start_on_nodes(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    largest = (
        tuning.largest_of_nodes
        if search.best.batch.residents and not search.breaks_ties(goal)
        else tuning.nodes_first
    )
    return search.is_ruled and search.size <= largest and not search.near_enough(goal)


def vacate(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model, in which work that moves needs only devices.

    Where the rest of the cluster has room, a greedy fit then places that work, and the bound is met.
    """
    _solve_nodes(search, goal, search.candidates.with_moves_relaxed())


def _can_vacate(search: LargeBatch, goal: int) -> bool:
    return not search.breaks_ties(goal) and any(c.action == "move" for c in search.best.batch.classes)


def try_neighbourhoods(search: LargeBatch, goal: int) -> None:
    """A plan: the exact pool model of a very few nodes at a time."""
    tuning = search.tuning
    sizes = tuning.neighbourhood_sizes[: tuning.first_neighbourhoods]
    search.neighbourhoods.improve(goal, sizes, tuning.neighbourhood_work, search.solve_time(0.4))


def search_neighbourhoods(search: LargeBatch, goal: int) -> None:
    """A plan: the same on more nodes. With a time limit, it goes on for as long as it gains."""
    tuning = search.tuning
    work = math.inf if search.has_time_limit else tuning.neighbourhood_work
    search.neighbourhoods.improve(goal, tuning.neighbourhood_sizes, work, search.solve_time(0.9))


def _can_search_neighbourhoods(search: LargeBatch, goal: int) -> bool:
    return search.suits_local_changes(goal) and not search.close_enough(goal)


def _can_search_on(search: LargeBatch, goal: int) -> bool:
    worth_it = (
        search.has_time_limit or search.size <= search.tuning.largest_of_nodes or search.best.batch.residents
    )
    return bool(worth_it) and _can_search_neighbourhoods(search, goal)


def branch_on_nodes(search: LargeBatch, goal: int) -> None:
    """A plan and a bound: the exact pool model, with a pool for each node."""
    search.node_solves_left -= 1
    effort = math.inf if search.has_time_limit else search.tuning.ruled_branching
    _solve_nodes(search, goal, search.candidates, effort if search.is_ruled else 1)


def _solve_nodes(search: LargeBatch, goal: int, candidates: Candidates, effort: float = 1) -> None:
    best, tuning, own = search.best, search.tuning, search.best.goals[goal]
    model = PoolModel(single_nodes(candidates), tuning)
    model.require(best.minimums(goal))
    proved, objective = best.minimums_are_proved(goal), model.total(own)
    if proved:
        model.add_rows("known_bound", [((0,), objective <= best.bounds[goal].most / own.divisor + 1e-6)])
    slack = 0.0
    if own.name != MOVES and best.batch.residents:
        # Needless moves and evictions are hard to take back, so together they cost half a unit of any goal.
        slack = 0.5 / own.divisor
        objective = objective - _disturbance(model) * slack
    branches = tuning.node_branching * search.effort(goal) * effort / max(model.problem.numVariables(), 20)
    outcome = model.maximise(
        objective,
        search.solve_time(0.5 if search.is_ruled else 1),
        branches=int(min(max(branches, 1), ANY_BRANCHES)),
        gap=best.gap_for(goal),
        start=model.values_of(search.plan()),
        options=SHORT_SEARCH,
    )
    if outcome.found:
        best.offer_solution(model.solution(outcome.values))
    bound = None if outcome.bound is None else outcome.bound + slack
    best.take_outcome(goal, replace(outcome, bound=bound), proved)


def _disturbance(model: PoolModel) -> pulp.LpAffineExpression:
    """From 0 to 1: the moves, and at twice their weight the evictions, of the most that there can be."""
    batch = model.batch
    moves = {c.index: 1 for c in batch.classes if c.action == "move"}
    kept = {c.index: 1 for c in batch.classes if c.resident and c.resident.evictable}
    evictable, drained = sum(r.evictable for r in batch.residents), sum(r.drained for r in batch.residents)
    most = min(batch.disruption.moves + drained, len(batch.residents)) + 2 * evictable
    return (model.weighted_served(moves) + 2 * (evictable - model.weighted_served(kept))) / most


def _can_branch_on_nodes(search: LargeBatch, goal: int) -> bool:
    tuning = search.tuning
    if search.is_ruled:
        return search.suits_single_nodes and not search.breaks_ties(goal)
    # Given a time limit, a caller has said how long a proof may take.
    largest = tuning.medium if search.has_time_limit else tuning.small
    affordable = search.size <= largest and search.node_solves_left > 0
    return search.size <= tuning.tiny or (not search.breaks_ties(goal) and affordable)


POOL_RELAXATION = Step("pool relaxation", relax_pools, _can_relax)
CAPACITY = Step("capacity", relax_capacity, _can_relax_capacity)
ROUNDING = Step("rounding", round_relaxation, _can_round)
VACATING = Step("vacating", vacate, _can_vacate)
SINGLE_NODES_FIRST = Step("single nodes first", start_on_nodes, _can_start_on_nodes)
POOL_BRANCHING = Step("pool branching", branch_on_pools, _can_branch_on_pools)
SMALL_NEIGHBOURHOODS = Step("small neighbourhoods", try_neighbourhoods, _can_search_neighbourhoods)
SINGLE_NODES = Step("single nodes", branch_on_nodes, _can_branch_on_nodes)
NEIGHBOURHOODS = Step("neighbourhoods", search_neighbourhoods, _can_search_on)

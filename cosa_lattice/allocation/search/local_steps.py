"""The steps of a large batch that change the plan in hand with no solver."""

from __future__ import annotations

from cosa_lattice.allocation.batch.pieces import RequestClass
from cosa_lattice.allocation.local_search.guided import improved
from cosa_lattice.allocation.local_search.movable import can_enter, table_size
from cosa_lattice.allocation.search.fits import BestFit
from cosa_lattice.allocation.search.greedy import goal_order, in_goal_order
from cosa_lattice.allocation.search.lexicographic import Step
from cosa_lattice.allocation.search.repair import completed, legal_part
from cosa_lattice.allocation.search.step_state import LargeBatch


def search_briefly(search: LargeBatch, goal: int) -> None:
    """A plan: guided local search, which soon gives up on a request that it finds no room for."""
    _search(search, goal, search.tuning.brief_patience)


def search_at_length(search: LargeBatch, goal: int) -> None:
    """A plan: the same with more patience."""
    _search(search, goal, search.tuning.long_patience)


def fit_by_evicting(search: LargeBatch, goal: int) -> None:
    """A plan: a greedy fit of a goal's requests, in the room of the work that they may evict."""
    best, batch = search.best, search.best.batch
    last = max(goal_order(batch.classes[c]) for c in best.goals[goal].weights)

    def gives_way(c: RequestClass) -> bool:
        free = not c.resident or (c.resident.evictable and not c.resident.budgets)
        return goal_order(c) > last and free and c.gang is None

    kept = [
        None if gives_way(c) else placed for c, placed in zip(batch.class_of, best.assignment, strict=True)
    ]
    fit = BestFit(batch, legal_part(batch, kept))
    best.offer(legal_part(batch, fit.fill(in_goal_order(batch), search.solve_time(0.6))), if_equal=False)


def _can_evict(search: LargeBatch, goal: int) -> bool:
    own = search.best.goals[goal]
    return search.best.batch.disruption.preempt and own.priority is not None and not own.keeps_work


def reinstate(search: LargeBatch, goal: int) -> None:
    """A plan: the same on a goal of keeping running work, for as long as each try undoes an eviction."""
    best, before = search.best, None
    while before != best.values and not best.closed(goal) and _can_search(search, goal):
        before = best.values
        _search(search, goal, search.tuning.brief_patience)


def _search(search: LargeBatch, goal: int, patience: int) -> None:
    best = search.best
    minimums, bound = best.minimums(goal + 1), best.bounds[goal].most
    if plan := improved(best.candidates, best.assignment, minimums, bound, patience, search.solve_time(0.4)):
        best.offer(completed(best.batch, plan), if_equal=False)


def _can_search(search: LargeBatch, goal: int) -> bool:
    best = search.best
    if not search.suits_local_changes(goal):
        return False
    if table_size(best.batch, len(best.required) + goal + 1) > search.tuning.most_local_cells:
        return False
    counted = (best.batch.classes[c] for c, weight in best.goals[goal].weights.items() if weight > 0)
    return any(can_enter(best.candidates, best.assignment, c) for c in counted)


def _can_search_on(search: LargeBatch, goal: int) -> bool:
    return _can_search(search, goal) and not search.close_enough(goal)


def _can_reinstate(search: LargeBatch, goal: int) -> bool:
    return search.best.goals[goal].keeps_work


LOCAL_SEARCH = Step("local search", search_briefly, _can_search)
LONG_LOCAL_SEARCH = Step("long local search", search_at_length, _can_search_on)
EVICTING = Step("evicting fit", fit_by_evicting, _can_evict)
REINSTATING = Step("reinstating", reinstate, _can_reinstate)

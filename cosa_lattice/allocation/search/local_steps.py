"""The steps of a large batch that search locally, with no solver."""

from __future__ import annotations

from cosa_lattice.allocation.local_search.guided import improved
from cosa_lattice.allocation.local_search.movable import can_enter
from cosa_lattice.allocation.search.lexicographic import Step
from cosa_lattice.allocation.search.repair import completed
from cosa_lattice.allocation.search.step_state import LargeBatch


def search_briefly(search: LargeBatch, goal: int) -> None:
    """A plan: guided local search, which soon gives up on a request that it finds no room for."""
    _search(search, goal, search.tuning.brief_patience)


def search_at_length(search: LargeBatch, goal: int) -> None:
    """A plan: the same with more patience."""
    _search(search, goal, search.tuning.long_patience)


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
    counted = (best.batch.classes[c] for c, weight in best.goals[goal].weights.items() if weight > 0)
    return any(can_enter(best.candidates, best.assignment, c) for c in counted)


def _can_search_on(search: LargeBatch, goal: int) -> bool:
    return _can_search(search, goal) and not search.close_enough(goal)


def _can_reinstate(search: LargeBatch, goal: int) -> bool:
    return search.best.goals[goal].keeps_work


LOCAL_SEARCH = Step("local search", search_briefly, _can_search)
LONG_LOCAL_SEARCH = Step("long local search", search_at_length, _can_search_on)
REINSTATING = Step("reinstating", reinstate, _can_reinstate)

"""Lexicographic optimisation: each goal in turn is pursued while the earlier ones keep their values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.stopping import Deadline

Search = TypeVar("Search")


class Step(NamedTuple, Generic[Search]):
    """One way to improve the plan or the bound. Its functions take a search, and the place of a goal."""

    name: str
    run: Callable[[Search, int], None]
    applies: Callable[[Search, int], bool] = lambda search, goal: True


def optimise_goals(
    best: Incumbent, search: Search, steps: Sequence[Step[Search]], deadline: Deadline
) -> None:
    """Runs the steps on each goal in turn, until its plan and its bound meet."""
    for goal in best.pursued:
        for step in steps:
            if deadline.passed:
                return
            if not best.closed(goal) and step.applies(search, goal):
                with best.step(step.name):
                    step.run(search, goal)

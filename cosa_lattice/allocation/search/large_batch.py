"""Solves a batch whose configurations are too many to list, by a list of steps.

Each step may improve the plan or lower the bound, until the two meet. No bound rests on greedy pricing.
"""

from __future__ import annotations

from collections.abc import Sequence

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.search import column_steps, local_steps, pool_steps
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import Step, optimise_goals
from cosa_lattice.allocation.search.step_state import LargeBatch
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline

STEPS: Sequence[Step[LargeBatch]] = (
    column_steps.KNAPSACK_PRICING,
    pool_steps.POOL_RELAXATION,
    pool_steps.CAPACITY,
    pool_steps.ROUNDING,
    pool_steps.VACATING,
    pool_steps.SINGLE_NODES_FIRST,
    local_steps.LOCAL_SEARCH,
    local_steps.EVICTING,
    column_steps.COLUMN_GENERATION,
    column_steps.KNOWN_COLUMNS,
    pool_steps.POOL_BRANCHING,
    column_steps.EXACT_PRICING,
    column_steps.REPEATED_DIVES,
    pool_steps.SMALL_NEIGHBOURHOODS,
    local_steps.LONG_LOCAL_SEARCH,
    pool_steps.SINGLE_NODES,
    pool_steps.NEIGHBOURHOODS,
)
"""Cheapest first."""


def _switched_on(steps: Sequence[Step[LargeBatch]], tuning: Tuning) -> list[Step[LargeBatch]]:
    return [step for step in steps if step.name not in tuning.without]


def solve_large_batch(
    best: Incumbent, starts: Sequence[Assignment], tuning: Tuning, deadline: Deadline
) -> str:
    """Runs the steps that are switched on, on each goal. `starts` are the greedy plans.

    Returns the words for what ends it, if the deadline does not.
    """
    search = LargeBatch(best, starts, tuning, deadline)
    whole, evicts = search.deadline, any(goal.keeps_work for goal in best.goals)
    # A higher goal could take all the time, and leave evictions that are needless.
    search.deadline = whole.part(1 - tuning.reinstating_share) if evicts else whole
    optimise_goals(best, search, _switched_on(STEPS, tuning), search.deadline)
    out_of_time, search.deadline = search.deadline.passed, whole
    optimise_goals(best, search, _switched_on([local_steps.REINSTATING], tuning), whole)
    if out_of_time and not search.has_time_limit:
        return f"with no time limit, a large batch is searched for {tuning.longest_search:g} seconds"
    return (
        "each step for a batch of this size has done its fixed amount of work, or had its share of the time"
    )

"""The search for the mapping of least energy, latency or EDP, within budgets."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.dynamic_program.nest import covers
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.beam_search import OUT_OF_STATES, WIDTHS, beam_search
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.stopping import Deadline, IterationLimit

if TYPE_CHECKING:
    from cosa_lattice.scheduling.search.tree_search import SearchParts

NODES_WITHOUT_LIMIT = 8000
"""The nodes that a search may solve where there is no time limit to end it."""
# About as many as the dynamic program makes in the time of one node.
_STATES_PER_NODE = 2500
# Branch and cut does not slow down with the number of tiles, so it goes before a pass that looks too long.
_GROWTH, _LAST_EFFORT = 16, 3


def minimise(
    space: Mapspace,
    goal: Goal,
    best: Candidate | None,
    gap: float,
    deadline: Deadline,
    most_nodes: float = math.inf,
    parts: SearchParts | None = None,
) -> Proof:
    """The best mapping of a mapspace, within the gap. `best` is a mapping to beat.

    The roofline, the dynamic program and branch and cut each take up what the one before left open. `parts`
    are those of a model that also chooses its hardware, which only branch and cut can search.
    """
    floor = roofline(space)
    least = goal.value(floor)
    if not goal.admits(floor):
        return Proof(None, math.inf, True)
    if best and goal.value(best.cost) <= least * (1 + gap):
        return Proof(best, min(least, goal.value(best.cost)), True)
    if deadline.passed:
        return Proof(best, least, False, deadline.cause)
    merged, proof = MergedDimensions(space), Proof(best, least, False)
    states = min(most_nodes, _LAST_EFFORT * NODES_WITHOUT_LIMIT) * _STATES_PER_NODE
    if parts is None and covers(merged.space):
        proof = beam_search(merged, goal, best, gap, IterationLimit(states, deadline), growth=_GROWTH)
    is_put_off = proof.cause == OUT_OF_STATES
    if not (proof.closed or deadline.passed):
        # Imported here, as most layers need no solver.
        from cosa_lattice.scheduling.search.tree_search import search_tree

        proof = search_tree(merged, goal, proof, gap, deadline, most_nodes, parts)
    elif not proof.closed:
        return replace(proof, cause=deadline.cause)
    if is_put_off and not (proof.closed or deadline.passed):
        work = IterationLimit(_LAST_EFFORT * states, deadline)
        last = beam_search(merged, goal, proof.best, gap, work, WIDTHS[-1:])
        return last if last.closed else replace(proof, best=last.best, bound=max(proof.bound, last.bound))
    return proof

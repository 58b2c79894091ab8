"""The search for the mapping of least energy, latency or EDP, within budgets."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.dynamic_program.nest import covers
from cosa_lattice.scheduling.mapspace.divisors import divisors
from cosa_lattice.scheduling.mapspace.merged_dimensions import MergedDimensions
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.beam_search import BeamSearch
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.stopping import Deadline, IterationLimit

if TYPE_CHECKING:
    from cosa_lattice.scheduling.search.tree_search import SearchParts

NODES_WITHOUT_LIMIT = 8000
"""The nodes that a search may solve where there is no time limit to end it."""
# About as many as the dynamic program makes in the time of one node.
_STATES_PER_NODE = 2500
# What it may make in its first pass, and before the tree's turn on a layer that may have no mapping.
_STATES_OF_A_TRY = 500_000
# After a first pass as quick as this, few of a layer's tiles are legal, and a longer try often proves it.
_QUICK_PASS, _STATES_OF_A_LONG_TRY = 100_000, 2_000_000
# A pass that would not end after this many times the work of the one before is put off.
_GROWTH = 16
_MOST_TILES, _LONG_WINDOW = 50_000, 400
# With fewer seconds than this, a climb tries to beat a mapping that is over so many times the roofline.
_SHORT_OF_TIME, _POOR = 10.0, 2.0
LEAST_CLIMB_SECONDS = 0.05
"""The time that a climb has, however little is left."""


def suits_dynamic_program(space: Mapspace) -> bool:
    """Whether the dynamic program is likely quicker than the tree, on a mapspace that it covers.

    Its work grows with the tiles of the layer, and the tree's with those of a window.
    """
    sizes = {name: len(divisors(size)) for name, size in space.workload.sizes.items()}
    axes = (axis for tensor in space.workload.tensors for axis in space.axes(tensor) if len(axis) > 1)
    has_long_window = any(math.prod(sizes[name] for name, _ in axis) > _LONG_WINDOW for axis in axes)
    return has_long_window or math.prod(sizes.values()) <= _MOST_TILES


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
    merged = MergedDimensions(space)

    def by_tree(known: Proof) -> Proof:
        if known.closed or deadline.passed:
            return known if known.closed else replace(known, cause=deadline.cause)
        # Imported here, as most layers need no solver.
        from cosa_lattice.scheduling.search.tree_search import search_tree

        return search_tree(merged, goal, known, gap, deadline, most_nodes, parts)

    def climbed(known: Candidate | None) -> Candidate | None:
        # A pass has a mapping only at its end, and the tree too can take a while to find one.
        if deadline.remaining >= _SHORT_OF_TIME or (known and goal.value(known.cost) <= _POOR * least):
            return known
        climb = Deadline(max(deadline.remaining, LEAST_CLIMB_SECONDS))
        return goal.best_of([known, first_mapping(space, goal, climb, sweeps=1)])

    if parts or not covers(merged.space):
        return by_tree(Proof(best if parts else climbed(best), least, False))
    search, suits = BeamSearch(merged, floor, goal, best, gap), suits_dynamic_program(merged.space)
    states = min(most_nodes, NODES_WITHOUT_LIMIT) * _STATES_PER_NODE
    short = min(states, _STATES_OF_A_TRY)
    first_pass = IterationLimit(short, deadline.part(0.3))
    is_done = search.run(first_pass, most_passes=1)
    if not is_done:
        search.best = climbed(search.best)
    if suits and search.best:
        is_done = search.run(IterationLimit(states, deadline.part(0.7)), growth=_GROWTH)
    elif is_done:
        is_promising = search.best and first_pass.taken <= _QUICK_PASS
        most = min(states, _STATES_OF_A_LONG_TRY) if is_promising else short
        is_done = search.run(IterationLimit(most, deadline.part(0.3)), growth=_GROWTH / 4)
    proof = by_tree(search.proof())
    if is_done or proof.closed or deadline.passed:
        return proof
    search.best = proof.best
    search.run(IterationLimit(states * (3 if suits else 1), deadline))
    if (last := search.proof()).closed:
        return last
    cause = deadline.cause if deadline.passed else proof.cause
    return Proof(last.best, max(last.bound, proof.bound), False, cause)

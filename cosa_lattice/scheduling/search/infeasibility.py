"""Why a layer has no mapping: small sets of constraints that cannot hold together."""

from __future__ import annotations

import math
from collections.abc import Callable

from cosa_lattice.scheduling.cost.legality import faults
from cosa_lattice.scheduling.data.constraints import Constraint, Factor
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping, outermost_mapping
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.stopping import Deadline

_MOST_CONFLICTS = 3


def proved_infeasible(space: Mapspace, deadline: Deadline) -> bool:
    """Whether it is proved, by the deadline, that a mapspace is empty."""
    goal = Goal("latency")
    if first_mapping(space, goal, deadline, sweeps=0):
        return False
    proof = minimise(space, goal, None, math.inf, deadline)
    return proof.closed and proof.best is None


def explain(space: Mapspace, deadline: Deadline) -> str:
    """Why a mapspace is empty: sets of constraints that conflict. Given time, no part of one does."""

    def conflict(rules: list[Constraint]) -> bool:
        return proved_infeasible(space.under(rules), deadline)

    if conflict([]):
        return f"No mapping fits this accelerator{_smallest_tiles(space.under([]))}."
    rest, sentences = list(space.constraints), []
    for _ in range(_MOST_CONFLICTS):
        found = _narrow([], rest, conflict)
        sentences.append(_describe(space, found))
        rest = [rule for rule in rest if rule not in found]
        if not rest or not conflict(rest):
            break
    return " ".join(sentences)


def _narrow(
    given: list[Constraint], suspects: list[Constraint], conflict: Callable[[list[Constraint]], bool]
) -> list[Constraint]:
    """Those suspects that are needed for a conflict with `given`, found by halving."""
    if len(suspects) <= 1:
        return suspects
    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    for half in (first, second):
        if conflict(given + half):
            return _narrow(given, half, conflict)
    needed = _narrow(given + first, second, conflict)
    return _narrow(given + needed, first, conflict) + needed


def _describe(space: Mapspace, rules: list[Constraint]) -> str:
    listed = "; ".join(f"{rule} ({rule.origin})" if rule.origin else str(rule) for rule in rules)
    dimensions = dict.fromkeys(rule.dimension for rule in rules if isinstance(rule, Factor))
    sizes = ", ".join(f"{name}={space.workload.sizes[name]}" for name in dimensions if name in space.sizes)
    subject = "This constraint cannot be met" if len(rules) == 1 else "These constraints conflict"
    return f"{subject}{f' for {sizes}' if sizes else ''}: {listed}{_smallest_tiles(space.under(rules))}."


def _smallest_tiles(space: Mapspace) -> str:
    mapping = outermost_mapping(space).mapping(space)
    found = faults(space, mapping) if mapping else []
    return f". With the smallest tiles, {found[0]}" if found else ""

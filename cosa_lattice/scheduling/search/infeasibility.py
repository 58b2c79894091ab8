"""Why a layer has no mapping: small sets of constraints that cannot hold together."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from cosa_lattice.scheduling.cost.legality import faults, kept_tiles
from cosa_lattice.scheduling.data.constraints import Constraint, Factor
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping, outermost_mapping
from cosa_lattice.scheduling.search.least_cost import NODES_WITHOUT_LIMIT, minimise
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.stopping import Deadline

_MOST_CONFLICTS = 3
_MOST_NAMED = 50


class Explanation(NamedTuple):
    """Why there is no mapping, and whether a limit ended the search for conflicts."""

    reason: str
    ended_early: bool = False


def proved_infeasible(space: Mapspace, deadline: Deadline) -> bool:
    """Whether it is proved, by the deadline, that a mapspace is empty."""
    proof = _any_mapping(space, deadline)
    return proof.closed and proof.best is None


def _any_mapping(space: Mapspace, deadline: Deadline) -> Proof:
    goal = Goal("latency")
    if first := first_mapping(space, goal, deadline, sweeps=0):
        return Proof(first, 0, True)
    most_nodes = NODES_WITHOUT_LIMIT if deadline.remaining == math.inf else math.inf
    return minimise(space, goal, None, math.inf, deadline, most_nodes)


def explain(space: Mapspace, deadline: Deadline) -> Explanation:
    """Why a mapspace is empty: sets of constraints that conflict. Given time, no part of one does."""
    diagnosis = _Diagnosis(space, deadline)
    if not space.constraints or diagnosis.conflict([]):
        return Explanation(f"No mapping fits this accelerator{_smallest_tiles(space.under([]))}.")
    rest, sentences = list(space.constraints), []
    for _ in range(_MOST_CONFLICTS):
        found = diagnosis.narrow([], rest)
        sentences.append(_describe(space, found))
        named = set(found)
        rest = [rule for rule in rest if rule not in named]
        if not rest or not diagnosis.conflict(rest):
            break
    if diagnosis.cause:
        sentences.append(f"The search for conflicts ended early: {diagnosis.cause}.")
    return Explanation(" ".join(sentences), diagnosis.cause is not None)


class _Diagnosis:
    """Tests of which constraints conflict. They end at the first that is undecided, and `cause` says why."""

    def __init__(self, space: Mapspace, deadline: Deadline) -> None:
        self._space, self._deadline = space, deadline
        self.cause: str | None = None

    def conflict(self, rules: list[Constraint]) -> bool:
        """Whether it is proved that no mapping obeys all these constraints."""
        if self.cause:
            return False
        if self._deadline.passed:
            self.cause = self._deadline.cause
            return False
        proof = _any_mapping(self._space.under(rules), self._deadline)
        if not (proof.best or proof.closed):
            self.cause = proof.cause
        return proof.closed and proof.best is None

    def narrow(self, given: list[Constraint], suspects: list[Constraint]) -> list[Constraint]:
        """Those suspects that are needed for a conflict with `given`, found by halving."""
        if len(suspects) <= 1 or self.cause:
            return suspects
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        for half in (first, second):
            if self.conflict(given + half):
                return self.narrow(given, half)
        needed = self.narrow(given + first, second)
        return self.narrow(given + needed, first) + needed


def _describe(space: Mapspace, rules: list[Constraint]) -> str:
    named = [f"{rule} ({rule.origin})" if rule.origin else str(rule) for rule in rules[:_MOST_NAMED]]
    listed = "; ".join(named) + (f"; and {len(rules) - len(named):,} more" if rules[_MOST_NAMED:] else "")
    dimensions = dict.fromkeys(name for rule in rules if isinstance(rule, Factor) for name in rule.dimensions)
    sizes = ", ".join(f"{name}={space.workload.sizes[name]}" for name in dimensions if name in space.sizes)
    subject = "This constraint cannot be met" if len(rules) == 1 else "These constraints conflict"
    return f"{subject}{f' for {sizes}' if sizes else ''}: {listed}{_smallest_tiles(space.under(rules))}."


def tight_share(space: Mapspace) -> str:
    """A clause that names a share of a level which even the smallest tiles overfill, if there is one."""
    mapping = outermost_mapping(space).mapping(space)
    for index, level in enumerate(space.accelerator.levels):
        for tensor, words in kept_tiles(space, mapping, index).items() if mapping else ():
            if (limit := space.tile_limit(tensor, index)) is not None and words > limit:
                return (
                    f", and {tensor.name} needs {words:,} words of {level.name} where its share is {limit:,}"
                )
    return ""


def _smallest_tiles(space: Mapspace) -> str:
    with suppress(TooMany):
        mapping = outermost_mapping(space).mapping(space)
        if mapping and (found := faults(space, mapping)):
            return f". With the smallest tiles, {found[0]}"
    return ""

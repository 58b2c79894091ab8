"""One solve of a member or of a floor by the true-cost model, as a worker runs it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.search.contradiction import contradicts, report_contradiction
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping, improve
from cosa_lattice.stopping import Deadline, interrupts_deferred

_TIE_BREAK_NODES = 200


@dataclass(frozen=True)
class MemberSolve:
    """A search for the least energy plus `price` times the cycles; at an infinite price, the least cycles.

    It starts from the best of `starts`, which are mappings of other tiles of the layer. `floor` is a bound
    that is known already, and `seconds` its time limit. With `ties`, it searches for the other of energy and
    cycles instead, among the mappings that tie with that start.
    """

    space: Mapspace
    price: float
    gap: float
    starts: Sequence[Mapping]
    floor: float
    seconds: float = math.inf
    ties: bool = False

    def until(self, deadline: Deadline) -> MemberSolve:
        """The same search, with no more time than a deadline leaves."""
        return replace(self, seconds=deadline.remaining)

    def __call__(self) -> tuple[Candidate | None, float]:
        """The best mapping that it finds, and a bound."""
        from cosa_lattice.scheduling.search.least_cost import NODES_WITHOUT_LIMIT, minimise

        space, deadline = self.space, Deadline(self.seconds)
        goal = goal_at(self.price)
        with interrupts_deferred():
            best = adapted(space, goal, self.starts) or first_mapping(space, goal, deadline, 0)
            if best and goal.value(best.cost) <= self.floor * (1 + self.gap):
                return best, self.floor
            most_nodes = NODES_WITHOUT_LIMIT if self.gap and self.seconds == math.inf else math.inf
            if self.ties and best:
                goal, most_nodes = goal.tie_break(best.cost) or goal, _TIE_BREAK_NODES
            try:
                proof = minimise(space, goal, best, self.gap, deadline, most_nodes)
            except TooMany:
                return best, self.floor
        if proof.best and contradicts(value := goal.value(proof.best.cost), proof.bound):
            report_contradiction(space.workload.name, value, proof.bound)
            return proof.best, self.floor
        return proof.best, proof.bound


def goal_at(price: float) -> Goal:
    """The goal of a member's solve, at a price for a cycle."""
    return Goal("latency") if price == math.inf else Goal("energy", cycle_pj=price)


def adapted(space: Mapspace, goal: Goal, starts: Sequence[Mapping]) -> Candidate | None:
    """The best that mappings of other tiles give in a mapspace, with no search."""
    partials = (partial for mapping in starts for partial in _resized(space, mapping))
    try:
        mappings = dict.fromkeys(partial.mapping(space) for partial in partials)
        return goal.best_of(Candidate.of(space, each) for each in mappings if each and allowed(space, each))
    except TooMany:
        return None


def climbed(space: Mapspace, goal: Goal, start: Candidate, deadline: Deadline) -> Candidate:
    """A mapping after one sweep of hill climbing."""
    return improve(space, next(_resized(space, start.mapping)), goal, deadline, 1) or start


def _resized(space: Mapspace, mapping: Mapping) -> Iterator[PartialMapping]:
    """A mapping's inner loops as far as they divide the tile; the rest in the buffer, and then above it."""
    left, buffer = dict(space.workload.sizes), space.member.buffer or 0
    factors: dict[Slot, dict[str, int]] = {}
    for slot in reversed(space.slots):
        factors[slot] = {name: math.gcd(mapping.factor(name, *slot), left[name]) for name in space.dimensions}
        left = {name: left[name] // size for name, size in factors[slot].items()}
    factors = {slot: factors[slot] for slot in space.slots}
    factors[0, "temporal"] = {name: size * left[name] for name, size in factors[0, "temporal"].items()}
    orders = [tuple(loop.dimension for loop in level.temporal) for level in mapping.levels]
    keeps = [
        tuple(
            tensor.name
            for tensor in space.workload.tensors
            if space.keep_choices(tensor, index) != {False}
            and (tensor.name in level.keeps or False not in space.keep_choices(tensor, index))
        )
        for index, level in enumerate(mapping.levels)
    ]
    yield PartialMapping(factors, orders, keeps)
    if buffer and max(factors[buffer, "temporal"].values(), default=1) > 1:
        both = {
            name: size * factors[buffer, "temporal"][name] for name, size in factors[0, "temporal"].items()
        }
        outside = dict(factors)
        outside[0, "temporal"], outside[buffer, "temporal"] = both, dict.fromkeys(both, 1)
        looped = tuple(name for name in orders[buffer] if factors[buffer, "temporal"].get(name, 1) > 1)
        yield PartialMapping(outside, [looped + orders[0], *orders[1:]], keeps)

"""Hill climbing on the cost model: a first mapping without a solver, and a polish for the solver's own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.scheduling.cost.legality import disobeyed, faults
from cosa_lattice.scheduling.data.constraints import Keep, MinUtilisation
from cosa_lattice.scheduling.mapspace.divisors import divisors, prime_factors
from cosa_lattice.scheduling.mapspace.loop_orders import patterns
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit

_MOST_ORDERS = 100_000
# Each change that a climb tries counts for the loops, tiles and constraints that it takes to judge it.
_MOST_WORK = 3_000_000
_SWEEPS_WITHOUT_TREE = 4


def first_mapping(space: Mapspace, goal: Goal, deadline: Deadline, sweeps: int) -> Candidate | None:
    """The mapping with the smallest tiles, after some sweeps of improvement."""
    # Neither keeping a one-word tile nor growing a bypassed one helps alone, so one climb must keep them all.
    keeps = [
        Keep(level.name, tensor.name)
        for index, level in enumerate(space.accelerator.levels)
        for tensor in space.workload.tensors
        if sweeps and len(space.keep_choices(tensor, index)) == 2
    ]
    spaces = [space.under([*space.constraints, *keeps]), space] if keeps else [space]
    climbs = [improve(each, outermost_mapping(each), goal, deadline, sweeps) for each in spaces]
    return min(filter(None, climbs), key=lambda each: goal.rank(each.cost), default=None)


def best_climb(space: Mapspace, goal: Goal, best: Candidate | None, deadline: Deadline) -> Candidate | None:
    """The best of `best` and a longer climb, for a layer whose model is too large to rely on."""
    if best and deadline.passed:
        return best
    return goal.best_of([best, first_mapping(space, goal, deadline, _SWEEPS_WITHOUT_TREE)])


def improve(
    space: Mapspace, partial: PartialMapping, goal: Goal, deadline: Deadline, sweeps: int
) -> Candidate | None:
    """A mapping after each single change that helps. `None` if it is illegal or a constraint stays unmet."""
    climb = _Climb(space, goal, IterationLimit(_MOST_ORDERS, deadline))
    try:
        if not climb.offer(partial):
            return None
    except TooMany:
        return None
    size = space.depth * (len(space.sizes) + len(space.workload.tensors)) + len(space.constraints)
    work = IterationLimit(_MOST_WORK, deadline)
    with suppress(SearchLimit):
        for _ in range(sweeps):
            work.take(0)
            before = climb.partial
            for _ in climb.sweep():
                work.take(size)
            if climb.partial is before:
                break
    return climb.best if climb.best.mapping.instances(space.depth) >= space.least_macs_in_use else None


def outermost_mapping(space: Mapspace) -> PartialMapping:
    """The smallest tiles that the constraints on factors and keeps allow."""
    factors: dict[Slot, dict[str, int]] = {slot: {} for slot in space.slots}
    for name in space.dimensions:
        left = space.workload.sizes[name]
        for slot, loops in factors.items():
            low, _ = space.factor_range(name, *slot)
            loops[name] = next((size for size in divisors(left) if size >= low), 1)
            left //= loops[name]
        for slot, loops in sorted(factors.items(), key=lambda item: item[0][1] == "spatial"):
            _, high = space.factor_range(name, *slot)
            more = max((size for size in divisors(left) if size * loops[name] <= high), default=1)
            loops[name], left = loops[name] * more, left // more
    tensors = space.workload.tensors
    keeps = [
        tuple(tensor.name for tensor in tensors if False not in space.keep_choices(tensor, index))
        for index in range(space.depth)
    ]
    return PartialMapping(factors, [()] * space.depth, keeps)


class _Climb:
    """The best mapping so far, and the changes to try on it."""

    best: Candidate
    partial: PartialMapping

    def __init__(self, space: Mapspace, goal: Goal, iterations: IterationLimit) -> None:
        # Utilisation is built up step by step, so it is checked only at the end.
        self._space = space.under(
            [
                replace(rule, fraction=0) if isinstance(rule, MinUtilisation) else rule
                for rule in space.constraints
            ]
        )
        self._goal, self._least_macs = goal, space.least_macs_in_use
        self._iterations = iterations
        self._rank: tuple[float, ...] | None = None

    def offer(self, partial: PartialMapping) -> bool:
        """Moves to a mapping if it is legal and better. Returns whether it was."""
        space = self._space
        mapping = partial.mapping(space)
        if mapping is None or faults(space, mapping):
            return False
        candidate = Candidate.of(space, mapping)
        rank = (max(0, self._least_macs - mapping.instances(space.depth)), *self._goal.rank(candidate.cost))
        if self._rank is not None and rank >= self._rank:
            return False
        if disobeyed(space, mapping):
            return False
        self.best, self.partial, self._rank = candidate, partial, rank
        return True

    def sweep(self) -> Iterator[None]:
        """Tries every single change, and yields after each."""
        yield from self._change_keeps()
        targets = sorted(self._space.slots, key=lambda slot: (slot[1] == "temporal", -slot[0]))
        for target in targets:
            yield from self._fill(target)
        with suppress(SearchLimit):
            yield from self._change_orders()

    def _change_keeps(self) -> Iterator[None]:
        space = self._space
        for index in range(space.depth):
            for tensor in space.workload.tensors:
                if len(space.keep_choices(tensor, index)) == 2:
                    keeps = list(self.partial.keeps)
                    changed = {*keeps[index]} ^ {tensor.name}
                    keeps[index] = tuple(each.name for each in space.workload.tensors if each.name in changed)
                    self.offer(replace(self.partial, keeps=keeps))
                    yield

    def _change_orders(self) -> Iterator[None]:
        space = self._space
        moves = {tensor.name: tensor.dimensions for tensor in space.workload.tensors}
        for index in range(space.depth - 1):
            loops = [name for name, size in self.partial.factors[index, "temporal"].items() if size > 1]
            if len(loops) < 2:
                continue
            for pattern in patterns(loops, moves, frozenset(), space.orders(index), self._iterations):
                orders = list(self.partial.orders)
                orders[index] = pattern.order
                self.offer(replace(self.partial, orders=orders))
                yield

    def _fill(self, target: Slot) -> Iterator[None]:
        """Moves primes into one slot, a dimension at a time in turn, for as long as any move helps."""
        waiting = list(self._space.dimensions)
        while waiting:
            name = waiting.pop(0)
            for partial in self._moves(name, target):
                moved = self.offer(partial)
                yield
                if moved:
                    waiting.append(name)
                    break

    def _moves(self, name: str, target: Slot) -> Iterator[PartialMapping]:
        factors = self.partial.factors
        _, high = self._space.factor_range(name, *target)
        for source, loops in factors.items():
            for prime in sorted({*prime_factors(loops[name])}, reverse=True) if source != target else ():
                if factors[target][name] * prime <= high:
                    changed = {
                        source: {**loops, name: loops[name] // prime},
                        target: {**factors[target], name: factors[target][name] * prime},
                    }
                    yield replace(self.partial, factors=factors | changed)

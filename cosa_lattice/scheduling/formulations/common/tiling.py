"""The variables of every scheduling model: where each prime factor goes, and who keeps which tensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import pulp

from cosa_lattice.milp.formulation import Binary, Linear, NamedProblem, Rows, Values, value_of
from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.formulations.common.hardware import HardwareFigures
from cosa_lattice.scheduling.mapspace.divisors import exponent
from cosa_lattice.scheduling.mapspace.space import KINDS, Slot
from cosa_lattice.stopping import IterationLimit

PrimeCounter = Callable[[str, int, dict[Slot, int]], dict[Slot, Linear]]
"""Makes the variables for one prime of one dimension, given the most times that it fits each slot."""


@dataclass(frozen=True)
class PrimeCount:
    """How many times a prime divides one loop, and the most that it can."""

    prime: int
    count: Linear
    most: int


class Tiling:
    """Each loop's size as counts of primes, and each level's choice to keep or bypass each tensor."""

    def __init__(
        self,
        named: NamedProblem,
        hardware: HardwareFigures,
        iterations: IterationLimit,
        counter: PrimeCounter,
    ) -> None:
        self.named, self.hardware, self.iterations = named, hardware, iterations
        self.space = space = hardware.space
        self.levels = [level.name for level in space.accelerator.levels]
        self.loop_sizes: dict[tuple[str, Slot], list[int]] = {}
        for name, slot in product(space.dimensions, space.slots):
            iterations.take(0)
            self.loop_sizes[name, slot] = space.loop_sizes(name, *slot)
        self.largest = {loop: max(sizes, default=1) for loop, sizes in self.loop_sizes.items()}
        self.size: dict[str, list[Binary]] = {}
        """For each dimension, a binary for each size that it may be padded to."""
        self.counts: dict[tuple[str, Slot], list[PrimeCount]] = {loop: [] for loop in self.loop_sizes}
        for dimension in space.dimensions:
            self.size[dimension] = named.choice(len(space.sizes[dimension]), "size", dimension)
            for prime in space.primes(dimension):
                self._count_prime(dimension, prime, counter)
        self.keep = {
            (tensor.name, index): self._keep(tensor, index)
            for tensor in space.workload.tensors
            for index in range(space.depth)
        }
        self.log_loop: Callable[[str, int, LoopKind], pulp.LpAffineExpression] = cache(self._log_loop)
        """The logarithm of one loop's size. The expression is shared, so it must not be changed in place."""

    def _count_prime(self, dimension: str, prime: int, counter: PrimeCounter) -> None:
        self.iterations.take(0)
        most = {
            slot: max((exponent(size, prime) for size in self.loop_sizes[dimension, slot]), default=0)
            for slot in self.space.slots
        }
        for slot, count in counter(dimension, prime, {slot: n for slot, n in most.items() if n}).items():
            self.counts[dimension, slot].append(PrimeCount(prime, count, most[slot]))

    def _keep(self, tensor: Tensor, index: int) -> Binary:
        if len(self.space.keep_choices(tensor, index)) == 2:
            return self.named.binary("keep", self.levels[index], tensor.name)
        return int(self.space.may_keep(tensor, index))

    def _log_loop(self, dimension: str, index: int, kind: LoopKind) -> pulp.LpAffineExpression:
        return pulp.lpSum(
            [math.log(each.prime) * each.count for each in self.counts[dimension, (index, kind)]]
        )

    def log_loops(
        self, dimensions: Sequence[str], levels: Sequence[int], kinds: Sequence[LoopKind] = KINDS
    ) -> pulp.LpAffineExpression:
        """The logarithm of the product of the loops of these dimensions, levels and kinds."""
        self.iterations.take(0)
        return pulp.lpSum(
            [self.log_loop(name, index, kind) for name in dimensions for index in levels for kind in kinds]
        )

    def log_steps(self, level: int) -> pulp.LpAffineExpression:
        """The logarithm of the temporal loops above a level, with those that a fused group shares."""
        return self.log_loops(self.space.dimensions, range(level), ["temporal"]) + math.log(
            self.space.member.steps
        )

    def log_instances(self, index: int) -> pulp.LpAffineExpression:
        """The logarithm of the copies in use of a level; one past the innermost, of the MACs in use."""
        return self.log_loops(self.space.dimensions, range(index), ["spatial"])

    def primes_in(
        self, dimensions: Sequence[str], slots: Iterable[Slot], prime: int | None = None
    ) -> pulp.LpAffineExpression:
        """How many primes some loops hold: all of them, or only those equal to `prime`."""
        self.iterations.take(0)
        counts = (each for slot in slots for name in dimensions for each in self.counts[name, slot])
        return pulp.lpSum([each.count for each in counts if prime in (None, each.prime)])

    def loop_is_absent(self, dimension: str, slot: Slot, when: Linear) -> Rows:
        """The rows that give a loop the size 1 while `when` is 1."""
        self.iterations.take(0)
        for each in self.counts[dimension, slot]:
            yield (dimension, each.prime, self.levels[slot[0]]), each.count <= each.most * (1 - when)

    def factors(self, values: Values) -> dict[Slot, dict[str, int]]:
        """The size of every loop in a solution."""
        return {
            slot: {
                name: math.prod(
                    each.prime ** round(value_of(each.count, values)) for each in self.counts[name, slot]
                )
                for name in self.space.dimensions
            }
            for slot in self.space.slots
        }

    def keeps(self, values: Values) -> list[tuple[str, ...]]:
        """The tensors that each level keeps in a solution."""
        tensors = [tensor.name for tensor in self.space.workload.tensors]
        return [
            tuple(name for name in tensors if round(value_of(self.keep[name, index], values)))
            for index in range(self.space.depth)
        ]


def chosen_exponent(options: Iterable[tuple[int, Linear]], prime: int) -> pulp.LpAffineExpression:
    """How many times `prime` divides the size that is chosen, among sizes that each have a binary."""
    return pulp.lpSum([exponent(size, prime) * on for size, on in options if size % prime == 0])

"""Where each prime factor goes, and which levels keep which tensors: the variables of every formulation."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass
from functools import cache

from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.formulations.common.builder import Builder, Linear, log, total
from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to, exponent
from cosa_lattice.scheduling.mapspace.effort import Effort
from cosa_lattice.scheduling.mapspace.space import KINDS, Mapspace, Slot

_MOST_PRODUCTS = 64
Values = Table[str, float]


def value_of(linear: Linear, values: Values) -> int:
    """An integer expression's value in a solution."""
    expression = total([linear])
    parts = (weight * values.get(variable.name, 0) for variable, weight in expression.items())
    return round(float(expression.constant + sum(parts)))


@dataclass(frozen=True)
class Power:
    """How many times a prime divides one loop, and the most that it can."""

    prime: int
    count: Linear
    most: int


class Tiling:
    """One integer counts the equal primes of a loop; with `binary`, each has a binary of its own."""

    def __init__(self, builder: Builder, space: Mapspace, effort: Effort, *, binary: bool = False) -> None:
        self.builder, self.space, self.effort = builder, space, effort
        self.names = [level.name for level in space.accelerator.levels]
        self.slots = space.slots
        self.powers: dict[tuple[str, Slot], list[Power]] = {}
        self.largest: dict[tuple[str, Slot], int] = {}
        self.log_loop: Callable[[str, int, LoopKind], Linear] = cache(self._log_loop)
        for dimension in space.dimensions:
            self._factorise(dimension, binary)
        self.keep = {
            (tensor.name, index): self._keep(tensor, index)
            for tensor in space.workload.tensors
            for index in range(space.depth)
        }

    def _factorise(self, dimension: str, binary: bool) -> None:
        space, builder = self.space, self.builder
        ranges = {slot: self._sizes(dimension, slot) for slot in self.slots}
        for slot, sizes in ranges.items():
            self.powers[dimension, slot] = []
            self.largest[dimension, slot] = max(sizes, default=1)
        chosen = builder.one_of(len(space.sizes[dimension]), "size", dimension)
        for prime, repeats in space.primes(dimension).items():
            self.effort.spend()
            most = {
                slot: max((exponent(size, prime) for size in ranges[slot]), default=0) for slot in self.slots
            }
            most = {slot: count for slot, count in most.items() if count}
            counts = (self._binary_counts if binary else self._integer_counts)(
                dimension, prime, repeats, most
            )
            for slot, count in counts.items():
                self.powers[dimension, slot].append(Power(prime, count, most[slot]))
            whole = total(
                exponent(size, prime) * on for size, on in zip(space.sizes[dimension], chosen, strict=True)
            )
            builder.equal(total(counts.values()), whole, "factorisation", dimension, prime)
        for slot, sizes in ranges.items():
            self._bound_loop(dimension, slot, sizes)

    def _sizes(self, dimension: str, slot: Slot) -> list[int]:
        low, high = self.space.factor_range(dimension, *slot)
        high = min(high, self.space.largest_extent(dimension, slot[0]))
        return [size for size in self.space.extents(dimension) if low <= size <= high]

    def _integer_counts(
        self, dimension: str, prime: int, _: int, most: dict[Slot, int]
    ) -> dict[Slot, Linear]:
        return {
            (index, kind): self.builder.integer("n", dimension, prime, self.names[index], kind, high=count)
            for (index, kind), count in most.items()
        }

    def _binary_counts(
        self, dimension: str, prime: int, repeats: int, most: dict[Slot, int]
    ) -> dict[Slot, Linear]:
        builder = self.builder
        places: dict[Slot, list[Linear]] = {slot: [] for slot in most}
        for copy in range(repeats):
            for index, kind in most:
                places[index, kind].append(
                    builder.binary("X", dimension, prime, copy, self.names[index], kind)
                )
            builder.equal(total(each[-1] for each in places.values()), 1, "one_place", dimension, prime, copy)
        return {slot: total(each) for slot, each in places.items()}

    def _bound_loop(self, dimension: str, slot: Slot, sizes: list[int]) -> None:
        index = (dimension, self.names[slot[0]], slot[1])
        if not sizes:
            self.builder.impossible("factor_range", *index)
            return
        if sizes[0] > 1:
            self.builder.at_least(self.log_loop(dimension, *slot), log(sizes[0]), "factor_range", *index)
        if 1 < sizes[-1] < max(self.space.sizes[dimension]):
            self.builder.at_most(self.log_loop(dimension, *slot), log(sizes[-1]), "factor_range", *index)

    def _keep(self, tensor: Tensor, index: int) -> Linear:
        choices = self.space.keep_choices(tensor, index)
        if len(choices) == 2:
            return self.builder.binary("keep", self.names[index], tensor.name)
        if not choices:
            self.builder.impossible("keep", self.names[index], tensor.name)
        return int(self.may_keep(tensor, index))

    def may_keep(self, tensor: Tensor, index: int) -> bool:
        return index == 0 or True in self.space.keep_choices(tensor, index)

    def _log_loop(self, dimension: str, index: int, kind: LoopKind) -> Linear:
        return total(log(power.prime) * power.count for power in self.powers[dimension, (index, kind)])

    def log_loops(
        self, dimensions: Sequence[str], levels: range, kinds: Sequence[LoopKind] = KINDS
    ) -> Linear:
        """The product of the loops over these dimensions, at these levels and of these kinds."""
        self.effort.spend()
        return total(
            self.log_loop(name, index, kind) for name in dimensions for index in levels for kind in kinds
        )

    def log_instances(self, index: int) -> Linear:
        return self.log_loops(self.space.dimensions, range(index), ["spatial"])

    def slots_from(self, index: int) -> list[Slot]:
        """The loops that a level's tile covers."""
        return [slot for slot in self.slots if slot[0] >= index]

    def tie(
        self,
        dimension: str,
        slots: list[Slot],
        options: Sequence[tuple[int, Linear]],
        family: str,
        *,
        always: bool,
    ) -> None:
        """The loops in `slots` multiply to the chosen option's size. Unless `always`, none need be chosen."""
        chosen = total(on for _, on in options)
        for prime, repeats in self.space.primes(dimension).items():
            self.effort.spend()
            count = total(
                power.count
                for slot in slots
                for power in self.powers[dimension, slot]
                if power.prime == prime
            )
            wanted = total(exponent(size, prime) * on for size, on in options if size % prime == 0)
            if always:
                self.builder.equal(count, wanted, family, dimension, prime)
            else:
                self.builder.at_least(count, wanted, family, dimension, prime)
                self.builder.at_most(count, wanted + repeats * (1 - chosen), family, dimension, prime)

    def product_fits(
        self, dimensions: Sequence[str], slots: list[Slot], limit: float, family: str, *index: object
    ) -> None:
        """Primes seldom fill `limit`: their counts lie within a mix of products that fit."""
        powers = [power for name in dimensions for slot in slots for power in self.powers[name, slot]]
        primes = sum((self.space.primes(name) for name in dimensions), Counter())
        primes = Counter(
            {prime: count for prime, count in primes.items() if any(p.prime == prime for p in powers)}
        )
        fitting = set(divisors_up_to(primes.elements(), int(limit)))
        maximal = sorted(size for size in fitting if not any(size * prime in fitting for prime in primes))
        if len(primes) < 2 or len(maximal) > _MOST_PRODUCTS:
            return
        weights = [self.builder.variable(family, *index, size) for size in maximal]
        self.builder.equal(total(weights), 1, family, *index)
        for prime in primes:
            room = total(
                exponent(size, prime) * weight for size, weight in zip(maximal, weights, strict=True)
            )
            self.builder.at_most(
                total(p.count for p in powers if p.prime == prime), room, family, *index, prime
            )

    def primes_in(self, dimensions: Sequence[str], slot: Slot) -> Linear:
        return total(power.count for name in dimensions for power in self.powers[name, slot])

    def forbid(self, dimension: str, slot: Slot, when: Linear, family: str) -> None:
        """The loop has size 1 if `when` is set."""
        self.effort.spend()
        for power in self.powers[dimension, slot]:
            index = (dimension, power.prime, self.names[slot[0]])
            self.builder.at_most(power.count, power.most * (1 - when), family, *index)

    def factors(self, values: Values) -> dict[Slot, dict[str, int]]:
        return {
            slot: {
                name: math.prod(
                    power.prime ** value_of(power.count, values) for power in self.powers[name, slot]
                )
                for name in self.space.dimensions
            }
            for slot in self.slots
        }

    def keeps(self, values: Values) -> list[tuple[str, ...]]:
        tensors = [tensor.name for tensor in self.space.workload.tensors]
        return [
            tuple(name for name in tensors if value_of(self.keep[name, index], values))
            for index in range(self.space.depth)
        ]

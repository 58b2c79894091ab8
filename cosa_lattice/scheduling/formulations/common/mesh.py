"""The variables that lay a level's spatial loops out along the X and Y of its mesh."""

from __future__ import annotations

import math
from collections import Counter

import pulp

from cosa_lattice.milp.formulation import Values, value_of
from cosa_lattice.scheduling.data.constraints import Split
from cosa_lattice.scheduling.data.mapping import LevelMapping
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.mapspace.divisors import exponent


class Mesh:
    """What lies along X beneath one level. The rest of its spatial loops lie along Y.

    Where a dimension may span both axes it does not matter whose primes lie along which, so `primes` counts
    them. Otherwise `on_x` has a binary for each dimension, once for each rule on the spatial order.
    """

    def __init__(self, tiling: Tiling, index: int) -> None:
        space, named = tiling.space, tiling.named
        self.index, self.level = index, tiling.levels[index]
        self.primes: dict[int, pulp.LpVariable] = {}
        self.on_x: list[tuple[Split, dict[str, pulp.LpVariable]]] = []
        self.log_parts: dict[str, pulp.LpVariable] = {}
        """For each dimension that can be unrolled, the logarithm of its loop along X."""
        if space.may_span(index):
            most: Counter[int] = Counter()
            for name in space.dimensions:
                most.update({each.prime: each.most for each in tiling.counts[name, (index, "spatial")]})
            self.primes = {p: named.integer("along_x", self.level, p, high=n) for p, n in most.items()}
        else:
            for rule in space.splits(index) or [Split(self.level, ())]:
                names = dict.fromkeys([*rule.order, *space.sizes])
                self.on_x.append((rule, {name: named.binary("on_x", self.level, name) for name in names}))
            unrollable = [name for name in space.dimensions if tiling.largest[name, (index, "spatial")] > 1]
            self.log_parts = {name: named.continuous("along_x", self.level, name) for name in unrollable}
        self.log_x = pulp.lpSum(
            [*(math.log(prime) * count for prime, count in self.primes.items()), *self.log_parts.values()]
        )

    @property
    def integers(self) -> list[pulp.LpVariable]:
        """The variables that decide the layout."""
        return [*self.primes.values(), *(on for _, sides in self.on_x for on in sides.values())]

    @property
    def variables(self) -> list[pulp.LpVariable]:
        """All the mesh's variables."""
        return [*self.integers, *self.log_parts.values()]

    def along_x(self, values: Values, unrolled: dict[str, int]) -> dict[str, int]:
        """How far a solution unrolls each dimension along X, given how far it does in all."""
        if self.on_x:
            _, sides = self.on_x[0]
            return {name: size ** round(value_of(sides[name], values)) for name, size in unrolled.items()}
        left = math.prod(prime ** round(value_of(count, values)) for prime, count in self.primes.items())
        parts = {}
        for name, size in unrolled.items():
            parts[name] = math.gcd(size, left)
            left //= parts[name]
        return parts

    def values_at(self, level: LevelMapping) -> dict[str, float]:
        """The values that a mapping gives to the layout's variables, but for loops of size 1."""
        along_x = {name: size for name, size in level.spatial_x if size > 1}
        used = math.prod(along_x.values())
        return {count.name: exponent(used, prime) for prime, count in self.primes.items()} | {
            sides[name].name: int(name in along_x) for _, sides in self.on_x for name in level.spatial
        }


def meshes(tiling: Tiling) -> list[Mesh]:
    """The meshes whose two axes need telling apart."""
    space = tiling.space
    return [
        Mesh(tiling, index)
        for index, level in enumerate(space.accelerator.levels)
        if space.fanout(index) > 1 and (min(level.fanout) > 1 or space.splits(index))
    ]

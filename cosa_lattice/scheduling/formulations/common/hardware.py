"""The figures of the hardware that a model's rows read: its capacities, meshes, bandwidths and prices.

On one design each is a constant. A model that chooses its design has an expression for each in its place.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from cosa_lattice.milp.formulation import Index, Linear, Values
from cosa_lattice.scheduling.cost.leakage import gated_leaks, ungated_leak_pj
from cosa_lattice.scheduling.cost.model import Cost, clusters
from cosa_lattice.scheduling.cost.roofline import charged_fraction
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace

NEGLIGIBLE_SHARE = 1e-12
"""A share of a total that lies beneath the foot of every tangent, and so adds nothing to it."""

Reading = Callable[[Mapspace], float]
"""Reads a figure from the mapspace of one design."""


class Figure:
    """A number of the hardware, from `low` to `high`. `least_above_zero` is infinite if it is always 0."""

    def __init__(self, *values: float) -> None:
        self.low, self.high = min(values), max(values)
        self.least_above_zero = min(filter(None, values), default=math.inf)

    def log(self, index: Index, stand_in: float = 1.0) -> Linear:
        """Its logarithm, for the row that `index` names.

        Where it is 0 or infinite on only some designs, it is taken there as `stand_in`.
        """
        return math.log(self.low)

    def at(self, cost: Cost) -> float:
        """Its value on the design that a mapping was costed on."""
        return self.low


class HardwareFigures:
    """The figures of a mapspace's own accelerator."""

    def __init__(self, space: Mapspace) -> None:
        self.space = space

    def figure(self, family: str, read: Reading, levels: Iterable[int], field: str = "") -> Figure:
        """A figure that follows from one field of some levels, or from any of their fields."""
        return Figure(read(self.space))

    def space_at(self, values: Values, space: Mapspace) -> Mapspace:
        """A mapspace of the layer, on the design that a solution chooses."""
        return space

    def on_design(self, values: Values, cost: Cost) -> Cost:
        """A cost on the design that a solution chooses, in the form that `Figure.at` takes."""
        return cost

    def room(self, level: int) -> Figure:
        """The bits that the tiles may take of a level."""

        def read(space: Mapspace) -> float:
            return math.inf if (room := space.room(level)) is None else room

        return self.figure("capacity", read, [level], "capacity_bits")

    def tile_limit(self, tensor: Tensor, level: int, *, unfinished: bool = False) -> Figure:
        """The most words of a tile, up to the whole tensor. Half a word stands for none."""
        whole = self.space.most_words(tensor)

        def read(space: Mapspace) -> float:
            limit = space.tile_limit(tensor, level, unfinished=unfinished)
            return whole if limit is None else min(whole, limit or 0.5)

        return self.figure("capacity", read, [level], "capacity_bits")

    def most_unrolled(self, level: int) -> Figure:
        """A level's fan-out, rounded down to the largest product of the layer's primes that fits it."""
        return self.figure("mesh", lambda space: space.most_unrolled(level), [level], "fanout")

    def mesh_side(self, level: int, side: int) -> Figure:
        """The X of a level's mesh, or with a `side` of 1 its Y."""
        return self.figure(
            "mesh", lambda space: space.accelerator.levels[level].fanout[side], [level], "fanout"
        )

    def mac_count(self) -> Figure:
        """The number of MACs."""
        return Figure(self.space.accelerator.mac_count)

    def least_macs_in_use(self) -> Figure:
        """The fewest MACs that a mapping may use."""
        levels = range(self.space.depth if self.space.least_macs_in_use > 1 else 0)
        return self.figure("least_macs", lambda space: space.least_macs_in_use, levels, "fanout")

    def is_clustered(self, level: int) -> bool:
        """Whether several instances of a level share an access."""
        return self.space.accelerator.levels[level].cluster > 1

    def clusters(self, level: int) -> Figure:
        """The most instances of a level that are charged for an access. Infinite if they all are."""
        if not self.is_clustered(level):
            return Figure(math.inf)
        above = range(level)
        return self.figure("clusters", lambda space: clusters(space.accelerator, level), above, "fanout")

    def charged_fraction(self, level: int) -> float:
        """The least part of a level's accesses that its clusters leave to be paid for."""
        if not self.is_clustered(level):
            return 1.0
        above = range(level)
        return self.figure("clusters", lambda space: charged_fraction(space, level), above, "fanout").low

    def slowest_bandwidths(self, level: int) -> dict[str, float]:
        """The least of each bandwidth that limits a level, by its kind."""
        least = {kind: self.rate(level, kind).low for kind in ("read", "write", "shared")}
        return {kind: rate for kind, rate in least.items() if rate < math.inf}

    def rate(self, level: int, kind: str, bits: float | None = None) -> Figure:
        """The words a cycle that a bandwidth moves: the level's own, or words of so many `bits`."""

        def read(space: Mapspace) -> float:
            own = space.accelerator.levels[level]
            bandwidth = own.bandwidths.get(kind, math.inf)
            return bandwidth if bits is None else bandwidth * own.word_bits / bits

        return self.figure("rate", read, [level], f"{kind}_bandwidth")

    def prices(self, level: int) -> list[Figure]:
        """The energy of one read, one fill and one update."""

        def price(access: int) -> Reading:
            return lambda space: space.accelerator.priced.levels[level].access_pj[access]

        return [self.figure("price", price(access), [level]) for access in range(3)]

    def ungated_leaks(self, cycle_pj: float = 0.0) -> list[tuple[Index, Figure]]:
        """The pJ a cycle that leak under every mapping, and `cycle_pj`, as terms that add up."""
        pj = ungated_leak_pj(self.space.accelerator.priced) + cycle_pj
        return [(("leakage",), Figure(pj))] if pj else []

    def gated_leaks(self) -> dict[int, Figure]:
        """The pJ a cycle of one instance in use of each gated part, by its place."""
        return {index: Figure(pj) for index, pj in gated_leaks(self.space.accelerator.priced).items()}

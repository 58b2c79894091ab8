"""The base of both scheduling models: the variables that spell a mapping, and the way back to one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pulp

from cosa_lattice.errors import InputError
from cosa_lattice.milp.formulation import Formulation, Linear, Values
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.formulations.common.hardware import HardwareFigures
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.mesh import meshes
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.common.windows import Tiles
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace, Slot
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit, stop_requested

MOST_CASES = 100_000
"""Of windows and loop orders, whose number some layers make vast."""
MOST_ENTRIES = 3_000_000
"""Of variables, rows and the weights in them, which many levels, dimensions and tensors multiply."""

COMMON_SYMBOLS = {
    "d, p, v": "a dimension, a prime, a tensor",
    "i, j, k": "levels, outermost first, and a kind of loop: temporal or spatial",
    "t[d, i], s[d, i]": "the natural logarithms of the temporal and spatial loops over d at level i",
    "n[d, p, i, k]": "how many times p divides a loop",
    "size[d, z]": "1 if d is padded to the size z",
    "e[z, p]": "how many times p divides the number z",
    "keep[v, i]": "1 if level i keeps v, and 0 if v bypasses it",
    "tile[v, i]": "the logarithm of the words in a tile",
    "window[w, c]": "1 if the window w has the extents of case c",
    "x[i], x[d, i]": "the logarithm of what is unrolled along X beneath level i, in all and of d",
    "along_x[p, i]": "how many times p divides what is unrolled along X",
    "on_x[d, i]": "1 if d lies along X, and 0 if along Y",
    "order[o, i]": "1 if level i has the loop order o",
    "free[v, d, i]": "the logarithm of a loop that is inside all of its level's loops that move v",
    "frees[v, d]": "the orders in which the loop over d is free for v",
    "gains[o]": "the loops that the order o makes free or slides, and their tensors",
    "mix[z]": "the weight of the product z in a convex combination",
    "M": "a constant that is just large enough",
}


class ModelTooLarge(InputError):
    """A model is too large to build, or to build in time. A search then goes on without it."""


class MappingModel(Formulation, ABC):
    """A model whose solutions are the mappings of one layer. Sizes are carried as natural logarithms."""

    orders: list[LevelOrder]
    """Each level's loop order, outermost first."""

    def __init__(self, name: str, space: Mapspace, deadline: Deadline | None) -> None:
        super().__init__(pulp.LpProblem(name, pulp.LpMinimize))
        self.space, self.iterations = space, IterationLimit(MOST_CASES, deadline)
        self.growth = IterationLimit(MOST_ENTRIES, deadline)
        with self._within_limits():
            self.hardware = self._hardware()
            self.tiling = Tiling(self, self.hardware, self.iterations, self._count_prime)
            self.tiles, self.meshes = Tiles(self.tiling), meshes(self.tiling)
            self._add_variables()
            self.add_families()

    @contextmanager
    def _within_limits(self) -> Iterator[None]:
        """Raises `ModelTooLarge`, which names the limit, if the building inside meets one."""
        try:
            yield
        except SearchLimit as error:
            if isinstance(error, TooMany):
                cause = f"cannot be built, as {error}"
            elif self.iterations.left < 0:
                cause = f"has over {MOST_CASES:,} cases, too many to build"
            elif self.growth.left < 0:
                cause = f"has over {MOST_ENTRIES:,} variables, rows and weights, too many to build"
            else:
                cause = "was interrupted" if stop_requested() else "could not be built within the time limit"
            raise ModelTooLarge(f"the layer's model {cause}") from None

    def _hardware(self) -> HardwareFigures:
        """What the rows ask for the hardware's figures."""
        return HardwareFigures(self.space)

    @abstractmethod
    def _count_prime(self, dimension: str, prime: int, most: dict[Slot, int]) -> dict[Slot, Linear]:
        """Makes the variables that say how many times a prime divides each loop over a dimension."""

    @abstractmethod
    def _prime_values(self, mapping: Mapping) -> dict[str, float]:
        """The values of those variables in a mapping."""

    @abstractmethod
    def _add_variables(self) -> None:
        """Makes `orders`, the tiles, and the model's own variables."""

    def mentions_layout(self, variables: Collection[str]) -> bool:
        """Whether any of these variables, by name, says what lies along the X or Y of a mesh."""
        return any(each.name in variables for mesh in self.meshes for each in mesh.variables)

    def decisions(self, *, with_layout: bool) -> set[str]:
        """The names of the integer variables that `decode` reads."""
        counts = [each.count for loop in self.tiling.counts.values() for each in loop]
        orders = [on for order in self.orders for _, on in order.patterns]
        layout = [each for mesh in self.meshes for each in mesh.integers] if with_layout else []
        total = pulp.lpSum([*counts, *self.tiling.keep.values(), *orders, *layout])
        return {variable.name for variable, _ in total.items()}

    def decode(self, values: Values, *, with_layout: bool = False) -> PartialMapping:
        """The mapping that a solution spells. Its meshes are laid out afresh, unless `with_layout`."""
        factors = self.tiling.factors(values)
        along_x = {
            mesh.index: mesh.along_x(values, factors[mesh.index, "spatial"])
            for mesh in (self.meshes if with_layout else ())
        }
        orders = [order.order(values) for order in self.orders]
        return PartialMapping(factors, orders, self.tiling.keeps(values), along_x)

    def encode(self, mapping: Mapping) -> dict[str, float]:
        """The values that a mapping gives to the variables for its sizes, bypasses and layouts."""
        values, covered = self._prime_values(mapping), mapping.extents(0, tuple(self.space.sizes))
        for dimension, binaries in self.tiling.size.items():
            for size, on in zip(self.space.sizes[dimension], binaries, strict=True):
                if isinstance(on, pulp.LpVariable):
                    values[on.name] = int(size == covered[dimension])
        for (tensor, index), kept in self.tiling.keep.items():
            if isinstance(kept, pulp.LpVariable):
                values[kept.name] = int(tensor in mapping.levels[index].keeps)
        for mesh in self.meshes:
            values |= mesh.values_at(mapping.levels[mesh.index])
        return values

"""The level that holds what is fused, and what it costs to move a tensor to it or from it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import add
from typing import Literal, NamedTuple

from cosa_lattice.scheduling.cost.leakage import steady_leak_pj, without_steady_leak
from cosa_lattice.scheduling.cost.vector import vector_cycles
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.member import Member
from cosa_lattice.scheduling.data.workload import Tensor, Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace

TransferKind = Literal["reads", "fills", "updates"]
_PRICES: tuple[TransferKind, ...] = ("reads", "fills", "updates")


class Transfer(NamedTuple):
    """Words of one tensor that a level reads or writes outside any layer's mapping."""

    level: int
    kind: TransferKind
    tensor: str
    words: int
    bits: int


class Load(NamedTuple):
    """The bits that are read and written at the outermost level and the buffer, and vector operations."""

    dram_reads: int = 0
    dram_writes: int = 0
    buffer_reads: int = 0
    buffer_writes: int = 0
    operations: int = 0

    def plus(self, other: Load) -> Load:
        """The bits and the operations of both."""
        return Load(*map(add, self, other))


NO_LOAD = Load()


@dataclass(frozen=True)
class Buffer:
    """The level that holds what is fused.

    Attributes:
        accelerator: The design, as it was given.
        index: The level's place, or `None` if no level can hold a tensor between layers.
        takes_inputs: Whether some layer can read an input that is held there.
        takes_outputs: Whether some layer can leave its output there.
    """

    accelerator: Accelerator
    index: int | None = None
    takes_inputs: bool = False
    takes_outputs: bool = False

    @classmethod
    def of(cls, accelerator: Accelerator, products: Sequence[Workload]) -> Buffer:
        """The outermost level on chip, with one instance, that can hold outputs and inputs; else inputs."""

        # The first layer usually settles it.
        @cache
        def space(place: int) -> Mapspace:
            return Mapspace(accelerator, products[place])

        options = [
            cls(
                accelerator,
                index,
                any(
                    can_hold(space(at), own, index) for at, each in enumerate(products) for own in each.inputs
                ),
                any(can_hold(space(at), each.output, index) for at, each in enumerate(products)),
            )
            for index in range(1, len(accelerator.levels))
            if accelerator.instances(index) == 1
        ]
        options = [each for each in options if each.takes_inputs]
        return max(options, key=lambda each: each.takes_outputs, default=cls(accelerator))

    @cached_property
    def leak_pj(self) -> float:
        """What leaks in a cycle under every mapping. To the search, that is part of the price of a cycle."""
        return steady_leak_pj(self.accelerator)

    @cached_property
    def searched(self) -> Accelerator:
        """The design that members are solved on: the priced one, without `leak_pj`."""
        return without_steady_leak(self.accelerator)

    @property
    def bits(self) -> float:
        """Its usable capacity, which may be infinite."""
        usable = 0 if self.index is None else self.accelerator.levels[self.index].usable_bits
        return math.inf if usable is None else usable

    def energy_pj(self, transfers: Iterable[Transfer], rounded: bool = True) -> float:
        """The energy of some transfers, each `rounded` up to whole accesses."""
        total = 0.0
        for transfer in transfers:
            level = self.accelerator.priced.levels[transfer.level]
            access_bits = level.block * level.word_bits
            accesses = -(-transfer.bits // access_bits) if rounded else transfer.bits / access_bits
            total += accesses * level.access_pj[_PRICES.index(transfer.kind)]
        return total

    def member(self, load: Load) -> Member:
        """A layer that runs in one step, beside a load."""
        between = [(0, 0)] * (self.index - 1) + [load[2:4]] if self.index else []
        cycles = vector_cycles(self.accelerator, load.operations)
        return Member(buffer=self.index, transfers=(load[:2], *between), vector_cycles=cycles)


def can_hold(space: Mapspace, tensor: Tensor, index: int) -> bool:
    """Whether the design's constraints let a layer's tensor have its home at a level."""
    passes_outer = all(False in space.keep_choices(tensor, outer) for outer in range(1, index))
    kept = True in space.keep_choices(tensor, index) and space.share(tensor, index) is None
    return space.home(tensor) == 0 and passes_outer and kept


def load_of(transfers: Iterable[Transfer], operations: int = 0) -> Load:
    """The bits that some transfers put on the bandwidths, with some operations of the vector unit."""
    bits = [0, 0, 0, 0, operations]
    for transfer in transfers:
        bits[2 * (transfer.level > 0) + (transfer.kind != "reads")] += transfer.bits
    return Load(*bits)

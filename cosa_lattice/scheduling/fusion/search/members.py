"""What is known of each layer as a member of groups: bounds that carry over from solves, and mappings."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.cost.unmapped import unmapped_cost
from cosa_lattice.scheduling.cost.vector import vector_energy_pj, vector_operations
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.fusion.search.floor import Floor
from cosa_lattice.scheduling.fusion.search.traffic import Refetching, refetching
from cosa_lattice.scheduling.fusion.space.buffer import NO_LOAD, Load, load_of
from cosa_lattice.scheduling.fusion.space.layers import LayerShape, Tile


def weighted(price: float, energy_pj: float, cycles: float) -> float:
    """The energy, plus a price in pJ for each cycle. At an infinite price it is the cycles alone."""
    return cycles if price == math.inf else energy_pj + price * cycles


class Solved(NamedTuple):
    """A proved bound on a member at one price of a cycle. One with no `pinned` set is of the floor."""

    tile: Tile
    pinned: frozenset[str] | None
    room: float
    load: Load
    price: float
    bound: float


class Known(NamedTuple):
    """A mapping of a member, with its cost and the room that it needs. An elementwise layer's is `None`."""

    mapping: Mapping | None
    energy_pj: float
    cycles: int
    room: float


class LayerKnowledge:
    """The solves of one shape of layer, and its members by tile, pinned tensors and load."""

    def __init__(self, shape: LayerShape) -> None:
        self.shape = shape
        self.floor = Floor(shape) if shape.space else None
        self.solved: list[Solved] = []
        self.mappings: list[tuple[Tile, Mapping]] = []
        """Mappings of any of its members, to start a search from."""
        self.loops_are_free = shape.space is None or not any(
            shape.space.orders(index)
            or any(shape.space.limits_loop(name, index) for name in shape.space.dimensions)
            for index in range((shape.buffer.index or 0) + 1)
        )
        """Whether shared loops could as well be loops of the buffer or the levels above it."""
        self._members: dict[tuple[Tile, frozenset[str], Load, bool], MemberKnowledge] = {}
        self._least_cycles: dict[Tile, float] = {}

    def member(
        self, tile: Tile, pinned: frozenset[str], load: Load, floor_only: bool = False
    ) -> MemberKnowledge:
        """What is known of one member. With `floor_only`, no solve but the floor's bounds it."""
        key = tile, pinned, load, floor_only
        if key not in self._members:
            self._members[key] = MemberKnowledge(self, *key)
        return self._members[key]

    def least_cycles(self, tile: Tile) -> float:
        """The roofline of a tile's cycles on chip."""
        if tile not in self._least_cycles:
            self._least_cycles[tile] = roofline(self.floor.mapspace(tile)).cycles if self.floor else 0
        return self._least_cycles[tile]


class _Inherited(NamedTuple):
    """A bound that holds in any room up to `room`, and the cost of fetching again, which adds to it."""

    room: float
    price: float
    bound: float
    refetching: Refetching | None


class MemberKnowledge:
    """The bounds and the mappings of a tile with some tensors pinned, in any room.

    A solve bounds every member whose tile divides its own, that has no more room, no less load and no more
    tensors pinned. What that member must stream beyond the solved one adds to the bound.
    """

    def __init__(
        self, layer: LayerKnowledge, tile: Tile, pinned: frozenset[str], load: Load, floor_only: bool
    ) -> None:
        self.layer, self.tile, self.pinned, self.load, self._floor_only = (
            layer,
            tile,
            pinned,
            load,
            floor_only,
        )
        self.known: list[Known] = []
        self._inherited: list[_Inherited] = []
        self._seen, self._price = 0, math.nan
        self._bounds: dict[float, float] = {}
        shape = layer.shape
        self._streamed = [tensor for tensor in shape.layer.tensors if tensor.name not in pinned]
        if layer.floor is None:
            self.known.append(self._elementwise())
            return
        steps, summing = shape.steps(tile)
        self._words = {tensor.name: steps * shape.touched(tensor, tile) for tensor in self._streamed}
        # A streamed output is read back in all but the first of the steps that sum into it.
        self._read_back = self._words.get(shape.layer.output.name, 0) // summing * (summing - 1)
        self._room_for_sums = shape.room_for_sums(tile, pinned)
        self._inherit(
            Solved(
                tile, None, math.inf, NO_LOAD, 0, shape.layer.macs * shape.buffer.accelerator.mac.operation_pj
            )
        )

    def _elementwise(self) -> Known:
        shape, buffer = self.layer.shape, self.layer.shape.buffer
        transfers, operations = shape.elementwise(self.tile, self.pinned), vector_operations(shape.layer)
        cost = unmapped_cost(
            buffer.accelerator, buffer.member(self.load.plus(load_of(transfers, operations)))
        )
        energy_pj = buffer.energy_pj(transfers) + vector_energy_pj(buffer.accelerator, operations)
        return Known(None, energy_pj + cost.leakage_pj, cost.cycles, 0)

    def widest(self, room: float) -> float:
        """The most room that allows just the same mappings as `room` does, as far as is easily seen."""
        if room >= self._room_for_tiles + self._room_for_sums:
            return math.inf
        return room if self._room_for_tiles else self._room_for_sums - 1

    @cached_property
    def _room_for_tiles(self) -> float:
        shape, index = self.layer.shape, self.layer.shape.buffer.index
        return sum(
            tensor.words(shape.sizes(self.tile))
            * (shape.sum_bits if tensor is shape.layer.output else shape.bits(tensor, index))
            for tensor in self._streamed
            if index and shape.space and shape.space.may_keep(tensor, index)
        )

    def best(self, room: float, price: float) -> tuple[float, Known | None]:
        """The best mapping that is known to fit a room, after its value."""
        fitting = ((weighted(price, k.energy_pj, k.cycles), k) for k in self.known if k.room <= room)
        return min(
            fitting, key=lambda each: (each[0], each[1].cycles, each[1].energy_pj), default=(math.inf, None)
        )

    def bound(self, room: float, price: float) -> float:
        """A value that no mapping in this room is below, at a price for a cycle."""
        solved = self.layer.solved
        if self._seen < len(solved) or price != self._price:
            for each in solved[self._seen :]:
                self._inherit(each)
            self._seen, self._price, self._bounds = len(solved), price, {}
        if room not in self._bounds:
            self._bounds[room] = self._bound(room, price) if self.layer.floor else self.best(room, price)[0]
        return self._bounds[room]

    def _bound(self, room: float, price: float) -> float:
        lines: dict[float, float] = {}
        for most, own_price, bound, again in self._inherited:
            if room <= most:
                lines[own_price] = max(lines.get(own_price, 0), bound + (again.at(room) if again else 0))
        if math.inf in lines.values():
            return math.inf
        if not price:
            return lines[0]
        cycles = max(lines.pop(math.inf, 0), self.least_cycles(room))
        if price == math.inf:
            return cycles
        # The least value is concave in the price, and rises at least as fast as the least cycles.
        below = [(own, bound) for own, bound in lines.items() if own <= price]
        chords = (
            bound + (higher - bound) * (price - own) / (above - own)
            for own, bound in below
            for above, higher in lines.items()
            if above > price
        )
        return max(*(bound + (price - own) * cycles for own, bound in below), *chords, 0)

    def _inherit(self, solved: Solved) -> None:
        layer, floor = self.layer, self.layer.floor
        assert floor
        if any(theirs % own for theirs, own in zip(solved.tile, self.tile, strict=True)):
            return
        room, extra = solved.room, self._streamed
        if solved.pinned is not None:
            if (
                self._floor_only
                or not self.pinned <= solved.pinned
                or not solved.pinned - self.pinned <= floor.kept
            ):
                return
            if solved.price and any(theirs > own for theirs, own in zip(solved.load, self.load, strict=True)):
                return
            if solved.tile != self.tile and layer.shape.space and layer.shape.space.orders(0):
                return
            room -= max(0, layer.shape.room_for_sums(solved.tile, solved.pinned) - self._room_for_sums)
            extra = [tensor for tensor in extra if tensor.name in solved.pinned]
        if solved.price == math.inf:
            self._inherited.append(_Inherited(room, math.inf, solved.bound, None))
            return
        once = sum(floor.streaming_pj(tensor) * self._words[tensor.name] for tensor in extra)
        if (output := layer.shape.layer.output) in extra and output.name in floor.kept:
            once += self._read_back * (
                floor.stream(output, 1, "pj").cost_of_pass - floor.streaming_pj(output)
            )
        self._inherited.append(
            _Inherited(room, solved.price, solved.bound + once, self._refetching(extra, "pj"))
        )

    def _refetching(self, tensors: Iterable[Tensor], measure: str) -> Refetching | None:
        floor, shape = self.layer.floor, self.layer.shape
        assert floor
        streams = [floor.stream(t, self._words[t.name], measure) for t in tensors if t.name in floor.kept]
        return refetching(shape.layer, shape.sizes(self.tile), streams) if streams else None

    def least_cycles(self, room: float) -> float:
        """The cycles that the array or the outermost level's bandwidths take at least."""
        return max(self.layer.least_cycles(self.tile), self.least_dram_cycles(room))

    def least_dram_cycles(self, room: float) -> float:
        """The cycles that the outermost level's bandwidths take at least."""
        limits = ((bits + (again.at(room) if again else 0)) / rate for bits, again, rate in self._bandwidths)
        return max(limits, default=0)

    @cached_property
    def _bandwidths(self) -> list[tuple[float, Refetching | None, float]]:
        """For each of the outermost level's: the bits of one pass, those of more, and the bits of a cycle."""
        shape, level = self.layer.shape, self.layer.shape.buffer.accelerator.levels[0]
        bits: dict[str, float] = {"read": self.load.dram_reads, "write": self.load.dram_writes}
        for tensor in (tensor for tensor in self._streamed if shape.space and not shape.space.home(tensor)):
            kind = "write" if tensor is shape.layer.output else "read"
            bits[kind] += self._words[tensor.name] * shape.bits(tensor, 0)
        bits["read"] += self._read_back * shape.bits(shape.layer.output, 0)
        bits["shared"] = bits["read"] + bits["write"]
        return [
            (float(bits[kind]), self._refetching(self._streamed, kind), rate * level.word_bits)
            for kind, rate in level.bandwidths.items()
        ]

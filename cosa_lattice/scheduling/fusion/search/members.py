"""What is known of each layer as a member of groups: bounds that carry over from solves, and mappings."""

from __future__ import annotations

import math
from functools import cached_property
from operator import gt
from typing import NamedTuple

from cosa_lattice.scheduling.cost.leakage import gated_leaks
from cosa_lattice.scheduling.cost.roofline import roofline
from cosa_lattice.scheduling.cost.unmapped import unmapped_cost
from cosa_lattice.scheduling.cost.vector import vector_cycles, vector_energy_pj, vector_operations
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.fusion.search.floor import Floor
from cosa_lattice.scheduling.fusion.search.streaming import Streaming
from cosa_lattice.scheduling.fusion.search.traffic import Refetching
from cosa_lattice.scheduling.fusion.space.buffer import NO_LOAD, Load, load_of
from cosa_lattice.scheduling.fusion.space.layers import LayerShape, Tile


def weighted(price: float, energy_pj: float, cycles: float) -> float:
    """The energy, plus a price in pJ for each cycle. At an infinite price it is the cycles alone."""
    return cycles if price == math.inf else energy_pj + price * cycles


class Solved(NamedTuple):
    """A proved bound on a member at one price of a cycle. One with no `pinned` set is of the floor.

    The price includes `Buffer.leak_pj`, so at a price of 0 that leakage is left out.
    """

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
        self.is_gated = bool(gated_leaks(shape.buffer.searched))
        """Whether its energy rises with its cycles even at a price of 0."""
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
    """A bound that holds in any room up to `room`, and the cost of fetching again, which adds to it.

    So does the stall of what is streamed, if the bound is a floor's.
    """

    room: float
    price: float
    bound: float
    refetching: Refetching | None
    is_floor: bool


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
        if layer.floor is None:
            self.known.append(self._elementwise())
            return
        self._streaming = Streaming(shape, layer.floor, tile, pinned, load)
        self._room_for_sums = shape.room_for_sums(tile, pinned)
        macs_pj = shape.layer.macs * shape.buffer.searched.mac.operation_pj
        self._inherit(Solved(tile, None, math.inf, NO_LOAD, 0, macs_pj))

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
            for tensor in self._streaming.tensors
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
        buffer, lines = self.layer.shape.buffer, dict[float, float]()
        price, stall = price + buffer.leak_pj, self._streaming.stall(room)
        if stall == math.inf:
            return math.inf
        for most, own_price, bound, again, is_floor in self._inherited:
            if room <= most:
                added = (again.at(room) if again else 0) + weighted(own_price, 0, stall * is_floor)
                lines[own_price] = max(lines.get(own_price, 0), bound + added)
        if math.inf in lines.values():
            return math.inf
        if not price:
            return lines[0]
        on_chip = self.layer.least_cycles(self.tile), vector_cycles(buffer.accelerator, self.load.operations)
        cycles = max(lines.pop(math.inf, 0), max(on_chip) + stall, self._streaming.dram_cycles(room))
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
        room, extra, is_floor = solved.room, self._streaming.tensors, solved.pinned is None
        if solved.pinned is not None:
            if (
                self._floor_only
                or not self.pinned <= solved.pinned
                or not solved.pinned - self.pinned <= floor.kept
            ):
                return
            if (solved.price or layer.is_gated) and any(map(gt, solved.load, self.load)):
                return
            if solved.tile != self.tile and layer.shape.space and layer.shape.space.orders(0):
                return
            room -= max(0, layer.shape.room_for_sums(solved.tile, solved.pinned) - self._room_for_sums)
            extra = [tensor for tensor in extra if tensor.name in solved.pinned]
        if solved.price == math.inf:
            self._inherited.append(_Inherited(room, math.inf, solved.bound, None, is_floor))
            return
        once, again = self._streaming.energy_pj(extra), self._streaming.refetching(extra, "pj")
        self._inherited.append(_Inherited(room, solved.price, solved.bound + once, again, is_floor))

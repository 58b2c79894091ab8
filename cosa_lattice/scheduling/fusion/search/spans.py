"""Runs of consecutive nodes, each kind of run made once, with sets of their tensors as bit masks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.scheduling.cost.vector import vector_energy_pj
from cosa_lattice.scheduling.fusion.search.members import LayerKnowledge
from cosa_lattice.scheduling.fusion.space import steps
from cosa_lattice.scheduling.fusion.space.buffer import Load, Transfer, load_of
from cosa_lattice.scheduling.fusion.space.ranks import Rank, ranks_of
from cosa_lattice.scheduling.fusion.space.tensors import Access, FusionGraph, GraphTensor

Loops = tuple[tuple[tuple[str, ...], tuple[int, ...]], ...]
"""The shared loops around a span, in no order of nesting: each one's dimension and trips in each member."""


def bits_of(mask: int) -> Iterator[int]:
    """The places of the bits that are set."""
    while mask:
        yield (lowest := mask & -mask).bit_length() - 1
        mask ^= lowest


class Move(NamedTuple):
    """The energy and the load of some transfers, and the member of a span that they count against."""

    energy_pj: float
    load: Load
    member: int


class Spans:
    """The spans of a graph. Those that are alike, as in repeated blocks, are one."""

    def __init__(self, graph: FusionGraph) -> None:
        self.graph = graph
        self.layers = {shape: LayerKnowledge(shape) for shape in dict.fromkeys(graph.shapes)}
        kinds: dict[Hashable, int] = {}
        self._kinds = [kinds.setdefault(self._kind(place), len(kinds)) for place in range(len(graph.nodes))]
        self._spans: dict[Hashable, Span] = {}

    def _kind(self, place: int) -> Hashable:
        accesses = tuple(own.kind for own in self.graph.accesses[place])
        nearest = min([steps.MOST_LAYERS, *(place - earlier for earlier in self.graph.after[place])])
        return self.graph.shapes[place], accesses, nearest

    def arrays(self, places: range) -> dict[GraphTensor, int]:
        """The tensors of some nodes, each with its place in their span's masks."""
        touched = dict.fromkeys(access.array for place in places for access in self.graph.accesses[place])
        return {array: bit for bit, array in enumerate(touched)}

    def at(self, places: range) -> Span:
        """The span of the nodes at some places."""
        arrays = self.arrays(places)
        key = (
            tuple(self._kinds[places.start : places.stop]),
            tuple(arrays[access.array] for place in places for access in self.graph.accesses[place]),
            tuple(_escapes(array, places) for array in arrays),
        )
        if key not in self._spans:
            self._spans[key] = Span(self, places, arrays)
        return self._spans[key]


def _escapes(array: GraphTensor, places: range) -> bool:
    """Whether some nodes write a tensor that is needed after them."""
    written = array.writer is not None and array.writer.node in places
    return written and (array.stored or array.readers[-1].node >= places.stop)


class Span:
    """Consecutive nodes, its *members*, as they stand at the first place where their kind was met.

    Its masks are of the tensors that it writes, that it also reads (`passed`), that are needed after it
    (`escaping`), and that it only reads, but more than once (`shared`).
    """

    def __init__(self, spans: Spans, places: range, arrays: dict[GraphTensor, int]) -> None:
        self.spans, self.graph, self.places, self.arrays = spans, spans.graph, places, arrays
        self.layers = [spans.layers[self.graph.shapes[place]] for place in places]
        self.accesses: list[list[Access]] = [[] for _ in arrays]
        """Each tensor's accesses, the writer's first."""
        self.members: list[list[tuple[int, Access]]] = []
        """Each member's accesses, after their tensors' bits."""
        for place in places:
            self.members.append(
                [(1 << arrays[access.array], access) for access in self.graph.accesses[place]]
            )
            for access in self.graph.accesses[place]:
                self.accesses[arrays[access.array]].append(access)
        self.written = self.mask(own[0].array for own in self.accesses if own[0].writes)
        repeated = self.mask(own[0].array for own in self.accesses if len(own) > 1)
        self.passed, self.shared = repeated & self.written, repeated & ~self.written
        self.escaping = self.mask(array for array in arrays if _escapes(array, places))
        self._parts: dict[tuple[int, int], Part] = {}
        self._steps: dict[Loops, Step] = {}

    def mask(self, arrays: Iterable[GraphTensor]) -> int:
        """Some of its tensors as a mask."""
        return sum(1 << self.arrays[array] for array in arrays)

    @cached_property
    def ranks(self) -> list[Rank]:
        """What its members can share a loop over."""
        return ranks_of(self.graph, self.places)

    def across(self, member: int) -> int:
        """The tensors that it uses both before a member and from there on."""
        cut = self.places[member]
        return self.mask(own[0].array for own in self.accesses if own[0].node < cut <= own[-1].node)

    def part(self, start: int, stop: int) -> Part:
        """The span of some of its members."""
        if (start, stop) not in self._parts:
            self._parts[start, stop] = Part(self, self.places[start:stop])
        return self._parts[start, stop]

    def step(self, loops: Loops = ()) -> Step:
        """One step of it under some loops."""
        if loops not in self._steps:
            self._steps[loops] = Step(self, loops)
        return self._steps[loops]


class Part:
    """Some members of an outer span as a `span` of their own, and how the masks of the two correspond.

    `touched` is in the outer span's bits. In the part's own are the tensors that the outer span reads after
    it (`later`), and those that it then reads more than once (`often`).
    """

    def __init__(self, outer: Span, places: range) -> None:
        self.span = outer.spans.at(places)
        self._bits = [outer.arrays[array] for array in outer.spans.arrays(places)]
        self.touched = sum(1 << bit for bit in self._bits)
        reads = [sum(access.node >= places.stop for access in outer.accesses[bit]) for bit in self._bits]
        self.later, self.often = (sum(1 << own for own, n in enumerate(reads) if n > k) for k in (0, 1))
        self._inward: dict[int, int] = {}
        self._outward: dict[int, int] = {}

    def inward(self, mask: int) -> int:
        """A mask of the outer span's as one of the part's."""
        mask &= self.touched
        if mask not in self._inward:
            self._inward[mask] = sum(1 << own for own, bit in enumerate(self._bits) if mask >> bit & 1)
        return self._inward[mask]

    def outward(self, mask: int) -> int:
        """A mask of the part's as one of the outer span's."""
        if mask not in self._outward:
            self._outward[mask] = sum(1 << self._bits[own] for own in bits_of(mask))
        return self._outward[mask]


class Step:
    """One step of a span under some loops: its members' tiles, and its tensors' sizes and transfers."""

    def __init__(self, span: Span, loops: Loops) -> None:
        self.span, self.loops = span, loops
        self._trips = [
            [(names[member], trips[member]) for names, trips in loops] for member in range(len(span.places))
        ]
        self.tiles = [
            steps.tile_of(layer.shape, own) for layer, own in zip(span.layers, self._trips, strict=True)
        ]
        self._bits: dict[int, int] = {}
        self._moves: dict[Hashable, Move] = {}
        self._parts: dict[tuple[int, int], Step] = {}

    @cached_property
    def admitted(self) -> bool:
        """Whether the design's constraints allow every member's tile."""
        return all(layer.shape.admits(tile) for layer, tile in zip(self.span.layers, self.tiles, strict=True))

    @cached_property
    def ranks(self) -> list[Rank]:
        """What one more loop could run over."""
        taken = [dimensions for dimensions, _ in self.loops]
        return [
            rank for rank in self.span.ranks if rank.dimensions not in taken and len(taken) < steps.MOST_LOOPS
        ]

    def under(self, rank: Rank, trips: int) -> Step:
        """A step of one more loop."""
        return self.span.step(tuple(sorted([*self.loops, (rank.dimensions, rank.trips[trips])])))

    def part(self, start: int, stop: int) -> Step:
        """The same step of some of its members."""
        if (start, stop) not in self._parts:
            loops = tuple(sorted((names[start:stop], trips[start:stop]) for names, trips in self.loops))
            self._parts[start, stop] = self.span.part(start, stop).span.step(loops)
        return self._parts[start, stop]

    def trips(self, access: Access) -> steps.Trips:
        """The loops around the node of an access."""
        return self._trips[access.node - self.span.places.start]

    def bits(self, mask: int) -> int:
        """What the step's part of some tensors takes of the buffer."""
        if mask not in self._bits:
            firsts = (self.span.accesses[bit][0] for bit in bits_of(mask))
            self._bits[mask] = sum(steps.bits_in_step(first, self.trips(first)) for first in firsts)
        return self._bits[mask]

    def transfer(self, bit: int) -> Move:
        """Loading a tensor in every step; or storing it, if the span writes it."""
        if bit not in self._moves:
            graph, first = self.span.graph, self.span.accesses[bit][0]
            own = (
                steps.storing(graph, first)
                if first.writes
                else steps.loading(graph, first, self.trips(first))
            )
            self._moves[bit] = self._move(first, own)
        return self._moves[bit]

    def adding(self, access: Access, held: bool) -> Move:
        """Reading a tensor into a member's output."""
        if (access, held) not in self._moves:
            shape = self.span.graph.shapes[access.node]
            # With no vector unit, the operations would only tell loads apart that cost the same.
            words = access.tensor.words(shape.layer.sizes) if shape.buffer.accelerator.vector else 0
            self._moves[access, held] = self._move(access, shape.adding(held), words)
        return self._moves[access, held]

    def _move(self, access: Access, transfers: list[Transfer], operations: int = 0) -> Move:
        buffer = self.span.graph.buffer
        energy_pj = buffer.energy_pj(transfers) + vector_energy_pj(buffer.accelerator, operations)
        return Move(energy_pj, load_of(transfers, operations), access.node - self.span.places.start)

    @cached_property
    def least_transfer_pj(self) -> list[float]:
        """For each tensor: the least that moving it to the buffer or from it costs, held or streamed."""
        return [min(map(self._least_transfer_pj, own)) for own in self.span.accesses]

    def _least_transfer_pj(self, access: Access) -> float:
        graph, member = self.span.graph, access.node - self.span.places.start
        layer, trips = self.span.layers[member], self.trips(access)
        if not (access.added or layer.floor is None or access.tensor.name in layer.floor.kept):
            return 0.0
        touched = layer.shape.touched(
            access.tensor, layer.shape.whole if access.writes else self.tiles[member]
        )
        if access.writes:
            transfers = [layer.shape.transfer(access.tensor, 0, "updates", touched)]
        else:
            once = 1 if access.added else math.prod(count for _, count in trips)
            transfers = steps.fetching(graph, access, once * min(touched, steps.words_in_step(access, trips)))
        return graph.buffer.energy_pj(transfers, rounded=False)

"""Whether a fused plan is legal, and what it means for each layer. It shares nothing with the search."""

from __future__ import annotations

from collections.abc import Mapping as Table
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor, SharedLoop
from cosa_lattice.scheduling.fusion.space import steps
from cosa_lattice.scheduling.fusion.space.buffer import Transfer
from cosa_lattice.scheduling.fusion.space.layers import Tile
from cosa_lattice.scheduling.fusion.space.ranks import Rank, ranks_of
from cosa_lattice.scheduling.fusion.space.tensors import Access, FusionGraph, GraphTensor


class IllegalPlan(Exception):
    """Why a plan cannot run, as a clause."""


@dataclass
class Placement:
    """How one node runs under a plan.

    Attributes:
        tile: Its part in one step.
        pinned: The names of its own tensors that are in the buffer.
        held: The bits of the buffer that each tensor of the graph takes meanwhile, with its halos.
        mapping: The mapping of the tile, unless the layer is elementwise.
        transfers: What is moved for it outside that mapping.
    """

    tile: Tile = ()
    pinned: frozenset[str] = frozenset()
    held: Table[str, int] = field(default_factory=dict)
    mapping: Mapping | None = None
    transfers: list[Transfer] = field(default_factory=list)


@dataclass(frozen=True)
class _Scope:
    """What the groups further out have settled. `blocked` tensors can no longer be held."""

    places: range
    loops: Table[int, tuple[tuple[str, int], ...]] = field(default_factory=dict)
    pinned: frozenset[GraphTensor] = frozenset()
    blocked: frozenset[GraphTensor] = frozenset()
    held: Table[str, int] = field(default_factory=dict)

    def trips(self, access: Access) -> steps.Trips:
        """The loops around the node of an access."""
        return self.loops.get(access.node, ())

    def taking(self, array: GraphTensor, bits: int) -> _Scope:
        """The scope with more of the buffer given to a tensor."""
        return replace(self, held={**self.held, array.name: self.held.get(array.name, 0) + bits})


def placements(graph: FusionGraph, groups: Sequence[FusedGroup]) -> list[Placement]:
    """How each node runs. Raises `IllegalPlan` if the groups cannot; a mapping is not looked into."""
    walk = _Walk(graph)
    walk.sequence(groups, _Scope(range(len(graph.nodes))))
    for array in walk.written_on_chip:
        if array.writer and (array.stored or array in walk.read_from_dram):
            walk.placed[array.writer.node].transfers += steps.storing(graph, array.writer)
    return walk.placed


class _Walk:
    def __init__(self, graph: FusionGraph) -> None:
        self._graph = graph
        self.placed = [Placement() for _ in graph.nodes]
        self.written_on_chip: list[GraphTensor] = []
        self.read_from_dram: set[GraphTensor] = set()

    def sequence(self, groups: Sequence[FusedGroup], scope: _Scope) -> None:
        """Walks groups that run one after another."""
        nodes = self._graph.nodes
        wanted = [nodes[place].name for place in scope.places]
        if [name for group in groups for name in group.layers] != wanted or not all(g.layers for g in groups):
            raise IllegalPlan(
                f"its groups must have the layers {wanted[0]} to {wanted[-1]}, once and in order"
            )
        start = scope.places.start
        before: set[str] = set()
        for group in groups:
            places = range(start, start + len(group.layers))
            if start and nodes[start - 1].layer.count != nodes[start].layer.count:
                before = set()
            if scope.loops and start > scope.places.start and not self._joined(group, start, scope, before):
                raise IllegalPlan(
                    f"{group.layers[0]} shares a loop, but no held tensor, with the layers before it"
                )
            self._group(group, places, scope, before)
            start, before = places.stop, {h.tensor for h in group.holds if not (h.depth or h.sliding)}

    def _joined(self, group: FusedGroup, start: int, scope: _Scope, before: set[str]) -> bool:
        """Whether a tensor is held from the groups before this one to it, or to a later one."""
        sides = range(scope.places.start, start), range(start, scope.places.stop)
        carried = any(hold.tensor in before and not hold.loaded for hold in group.holds)
        return carried or any(all(self._first(array, side) for side in sides) for array in scope.pinned)

    def _group(self, group: FusedGroup, places: range, scope: _Scope, before: set[str]) -> None:
        if not (len(places) > 1) == bool(group.loops) == bool(group.groups):
            raise IllegalPlan(
                f"the group of {group.layers[0]} needs loops and groups if it has several layers"
            )
        for hold in group.holds:
            if not 0 <= hold.depth < max(len(group.loops), not hold.sliding):
                raise IllegalPlan(f"{hold.tensor} is held under more loops than its group has")
            if hold.sliding and not hold.loaded:
                raise IllegalPlan(f"{hold.tensor} is said to slide, and is not loaded")
        for depth in range(max(1, len(group.loops))):
            holds = [hold for hold in group.holds if hold.depth == depth]
            for hold in (hold for hold in holds if not hold.sliding):
                scope = self._hold(hold, places, scope, set() if depth else before)
            if group.loops:
                sliding = [hold for hold in holds if hold.sliding]
                scope = self._loop(group.loops[depth], sliding, replace(scope, places=places))
        if group.loops:
            self.sequence(group.groups, scope)
        else:
            self._layer(places.start, group.mapping, scope)

    def _array(self, hold: HeldTensor, scope: _Scope) -> GraphTensor:
        array = self._graph.tensors.get(hold.tensor)
        if array is None or self._graph.buffer.index is None:
            raise IllegalPlan(f"it holds {hold.tensor}, which is no tensor that the buffer can hold")
        if array in scope.pinned or array in scope.blocked:
            raise IllegalPlan(f"it holds {hold.tensor} twice, or under a loop whose steps cannot share it")
        return array

    @staticmethod
    def _first(array: GraphTensor, places: range) -> Access | None:
        return next((each for each in (array.writer, *array.readers) if each and each.node in places), None)

    def _hold(self, hold: HeldTensor, places: range, scope: _Scope, before: set[str]) -> _Scope:
        array = self._array(hold, scope)
        first = self._first(array, places)
        if hold.loaded and first and not first.writes:
            self._load(first, scope)
        elif hold.loaded or not (hold.tensor in before or (first and first.writes)):
            raise IllegalPlan(
                f"it holds {hold.tensor} at {self._name(places.start)}, and nothing puts it there"
            )
        access = first or self._first(array, scope.places)
        assert access
        scope = replace(scope, pinned=scope.pinned | {array})
        return scope.taking(array, steps.bits_in_step(access, scope.trips(access)))

    def _load(self, reader: Access, scope: _Scope) -> None:
        self._from_dram(reader, scope)
        self.placed[reader.node].transfers += steps.loading(self._graph, reader, scope.trips(reader))

    def _from_dram(self, reader: Access, scope: _Scope) -> None:
        writer = reader.array.writer
        if writer and writer.node in scope.loops:
            raise IllegalPlan(
                f"{reader.array.name} passes between layers under a shared loop, and is not held"
            )
        self.read_from_dram.add(reader.array)

    def _rank(self, loop: SharedLoop, scope: _Scope) -> Rank:
        places = scope.places
        rank = next(
            (each for each in ranks_of(self._graph, places) if each.dimensions == loop.dimensions), None
        )
        layers = f"{self._name(places[0])} to {self._name(places[-1])}"
        outer = zip(*([name for name, _ in scope.loops.get(place, ())] for place in places), strict=True)
        if rank is None or loop.dimensions in outer:
            raise IllegalPlan(f"the layers {layers} cannot share a loop over {', '.join(loop.dimensions)}")
        if loop.trips not in rank.trips:
            raise IllegalPlan(
                f"a loop around {layers} has {loop.trips} trips, "
                f"and can have up to {max(rank.trips)} that divide its rank"
            )
        return rank

    def _loop(self, loop: SharedLoop, sliding: list[HeldTensor], scope: _Scope) -> _Scope:
        graph, places, rank = self._graph, scope.places, self._rank(loop, scope)
        loops = dict(scope.loops)
        for place, dimension, trips in zip(places, loop.dimensions, rank.trips[loop.trips], strict=True):
            loops[place] = (*loops.get(place, ()), (dimension, trips))
        blocked = {*scope.blocked, *rank.unaligned}
        for array in rank.unindexed:
            if (writer := array.writer) and writer.node in places:
                blocked.add(array)
                if array in scope.pinned:
                    scope = scope.taking(array, steps.sum_bits_in_step(graph, writer, scope.trips(writer)))
        slid = {self._array(hold, scope) for hold in sliding}
        if len(slid) < len(sliding):
            raise IllegalPlan(f"a tensor slides twice under a loop around {self._name(places[0])}")
        for array, (axis, rows) in rank.halos.items():
            first = self._first(array, places)
            assert first
            if array in slid and not first.writes:
                slid.remove(array)
                self._load(first, scope)
                scope = replace(scope, pinned=scope.pinned | {array})
                scope = scope.taking(array, steps.bits_in_step(first, loops[first.node]))
            elif array in scope.pinned or not first.writes:
                blocked.add(array)
                continue
            scope = scope.taking(array, steps.halo_bits(first, scope.trips(first), axis, rows))
        for array in slid:
            raise IllegalPlan(f"{array.name} is said to slide, and is no input with a halo under its loop")
        return replace(scope, loops=loops, blocked=frozenset(blocked))

    def _layer(self, place: int, mapping: Mapping | None, scope: _Scope) -> None:
        graph, placed, shape = self._graph, self.placed[place], self._graph.shapes[place]
        placed.tile, placed.held = steps.tile_of(shape, scope.loops.get(place, ())), scope.held
        placed.mapping = mapping
        if (bits := sum(scope.held.values())) > graph.buffer.bits:
            raise IllegalPlan(
                f"at {self._name(place)} it holds {bits:,} bits, and the buffer has {graph.buffer.bits:,}"
            )
        if not shape.admits(placed.tile):
            raise IllegalPlan(f"the tile of {self._name(place)} is too small for the design's constraints")
        for access in graph.accesses[place]:
            is_pinned = access.array in scope.pinned
            if access.added:
                placed.transfers += shape.adding(is_pinned)
            elif is_pinned:
                placed.pinned |= {access.tensor.name}
            if access.writes and is_pinned:
                self.written_on_chip.append(access.array)
            elif not (access.writes or is_pinned):
                self._from_dram(access, scope)
        if shape.space is None:
            placed.transfers += shape.elementwise(placed.tile, placed.pinned)

    def _name(self, place: int) -> str:
        return self._graph.nodes[place].name

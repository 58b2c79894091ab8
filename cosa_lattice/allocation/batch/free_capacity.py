"""What a set of nodes has free, and whether it can serve one request alone."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.pieces import (
    Demand,
    NodeState,
    NodeType,
    Piece,
    PiecePlacement,
    covers,
    minus,
)
from cosa_lattice.allocation.node.device_state import NOTHING, DeviceNeed, DeviceState, Hardware, most_copies
from cosa_lattice.allocation.node.packing import pack
from cosa_lattice.allocation.node.shape_search import backtrack
from cosa_lattice.allocation.time_limit import check_time
from cosa_lattice.stopping import IterationLimit, SearchLimit

PLENTY = 1e9
"""More copies than any batch asks for."""
FEW_STATES = 16
"""Up to this many, counting each state alone is quicker than with arrays."""
SEARCH_ITERATIONS = 3000
MOST_KEPT_COUNTS = 20_000_000
"""Past this many needs times node states, the counts of copies are forgotten, to bound their memory."""
Floats = NDArray[np.float64]


class FreeCapacity:
    """Nodes, grouped by what they have free. Arrays have an entry for each of the distinct `states`."""

    def __init__(self, states: Sequence[NodeState]) -> None:
        groups: dict[NodeState, list[int]] = {}
        for node, state in enumerate(states):
            groups.setdefault(state, []).append(node)
        self.states, self.nodes = list(groups), list(groups.values())
        self.counts = np.array([len(nodes) for nodes in self.nodes], dtype=float)
        self.resources = np.array([state.resources for state in self.states], dtype=float)
        self._by_devices: dict[DeviceNeed, Floats] = {NOTHING: np.full(len(self.states), PLENTY)}
        self._most_on: dict[Hashable, Floats] = {}
        self._domains: dict[str | None, dict[str | None, NDArray[np.intp]]] = {}

    @cached_property
    def rooms(self) -> list[Fraction]:
        """The free capacity of one node in each state, in devices."""
        alike, of_state = self._alike_devices
        rooms = [hardware.room(devices) for hardware, devices in alike]
        return [rooms[number] for number in of_state.tolist()]

    @cached_property
    def has_room(self) -> NDArray[np.bool_]:
        """Whether the nodes in each state have any free capacity."""
        return np.array([room > 0 for room in self.rooms])

    @cached_property
    def state_of_node(self) -> NDArray[np.intp]:
        """The number of each node's state."""
        numbers = np.zeros(int(self.counts.sum()), dtype=np.intp)
        for state, nodes in enumerate(self.nodes):
            numbers[nodes] = state
        return numbers

    @cached_property
    def _whole(self) -> NDArray[np.intp]:
        return np.array([state.devices.count(state.node_type.hardware.unit) for state in self.states])

    def accepted(self, piece: Piece) -> NDArray[np.bool_]:
        """Whether `piece` may go on the nodes in each state."""
        return self._allowed(piece) > 0

    def _allowed(self, piece: Piece) -> Floats:
        if (key := piece.reach) not in self._most_on:
            types, of_state = self._types
            self._most_on[key] = np.array([piece.most_on(each) for each in types], dtype=float)[of_state]
        return self._most_on[key]

    @cached_property
    def _types(self) -> tuple[list[NodeType], NDArray[np.intp]]:
        numbers: dict[NodeType, int] = {}
        of_state = [numbers.setdefault(state.node_type, len(numbers)) for state in self.states]
        return list(numbers), np.array(of_state, dtype=np.intp)

    @cached_property
    def _alike_devices(self) -> tuple[list[tuple[Hardware, DeviceState]], NDArray[np.intp]]:
        """The distinct states of the devices alone, and for each node state the number of its own."""
        numbers: dict[tuple[Hardware, DeviceState], int] = {}
        of_state = [
            numbers.setdefault((each.hardware, devices), len(numbers)) for each, devices, _ in self.states
        ]
        return list(numbers), np.array(of_state, dtype=np.intp)

    def by_devices(self, piece: Piece) -> Floats:
        """An upper bound on the copies of `piece` that the devices of one node in each state hold."""
        return np.minimum(self.by_need(piece.need), self._allowed(piece))

    def by_need(self, need: DeviceNeed) -> Floats:
        """The same for a need, whoever has it."""
        if need not in self._by_devices:
            copies = self._most_copies(need)
            if len(self._by_devices) * len(self.states) > MOST_KEPT_COUNTS:
                self._by_devices = {NOTHING: self._by_devices[NOTHING]}
            self._by_devices[need] = copies
        return self._by_devices[need]

    def _most_copies(self, need: DeviceNeed) -> Floats:
        alike, of_state = self._alike_devices
        if need.units and not need.at and len(alike) > FEW_STATES and alike[0][0].unit < 2**53:
            owners, rooms = self._rooms_for_shares
            return np.asarray(np.bincount(owners, rooms // need.units, len(alike))[of_state], dtype=float)
        # Held devices may not exist on other nodes.
        copies = [
            most_copies(hardware, devices, need) if not need.at or max(need.at.devices) < len(devices) else 0
            for hardware, devices in alike
        ]
        return np.array(copies, dtype=float)[of_state]

    @cached_property
    def _rooms_for_shares(self) -> NDArray[np.int64]:
        """For each device that a share could go on: the place of its state in `_alike_devices`; its room."""
        alike, _ = self._alike_devices
        rooms = [(number, room) for number, (_, devices) in enumerate(alike) for room in devices if room > 0]
        return np.array(rooms, dtype=np.int64).reshape(-1, 2).T

    def copies(self, piece: Piece) -> Floats:
        """An upper bound on the copies of `piece` that one node in each state holds."""
        check_time()
        copies = self.by_devices(piece)
        for column, amount in enumerate(piece.resources):
            if amount:
                copies = np.minimum(copies, np.floor(self.resources[:, column] / float(amount) * (1 + 1e-14)))
        return copies

    def domains(self, within: str | None) -> dict[str | None, NDArray[np.intp]]:
        """The numbers of the states that have each value of a label."""
        if within not in self._domains:
            found: dict[str | None, list[int]] = {}
            for index, state in enumerate(self.states):
                if within is None or within in state.node_type.labels:
                    found.setdefault(state.node_type.labels[within] if within else None, []).append(index)
            self._domains[within] = {value: np.array(states) for value, states in found.items()}
        return self._domains[within]

    def most(self, demand: Demand) -> dict[str | None, int]:
        """For each domain that might serve `demand`, an upper bound on how many times."""
        limits = [(self.copies(piece), count) for piece, count in demand.counts.items()]
        if len(limits) == 1 and not demand.within:
            [(copies, count)] = limits
            return {None: most} if (most := int(copies @ self.counts) // count) else {}
        if len(limits) > 1:
            limits += self._joint_limits(demand)
        supply = np.array([each for each, _ in limits]) * self.counts
        needed = np.array([count for _, count in limits])
        if not (domains := self.domains(demand.within)):
            return {}
        starts = [0, *itertools.accumulate(map(len, domains.values()))][:-1]
        totals = np.add.reduceat(supply[:, np.concatenate(list(domains.values()))], starts, axis=1)
        times = (totals.T // needed).min(axis=1).tolist()
        return {value: int(most) for value, most in zip(domains, times, strict=True) if most}

    def _joint_limits(self, demand: Demand) -> Iterator[tuple[Floats, int]]:
        """Counts whole devices in blocks, rounding up: the most that each node holds, and the need."""
        sizes = tuple(sorted({piece.need.size for piece in demand.counts} - {0}))
        for block in {1, *sizes} if sizes else ():
            check_time()
            required = sum(-(-piece.need.size // block) * count for piece, count in demand.counts.items())
            yield _most_blocks(sizes, block, int(self._whole.max()))[self._whole], required

    def serve(self, demand: Demand) -> list[PiecePlacement] | None:
        """A place for each piece of `demand`, or None. Raises SearchLimit if it cannot tell."""
        useful = sum(self.copies(piece) for piece in demand.counts)
        gave_up = False
        tried: set[object] = set()
        for value in self.most(demand):
            states = self.domains(demand.within)[value]
            states = states[np.asarray(useful)[states] > 0]
            check_time()
            pieces = demand.piece_count
            nodes = [(node, self.states[state]) for state in states for node in self.nodes[state][:pieces]]
            # Racks are often alike, and then fail alike.
            key = tuple((t.hardware, t.node_sets, t.barred, *free) for _, (t, *free) in nodes)
            if key in tried:
                continue
            tried.add(key)
            try:
                if placed := assign(demand.pieces, nodes):
                    return placed
            except SearchLimit:
                gave_up = True
        if gave_up:
            raise SearchLimit
        return None

    def serves(self, demand: Demand) -> bool | None:
        """Whether `demand` can be served; None if the search gave up."""
        try:
            if len(demand.counts) == 1 and not _may_be_shaped(next(iter(demand.counts))) and self._exact:
                return bool(self.most(demand))
            return self.serve(demand) is not None
        except SearchLimit:
            return None

    @cached_property
    def _exact(self) -> bool:
        return bool(self.resources.max(initial=0) < 1e13)


@lru_cache(1024)
def _most_blocks(sizes: tuple[int, ...], block: int, devices: int) -> Floats:
    """A knapsack: for each number of free devices, the most blocks that pieces of `sizes` add up to."""
    most: list[int] = []
    for free in range(devices + 1):
        most.append(max((most[free - size] - (-size // block) for size in sizes if size <= free), default=0))
    return np.array(most, dtype=float)


def _may_be_shaped(piece: Piece) -> bool:
    return piece.need.term is not None and piece.need.term.keyword != "GROUP"


def assign(
    pieces: Sequence[Piece], nodes: Sequence[tuple[int, NodeState]], iterations: IterationLimit | None = None
) -> list[PiecePlacement] | None:
    """A place among `nodes` for each piece, or None. Equal states should be next to each other."""
    order = sorted(range(len(pieces)), key=lambda index: _largest_first(pieces[index]))
    iterations = iterations or IterationLimit(
        SEARCH_ITERATIONS + 4 * (len(pieces) + len(nodes) * len(set(pieces)))
    )
    loads: list[list[DeviceNeed]] = [[] for _ in nodes]
    left = [state.resources for _, state in nodes]

    def moves(level: int, previous: int) -> Iterator[tuple[int, int]]:
        piece = pieces[order[level]]
        start = previous if level and piece is pieces[order[level - 1]] else 0
        for index in range(start, len(nodes)):
            state, had = nodes[index][1], left[index]
            if index > start and not loads[index] and not loads[index - 1] and state == nodes[index - 1][1]:
                continue
            iterations.take()
            check_time()
            needs = [*loads[index], piece.need]
            if loads[index] and piece.role.alone:  # all the pieces of a demand have one role
                continue
            if piece.accepts(state.node_type) and covers(had, piece.resources) and _packs(state, needs):
                loads[index], left[index] = needs, minus(had, piece.resources)
                yield index, index
                loads[index], left[index] = needs[:-1], had

    chosen = backtrack(0, len(pieces), moves, lambda level, index: object(), iterations)
    if chosen is None:
        return None
    choices = {
        i: iter(pack(nodes[i][1].node_type.hardware, nodes[i][1].devices, loads[i]) or ())
        for i in set(chosen)
    }
    placed = {
        place: PiecePlacement(nodes[i][0], next(choices[i])) for place, i in zip(order, chosen, strict=True)
    }
    return [placed[place] for place in range(len(pieces))]


def _packs(state: NodeState, needs: list[DeviceNeed]) -> bool:
    return needs[-1] is NOTHING or pack(state.node_type.hardware, state.devices, needs) is not None


def _largest_first(piece: Piece) -> tuple[int, ...]:
    return piece.eligible.size, -piece.need.size, not any(piece.resources), -piece.need.units, piece.index

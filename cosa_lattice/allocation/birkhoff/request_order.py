"""The order of requests. A is at most B when A fits inside every placement of B on the empty cluster."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Amounts, Demand, NodeType, Piece, covers, minus
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.multi_node import (
    MOST_PIECES_INSIDE,
    device_needs_of,
    fits_every_placement,
)
from cosa_lattice.allocation.birkhoff.single_node import inside
from cosa_lattice.allocation.node.caching import CACHED, cached_by_devices
from cosa_lattice.allocation.node.device_state import (
    DeviceNeed,
    DeviceState,
    Hardware,
    device_need_of,
    lowest,
)
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.node.terms import Array, Clique, Group, Term
from cosa_lattice.allocation.node.topology import MOST_DEVICES
from cosa_lattice.allocation.time_limit import OutOfTime, check_time, in_time
from cosa_lattice.poset import Poset, closure, members
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit

ITERATIONS_FOR_ONE_UNION = 30_000
ITERATIONS_FOR_ALL_UNIONS = 300_000
MOST_FRUITLESS_SEARCHES = 2


class _Pieces(NamedTuple):
    """Pieces with no regard to resources, and the elements of the universe that they stand for."""

    pieces: Counter[Piece]
    needs: tuple[DeviceNeed, ...]
    elements: int


class RequestOrder:
    """The order of a batch's requests on its cluster, and their heights.

    Its universe is GROUP(k) and ARRAY(k) for each k that a node serves, and the batch's own requests. `empty`
    and `now` are the free capacity of the empty cluster, and of the cluster as it stands. It is
    `exact` if no pair is missing, and `cut_short` if the clock is why some are.
    """

    def __init__(
        self, batch: Batch, deadline: Deadline | None = None, heights: Mapping[DeviceNeed, int] | None = None
    ) -> None:
        """Once `deadline` is over, a union is above only what fits inside one of its pieces.

        If the running phase ends, there is no `poset`, and a request that was not reached is taken to fit.
        Nor is there one if `heights` are given. Each request must then be one piece, with one of those needs.
        """
        self._deadline, self._fruitless = deadline or Deadline(), 0
        self.batch, self.empty = batch, FreeCapacity(batch.empty_states)
        self.now = self.empty if batch.states == batch.empty_states else FreeCapacity(batch.states)
        self.exact, self.cut_short, self.has_poset = True, False, False
        self.never_fit = {demand for demand, name in batch.unknown_names.items() if name}
        self._undecided: set[Demand] = set()
        self._known_heights = heights
        if heights is not None:
            return
        try:
            self._find_never_fit()
            self._compare()
        except OutOfTime:
            self.exact, self.cut_short = False, True

    def _find_never_fit(self) -> None:
        """Counting goes first, so that one slow search does not keep a plain case from being known."""
        devices = sum(node.devices for node in self.batch.cluster.nodes)
        self.never_fit.update(demand for demand in self.batch.demands if _whole_devices(demand) > devices)
        for demand in self.batch.demands:
            if demand not in self.never_fit and not (verdict := self.empty.serves(demand)):
                (self._undecided if verdict is None else self.never_fit).add(demand)

    def _compare(self) -> None:
        self.universe = [*self._standard(), *(d for d in self.batch.demands if d not in self.never_fit)]
        self.place = {demand: index for index, demand in enumerate(self.universe)}
        self._index()
        self._iterations = IterationLimit(ITERATIONS_FOR_ALL_UNIONS)
        below = [self._below(demand) for demand in in_time(self.universe)]
        self.poset = Poset.from_down_sets(below if self.exact else closure(below, on_step=check_time))
        self._classes = sum(1 << element for element in self.poset.classes)
        self.has_poset = True

    def height(self, demand: Demand) -> int | None:
        """The height of `demand`, or None if no state of the cluster can serve it.

        With no poset it counts only the groups that fit in its largest piece.
        """
        if demand in self.never_fit:
            return None
        if self._known_heights is not None:
            return self._known_heights[demand.first_piece.need]
        return self.poset.height(self.place[demand]) if self.has_poset else max(_largest_piece(demand), 1) + 1

    @cached_property
    def class_heights(self) -> list[int | None]:
        """By class, the height of its requests: the least of their alternatives'. None for running work."""
        return [
            None
            if c.resident
            else min(filter(None, (self.height(each.demand) for each in c.siblings)), default=None)
            for c in self.batch.classes
        ]

    def state_height(
        self,
        node_type: NodeType,
        device_states: Sequence[DeviceState],
        resources: Amounts,
        iterations: IterationLimit,
    ) -> tuple[int, DeviceState]:
        """The greatest height that one node has in any of `device_states`, and the one that has it."""
        check_time()
        affordable = self._affordable(resources) & self._classes
        served = self._served.setdefault(node_type, {})
        for devices in set(device_states).difference(served):
            iterations.take(20 * len(self._entries))
            served[devices] = self._served_by(node_type, devices)
        sizes = [(served[devices] & affordable).bit_count() for devices in device_states]
        return max(sizes) + 1, device_states[sizes.index(max(sizes))]

    def _standard(self) -> Iterator[Demand]:
        hardware = self.batch.hardware

        def too_long(size: int) -> bool:
            need = device_need_of(Array(size), self.batch.unit, (each.topology for each in hardware))
            return not any(lowest(each, each.empty, need) for each in hardware)

        sizes = range(1, max(len(each.empty) for each in hardware) + 1)
        longest = bisect.bisect_left(sizes, True, key=too_long)
        for size in in_time(sizes):
            for term in (Group(size), Array(size)) if size <= longest else (Group(size),):
                yield self.batch.demand_of(_asking_for(term))

    def _index(self) -> None:
        """Sets of elements by need and by resources, so that a piece is compared with all of them at once."""
        entries: dict[object, tuple[Demand, int]] = {}
        for index, demand in in_time(enumerate(self.universe)):
            # Neither is sought inside single pieces: each such search would be slow, and give up.
            if demand in self._undecided or demand.piece_count > MOST_PIECES_INSIDE:
                self.exact &= _whole_devices(demand) > MOST_DEVICES
                continue
            key = tuple((piece.need, piece.eligible, n) for piece, n in demand.counts.items())
            entries[key] = demand, entries.get(key, (demand, 0))[1] | 1 << index
        self._entries = [
            _Pieces(demand.counts, device_needs_of(demand.counts), elements)
            for demand, elements in in_time(entries.values())
        ]
        self._nested_by_size = _nested_by_size(self._entries)
        self._by_amount = []
        for column in range(len(self.batch.resource_units)):
            rungs: defaultdict[int, int] = defaultdict(int)
            for index, demand in in_time(enumerate(self.universe)):
                rungs[demand.resources[column]] |= 1 << index
            amounts = sorted(rungs)
            sets = itertools.accumulate(map(rungs.pop, amounts), int.__or__, initial=0)
            self._by_amount.append((amounts, list(sets)))
        self._given_up: set[object] = set()
        self._inside_need: dict[object, int] = {}
        self._served: dict[NodeType, dict[DeviceState, int]] = {}
        self._accepted: dict[NodeType, tuple[tuple[tuple[DeviceNeed, ...], ...], list[int]]] = {}
        self._hosts: dict[Piece, list[NodeType]] = {}

    def _affordable(self, resources: Amounts) -> int:
        elements = (1 << len(self.universe)) - 1
        for (amounts, sets), amount in zip(self._by_amount, resources, strict=True):
            elements &= sets[bisect.bisect_right(amounts, amount)]
        return elements

    def _served_by(self, node_type: NodeType, devices: DeviceState) -> int:
        if node_type not in self._accepted:
            entries = [
                (needs, elements)
                for pieces, needs, elements in self._entries
                if all(p.accepts(node_type) for p in pieces)
            ]
            self._accepted[node_type] = (
                tuple(needs for needs, _ in entries),
                [elements for _, elements in entries],
            )
        all_needs, elements = self._accepted[node_type]
        return sum(itertools.compress(elements, _which_fit(node_type.hardware, devices, all_needs)))

    def _types_for(self, piece: Piece) -> list[NodeType]:
        """The types of node that can take `piece`, whatever the values of their labels."""
        if piece not in self._hosts:
            types = (self.empty.states[state].node_type for state in self.empty.copies(piece).nonzero()[0])
            self._hosts[piece] = list({(each.hardware, each.node_sets): each for each in types}.values())
        return self._hosts[piece]

    def _inside(
        self, node_type: NodeType, pieces: Counter[Piece], needs: tuple[DeviceNeed, ...], outer: DeviceNeed
    ) -> bool:
        check_time()
        question = node_type.hardware, needs, type(outer.term)
        if not all(piece.accepts(node_type) for piece in pieces) or question in self._given_up:
            return False
        verdict = inside(node_type.hardware, needs, outer)
        self.exact &= verdict is not None
        if verdict is None and node_type.hardware.is_shaped(outer):
            # A shape with too many placements to try has too many at its other sizes too.
            self._given_up.add(question)
        return bool(verdict)

    def _below_piece(self, piece: Piece) -> int:
        below = self._affordable(piece.resources)
        for node_type in self._types_for(piece):
            if (key := (node_type, piece.need)) not in self._inside_need:
                self._inside_need[key] = sum(
                    self._part_inside(node_type, c, piece.need) for c in self._nested_by_size
                )
            below &= self._inside_need[key]
        return below

    def _part_inside(self, node_type: NodeType, chain: list[_Pieces], outer: DeviceNeed) -> int:
        """Whatever holds one need of a chain holds the smaller ones, so bisection finds them all."""
        fitting = bisect.bisect_left(
            chain, True, key=lambda entry: not self._inside(node_type, entry.pieces, entry.needs, outer)
        )
        return chain[fitting - 1].elements if fitting else 0

    def _below(self, demand: Demand) -> int:
        below = 1 << self.place[demand]
        for piece in demand.counts:
            below |= self._below_piece(piece)
        if demand.piece_count == 1:
            return below
        undecided = []
        touched = _devices_touched(demand)
        try:
            for index in members(self._affordable(demand.resources) & ~below):
                self._iterations.take()
                if self._deadline.passed:
                    self.cut_short = True
                    raise SearchLimit
                other = self.universe[index]
                if _whole_devices(other) <= touched:
                    if self._matches(other, demand):
                        below |= 1 << index
                    else:
                        undecided.append(other)
            return below | sum(1 << self.place[other] for other in self._unrefuted(undecided, demand))
        except SearchLimit:
            self.exact = False
            return below

    def _matches(self, inner: Demand, outer: Demand) -> bool:
        """The sound rule: the pieces of `inner` can be fitted into those of `outer`, wherever those land."""
        if inner.within not in (None, outer.within) or _largest_piece(inner) > max(_largest_piece(outer), 1):
            return False
        left = Counter(dict(sorted(inner.counts.items(), key=lambda item: -item[0].need.size)))
        for host, count in sorted(outer.counts.items(), key=lambda item: item[0].need.size):
            while count and (load := self._fill(host, left)):
                times = min(count, *(left[piece] // copies for piece, copies in load.items()))
                left -= Counter({piece: copies * times for piece, copies in load.items()})
                count -= times
        return not left

    def _fill(self, host: Piece, wanted: Counter[Piece]) -> Counter[Piece]:
        load: Counter[Piece] = Counter()
        resources, room = host.resources, max(host.need.size, 1)
        for piece, count in wanted.items():
            while load[piece] < count and piece.need.size <= room and covers(resources, piece.resources):
                self._iterations.take()
                more = load + Counter([piece])
                if not all(
                    self._inside(node_type, more, device_needs_of(more), host.need)
                    for node_type in self._types_for(host)
                ):
                    break
                load, resources, room = more, minus(resources, piece.resources), room - piece.need.size
        return load

    def _unrefuted(self, candidates: list[Demand], outer: Demand) -> list[Demand]:
        """The exact rule, within what is left of the allowance for work."""
        if candidates and self._fruitless >= MOST_FRUITLESS_SEARCHES:
            raise SearchLimit
        allowed = min(ITERATIONS_FOR_ONE_UNION, self._iterations.left)
        iterations = IterationLimit(allowed)
        try:
            return fits_every_placement(candidates, outer, self.empty, iterations)
        finally:
            self._iterations.left -= allowed - iterations.left
            self._fruitless += iterations.left < 0


def _nested_by_size(entries: Sequence[_Pieces]) -> list[list[_Pieces]]:
    """Needs that differ only in size, smallest first. Each also stands for the elements of those before."""
    chains: dict[object, list[_Pieces]] = {}
    for index, entry in enumerate(sorted(entries, key=lambda entry: [need.rank for need in entry.needs[:1]])):
        (piece, count), *others = entry.pieces.items()
        shape = type(piece.need.term)
        nested = not others and (piece.need.units or shape in (Group, Array, Clique))
        chain = chains.setdefault((shape, piece.eligible, count) if nested else index, [])
        chain.append(entry._replace(elements=entry.elements | chain[-1].elements) if chain else entry)
    return list(chains.values())


@cached_by_devices(CACHED // 8)
def _which_fit(
    hardware: Hardware, devices: DeviceState, entries: tuple[tuple[DeviceNeed, ...], ...]
) -> list[bool]:
    return [try_pack(hardware, devices, needs) is not None for needs in entries]


@lru_cache(4 * MOST_DEVICES)
def _asking_for(term: Term) -> Request:
    return Request(str(term), (term,), tolerates=("*",))


def _largest_piece(demand: Demand) -> int:
    return max(piece.need.size for piece in demand.counts)


def _whole_devices(demand: Demand) -> int:
    return sum(piece.need.size * count for piece, count in demand.counts.items())


def _devices_touched(demand: Demand) -> int:
    return sum((piece.need.size or piece.need.is_part) * count for piece, count in demand.counts.items())

"""The order of requests. A is at most B when A fits inside every placement of B on the empty cluster."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Amounts, Batch, Demand, NodeType, Piece, covers, minus
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.multi_node import device_needs_of, fits_every_placement
from cosa_lattice.allocation.birkhoff.single_node import inside
from cosa_lattice.allocation.node.device_state import (
    CACHED,
    DeviceNeed,
    DeviceState,
    Hardware,
    device_need_of,
    lowest,
)
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.node.terms import Array, Clique, Group
from cosa_lattice.poset import Poset, closure, members
from cosa_lattice.stopping import Deadline, SearchLimit, Steps

STEPS_FOR_ONE_UNION = 30_000
STEPS_FOR_ALL_UNIONS = 300_000
MOST_FRUITLESS_SEARCHES = 2


class _Pieces(NamedTuple):
    """Pieces with no regard to resources, and the elements of the universe that they stand for."""

    pieces: Counter[Piece]
    asks: tuple[DeviceNeed, ...]
    elements: int


class RequestOrder:
    """The universe is GROUP(k) and ARRAY(k) for each k that a node serves, and the batch's own requests."""

    def __init__(self, batch: Batch, deadline: Deadline | None = None) -> None:
        """Once `deadline` is over, a union is above only what fits inside one of its pieces."""
        self._deadline, self._fruitless = deadline or Deadline(), 0
        self.batch, self.empty = batch, FreeCapacity(batch.empty_sites)
        self.now = self.empty if batch.sites == batch.empty_sites else FreeCapacity(batch.sites)
        self.exact = True
        possible = [demand for demand in batch.demands if self.empty.serves(demand) is not False]
        self.universe = [*self._standard(), *possible]
        self.place = {demand: index for index, demand in enumerate(self.universe)}
        self._index()
        self._steps = Steps(STEPS_FOR_ALL_UNIONS)
        below = [self._below(demand) for demand in self.universe]
        self.poset = Poset.from_down_sets(below if self.exact else closure(below))
        self._classes = sum(1 << element for element in self.poset.classes)

    def height(self, demand: Demand) -> int | None:
        """None if no state of the cluster can serve `demand`."""
        return self.poset.height(self.place[demand]) if demand in self.place else None

    def state_height(
        self, kind: NodeType, states: Sequence[DeviceState], resources: Amounts, steps: Steps
    ) -> tuple[int, DeviceState]:
        """The greatest height of the down-set that one node serves in any of `states`, and that state."""
        affordable = self._affordable(resources) & self._classes
        served = self._served.setdefault(kind, {})
        for state in set(states).difference(served):
            steps.take(20 * len(self._needs))
            served[state] = self._served_by(kind, state)
        sizes = [(served[state] & affordable).bit_count() for state in states]
        return max(sizes) + 1, states[sizes.index(max(sizes))]

    def _standard(self) -> Iterator[Demand]:
        hardware = self.batch.hardware

        def too_long(size: int) -> bool:
            ask = device_need_of(Array(size), self.batch.unit, (each.topology for each in hardware))
            return not any(lowest(each, each.empty, ask) for each in hardware)

        sizes = range(1, max(len(each.empty) for each in hardware) + 1)
        longest = bisect.bisect_left(sizes, True, key=too_long)
        for size in sizes:
            for term in (Group(size), Array(size)) if size <= longest else (Group(size),):
                yield self.batch.demand_of(Request(str(term), (term,)))

    def _index(self) -> None:
        """Sets of elements by need and by resources, so that a piece is compared with all of them at once."""
        needs: dict[object, tuple[Demand, int]] = {}
        for index, demand in enumerate(self.universe):
            key = tuple((piece.ask, piece.models, piece.within, n) for piece, n in demand.counts.items())
            needs[key] = demand, needs.get(key, (demand, 0))[1] | 1 << index
        self._needs = [
            _Pieces(demand.counts, device_needs_of(demand.counts), elements)
            for demand, elements in needs.values()
        ]
        self._chains = _chains(self._needs)
        self._ladders = []
        for column in range(len(self.batch.steps)):
            rungs = sorted((demand.resources[column], index) for index, demand in enumerate(self.universe))
            sets = itertools.accumulate((1 << index for _, index in rungs), int.__or__, initial=0)
            self._ladders.append(([amount for amount, _ in rungs], list(sets)))
        self._given_up: set[object] = set()
        self._inside_ask: dict[object, int] = {}
        self._served: dict[NodeType, dict[DeviceState, int]] = {}
        self._accepted_needs: dict[NodeType, tuple[tuple[tuple[DeviceNeed, ...], ...], list[int]]] = {}
        self._hosts: dict[Piece, list[NodeType]] = {}

    def _affordable(self, resources: Amounts) -> int:
        elements = (1 << len(self.universe)) - 1
        for (amounts, sets), amount in zip(self._ladders, resources, strict=True):
            elements &= sets[bisect.bisect_right(amounts, amount)]
        return elements

    def _served_by(self, kind: NodeType, state: DeviceState) -> int:
        if kind not in self._accepted_needs:
            needs = [
                (asks, elements)
                for pieces, asks, elements in self._needs
                if all(p.accepts(kind) for p in pieces)
            ]
            self._accepted_needs[kind] = tuple(asks for asks, _ in needs), [elements for _, elements in needs]
        needs_asks, elements = self._accepted_needs[kind]
        return sum(itertools.compress(elements, _which_fit(kind.hardware, state, needs_asks)))

    def _kinds(self, piece: Piece) -> list[NodeType]:
        """The kinds of node that can take `piece`, whatever the values of their labels."""
        if piece not in self._hosts:
            kinds = (self.empty.sites[site].kind for site in self.empty.copies(piece).nonzero()[0])
            self._hosts[piece] = list(
                {(kind.hardware, kind.model, *kind.labels): kind for kind in kinds}.values()
            )
        return self._hosts[piece]

    def _inside(
        self, kind: NodeType, pieces: Counter[Piece], asks: tuple[DeviceNeed, ...], outer: DeviceNeed
    ) -> bool:
        question = kind.hardware, asks, type(outer.term)
        if not all(piece.accepts(kind) for piece in pieces) or question in self._given_up:
            return False
        verdict = inside(kind.hardware, asks, outer)
        self.exact &= verdict is not None
        if verdict is None and kind.hardware.is_shaped(outer):
            # A shape with too many placements to try has too many at its other sizes too.
            self._given_up.add(question)
        return bool(verdict)

    def _below_piece(self, piece: Piece) -> int:
        below = self._affordable(piece.resources)
        for kind in self._kinds(piece):
            if (key := (kind, piece.ask)) not in self._inside_ask:
                self._inside_ask[key] = sum(self._part_inside(kind, c, piece.ask) for c in self._chains)
            below &= self._inside_ask[key]
        return below

    def _part_inside(self, kind: NodeType, chain: list[_Pieces], outer: DeviceNeed) -> int:
        """Whatever holds one need of a chain holds the smaller ones, so bisection finds them all."""
        fitting = bisect.bisect_left(
            chain, True, key=lambda need: not self._inside(kind, need.pieces, need.asks, outer)
        )
        return chain[fitting - 1].elements if fitting else 0

    def _below(self, demand: Demand) -> int:
        below = 1 << self.place[demand]
        for piece in demand.counts:
            below |= self._below_piece(piece)
        if demand.counts.total() == 1:
            return below
        undecided = []
        touched = _devices_touched(demand)
        try:
            for index in members(self._affordable(demand.resources) & ~below):
                self._steps.take()
                if self._deadline.passed:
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
        """The sound rule: the pieces of `inner` can be dealt into those of `outer`, wherever those land."""
        if inner.within not in (None, outer.within) or _largest_piece(inner) > max(_largest_piece(outer), 1):
            return False
        left = Counter(dict(sorted(inner.counts.items(), key=lambda item: -item[0].ask.size)))
        for host, count in sorted(outer.counts.items(), key=lambda item: item[0].ask.size):
            while count and (load := self._fill(host, left)):
                times = min(count, *(left[piece] // copies for piece, copies in load.items()))
                left -= Counter({piece: copies * times for piece, copies in load.items()})
                count -= times
        return not left

    def _fill(self, host: Piece, wanted: Counter[Piece]) -> Counter[Piece]:
        load: Counter[Piece] = Counter()
        resources, room = host.resources, max(host.ask.size, 1)
        for piece, count in wanted.items():
            while load[piece] < count and piece.ask.size <= room and covers(resources, piece.resources):
                self._steps.take()
                more = load + Counter([piece])
                if not all(
                    self._inside(kind, more, device_needs_of(more), host.ask) for kind in self._kinds(host)
                ):
                    break
                load, resources, room = more, minus(resources, piece.resources), room - piece.ask.size
        return load

    def _unrefuted(self, candidates: list[Demand], outer: Demand) -> list[Demand]:
        """The exact rule, within what is left of the allowance for work."""
        if candidates and self._fruitless >= MOST_FRUITLESS_SEARCHES:
            raise SearchLimit
        allowed = min(STEPS_FOR_ONE_UNION, self._steps.left)
        steps = Steps(allowed)
        try:
            return fits_every_placement(candidates, outer, self.empty, steps)
        finally:
            self._steps.left -= allowed - steps.left
            self._fruitless += steps.left < 0


def _chains(needs: Sequence[_Pieces]) -> list[list[_Pieces]]:
    """Needs that differ only in size, smallest first. Each also stands for the elements of those before."""
    chains: dict[object, list[_Pieces]] = {}
    for index, need in enumerate(sorted(needs, key=lambda need: [ask.rank for ask in need.asks[:1]])):
        (piece, count), *others = need.pieces.items()
        shape = type(piece.ask.term)
        nested = not others and (piece.ask.units or shape in (Group, Array, Clique))
        chain = chains.setdefault((shape, piece.models, piece.within, count) if nested else index, [])
        chain.append(need._replace(elements=need.elements | chain[-1].elements) if chain else need)
    return list(chains.values())


@lru_cache(CACHED // 8)
def _which_fit(
    hardware: Hardware, state: DeviceState, needs: tuple[tuple[DeviceNeed, ...], ...]
) -> list[bool]:
    return [try_pack(hardware, state, asks) is not None for asks in needs]


def _largest_piece(demand: Demand) -> int:
    return max(piece.ask.size for piece in demand.counts)


def _whole_devices(demand: Demand) -> int:
    return sum(piece.ask.size * count for piece, count in demand.counts.items())


def _devices_touched(demand: Demand) -> int:
    return sum((piece.ask.size or piece.ask.is_part) * count for piece, count in demand.counts.items())

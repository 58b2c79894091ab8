"""Finds nodes and devices for a waiting entry, under all its rules."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats, FreeCapacity
from cosa_lattice.allocation.batch.pieces import Demand, NodeState, Piece, PiecePlacement, covers
from cosa_lattice.allocation.batch.roles import Domains, Role
from cosa_lattice.allocation.node.caching import cached_by_devices
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, DeviceState, Hardware, lowest
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.replay.engine.job_types import Alternative, Holding, JobType
from cosa_lattice.allocation.replay.engine.snapshot import Snapshot, copies
from cosa_lattice.allocation.replay.engine.waiting import Line
from cosa_lattice.stopping import SearchLimit

MOST_CHOICES = 70
"""The choices of devices that are compared on one node: all those of a node of 8."""
FEW_PIECES, MOST_TRIES = 8, 64
"""For up to so many unlike pieces under rules, so many places are tried once the first have failed."""
Numbers = NDArray[np.intp]


class Promised(NamedTuple):
    """A node's devices at a reserved time, and what a reserved job needs of them."""

    devices: DeviceState
    needs: tuple[DeviceNeed, ...]


class Reserved(NamedTuple):
    """What to leave to reservations: what is `promised` by node, and what is `withheld` of `free`."""

    promised: Mapping[int, Promised]
    withheld: Floats | None = None


NOTHING_RESERVED = Reserved({})


class FirstFit:
    """Gives each piece the lowest devices of the first node that fits. A subclass may prefer others."""

    _snapshot: Snapshot
    _reserved: Reserved

    def place(
        self,
        snapshot: Snapshot,
        line: Line,
        seconds: float = 0.0,
        only: Mask | None = None,
        reserved: Reserved = NOTHING_RESERVED,
    ) -> list[Holding] | None:
        """Puts an entry of a line on a snapshot, and returns what each of its jobs holds; or changes nothing.

        It runs for `seconds`, and may use `only` some nodes. Where it can, it leaves what is `reserved`.
        """
        self._snapshot, self._reserved = snapshot, reserved
        return self._place_greedily(line, only) or (
            self._take_known_place(line, only) if line.known_place else None
        )

    def _place_greedily(self, line: Line, only: Mask | None) -> list[Holding] | None:
        if len(line.types) == 1 and line.beside is None:
            holding = self._place_job(line.types[0], only)
            return [holding] if holding else None
        beside = self._nodes_of_members(line)
        mark = self._snapshot.mark()
        for nodes in self._nodes_for_gang(line, bool(beside), only):
            if holdings := self._place_members(line.types, list(beside), nodes):
                return holdings
            self._snapshot.undo(mark)
        return None

    def _take_known_place(self, line: Line, only: Mask | None) -> list[Holding] | None:
        snapshot, holdings = self._snapshot, line.known_place or []
        beside = self._nodes_of_members(line)
        mark, waiting = snapshot.mark(), list(zip(line.types, holdings, strict=True))
        # A member that must be near others is tried again after them.
        while len(
            left := [each for each in waiting if not snapshot.take(each[1], _beside(each[0], beside, only))]
        ) < len(waiting):
            waiting = left
        if waiting:
            snapshot.undo(mark)
        return None if waiting else holdings

    def _nodes_of_members(self, line: Line) -> list[int]:
        running = (each for job, each in (line.beside or {}).items() if job not in self._snapshot.ended)
        return [node for holding in running for node, _ in holding.places]

    def _in_order(self, nodes: Numbers) -> Iterable[int]:
        """Some nodes, in the order in which they are tried."""
        return map(int, nodes)

    def _domains_in_order(self, domains: Domains, numbers: Numbers) -> Iterable[int]:
        """Some domains, in the order in which they are tried."""
        return map(int, numbers)

    def _choose(self, node: int, need: DeviceNeed, among: Sequence[DeviceChoice]) -> DeviceChoice | None:
        """The devices that a need gets on a node: one of `among`, unless that is empty."""
        if among:
            return among[0]
        node_type, devices, _ = self._snapshot.states[node]
        found = lowest(node_type.hardware, devices, need)
        return found[0] if found else None

    def _nodes_for_gang(self, line: Line, has_started: bool, only: Mask | None) -> Iterator[Mask | None]:
        """Each domain in turn for a gang that has none yet, and then any nodes."""
        firsts = (each.alternatives[0].demand.first_piece for each in line.types)
        own = next((each.gang_domains for each in line.types if each.gang_domains), None)
        if own is None or has_started:
            yield only
        if (domains := own or _near_each_other(firsts)) and not (own and has_started):
            pieces = (each.demand.first_piece for each in line.types[0].alternatives)
            roomy = np.logical_or.reduce([self._snapshot.worth_trying(piece) for piece in pieces])
            numbers = np.unique(domains.of_node[roomy & (domains.of_node >= 0)])
            for number in self._domains_in_order(domains, numbers):
                yield _both(only, domains.of_node == number)

    def _place_members(
        self, types: Sequence[JobType], beside: list[int], only: Mask | None
    ) -> list[Holding] | None:
        """Places all of a gang's members. One that must be near others is tried again after them."""
        holdings: dict[int, Holding] = {}
        while (before := len(holdings)) < len(types):
            for place, job_type in enumerate(types):
                if place in holdings:
                    continue
                if holding := self._place_job(job_type, _beside(job_type, beside, only)):
                    holdings[place] = holding
                    beside += [node for node, _ in holding.places]
                elif not job_type.role.waits_for_others:
                    return None
            if len(holdings) == before:
                return None
        return [holdings[place] for place in range(len(types))]

    def _place_job(self, job_type: JobType, only: Mask | None) -> Holding | None:
        snapshot = self._snapshot
        for alternative in job_type.alternatives:
            if alternative.charges and not snapshot.is_within_limits(alternative.charges):
                continue
            if alternative.demand.piece_count == 1:
                place = self._place_piece(alternative.demand.first_piece, only)
                places = [place] if place else None
            else:
                places = self._place_pieces(alternative, only)
            if places:
                snapshot.charge(alternative.charges)
                return Holding(alternative, alternative.demand.pieces, places, alternative.charges)
        return None

    def _place_piece(self, piece: Piece, only: Mask | None) -> PiecePlacement | None:
        snapshot = self._snapshot
        for node in self._in_order(
            _both(only, snapshot.worth_trying(piece, self._reserved.withheld)).nonzero()[0]
        ):
            node_type, devices, resources = snapshot.states[node]
            if covers(resources, piece.resources):
                promised = self._reserved.promised.get(node)
                among = _leaving_room(node_type.hardware, devices, piece.need, promised) if promised else ()
                if (choice := self._choose(node, piece.need, among)) is not None:
                    return snapshot.put(piece, node, choice)
        return None

    def _place_pieces(self, alternative: Alternative, only: Mask | None) -> list[PiecePlacement] | None:
        demand, role = alternative.demand, alternative.demand.first_piece.role
        is_ruled = role.holds or role.matches or (alternative.apart and not alternative.apart.are_nodes)
        for nodes in self._nodes_for_pieces(alternative, only):
            places = self._in_turn(alternative, nodes)
            if not places and _may_block_itself(demand):
                places = self._jointly(alternative, nodes)
            if not places and is_ruled and 1 < len(demand.counts) <= demand.piece_count <= FEW_PIECES:
                places = self._depth_first(alternative, demand.pieces, nodes, iter(range(MOST_TRIES)))
            if places:
                return places
        return None

    def _nodes_for_pieces(self, alternative: Alternative, only: Mask | None) -> Iterator[Mask | None]:
        """The nodes of each domain that has room by counting."""
        within, near = alternative.within, _near_each_other([alternative.demand.first_piece])
        for domains in dict.fromkeys([within, near or within]):
            numbers = self._domains_with_room(alternative, domains, only)
            if domains is None:
                yield from [only] * len(numbers)
                continue
            for number in self._domains_in_order(domains, numbers):
                nodes = _both(only, domains.of_node == number)
                if within is None or within is domains:
                    yield nodes
                else:
                    inside = self._domains_with_room(alternative, within, nodes)
                    yield from (nodes & (within.of_node == each) for each in inside)

    def _domains_with_room(
        self, alternative: Alternative, domains: Domains | None, only: Mask | None
    ) -> Numbers:
        snapshot, types = self._snapshot, self._snapshot.types
        enough: Mask | bool = True
        for piece, count in alternative.demand.counts.items():
            room = copies(snapshot.free, types.vector(piece)) * _both(only, types.accepting(piece))
            room = np.minimum(room, 1) if alternative.apart else room
            totals = np.bincount(domains.of_node + 1, room)[1:] if domains else room.sum(keepdims=True)
            enough = enough & (totals >= count)
        return np.flatnonzero(enough)

    def _in_turn(self, alternative: Alternative, only: Mask | None) -> list[PiecePlacement] | None:
        mark, places, apart = self._snapshot.mark(), [], alternative.apart
        for piece in alternative.demand.pieces:
            if (place := self._place_piece(piece, only)) is None:
                self._snapshot.undo(mark)
                return None
            places.append(place)
            only = _both(only, apart.of_node != apart.of_node[place.node]) if apart else only
        return places

    def _depth_first(
        self, alternative: Alternative, pieces: Sequence[Piece], only: Mask | None, tries: Iterator[int]
    ) -> list[PiecePlacement] | None:
        """Tries other nodes for a piece, while there are `tries`, if its rules bar the later pieces."""
        snapshot, apart = self._snapshot, alternative.apart
        mark, untried = snapshot.mark(), _both(only, np.ones(len(snapshot.types.nodes), dtype=np.bool_))
        while next(tries, None) is not None and (place := self._place_piece(pieces[0], untried)):
            nodes = _both(only, apart.of_node != apart.of_node[place.node]) if apart else only
            others = self._depth_first(alternative, pieces[1:], nodes, tries) if pieces[1:] else []
            if others is not None:
                return [place, *others]
            snapshot.undo(mark)
            untried[place.node] = False
        return None

    def _jointly(self, alternative: Alternative, only: Mask | None) -> list[PiecePlacement] | None:
        """Searches for all pieces at once: the earlier ones may have taken what the later ones need."""
        snapshot, demand, apart = self._snapshot, alternative.demand, alternative.apart
        worth = np.logical_or.reduce(
            [snapshot.worth_trying(piece, self._reserved.withheld) for piece in demand.counts]
        )
        nodes = _both(only, worth).nonzero()[0].tolist()
        found = _search(demand, [snapshot.states[node] for node in nodes], bool(apart)) if nodes else None
        mark, places, used = snapshot.mark(), [], set[int]()
        for piece, (index, choice) in zip(demand.pieces, found or (), strict=False):
            node = nodes[index]
            if not snapshot.permitted(piece)[node] or (apart and apart.of_node[node] in used):
                snapshot.undo(mark)
                return None
            used.update([apart.of_node[node]] if apart else ())
            places.append(snapshot.put(piece, node, choice))
        return places


def _search(demand: Demand, states: list[NodeState], apart: bool) -> list[PiecePlacement] | None:
    """Allocation's exact search, on nodes that are all in one domain."""
    role = Role(alone=apart or demand.first_piece.role.alone)
    pieces = {piece: replace(piece, within=None, role=role) for piece in demand.counts}
    terms = tuple((number, pieces[piece], count) for number, piece, count in demand.term_pieces)
    with suppress(SearchLimit):
        return FreeCapacity(states).serve(Demand(replace(demand.example, within=None), terms))
    return None


def depends_on_the_order(line: Line) -> bool:
    """Whether the order in which nodes are tried can decide if all of an entry's pieces find a place."""
    first = line.types[0]
    demands = (each.demand for each in first.alternatives)
    has_rules = bool(first.role.holds or first.role.matches or first.gang_domains)
    return len(line.types) > 1 or any(len(d.counts) > 1 or (has_rules and d.piece_count > 1) for d in demands)


def _beside(job_type: JobType, members: list[int], only: Mask | None) -> Mask | None:
    """The nodes that a member of a gang may use, if other `members` are on some nodes."""
    domains = job_type.gang_domains if members else None
    return _both(only, np.isin(domains.of_node, domains.of_node[members])) if domains else only


def _may_block_itself(demand: Demand) -> bool:
    need = demand.first_piece.need
    return (
        len(demand.counts) > 1
        or bool(need.profile)
        or (need.term is not None and need.term.keyword != "GROUP")
    )


def _near_each_other(pieces: Iterable[Piece]) -> Domains | None:
    """The domains of a rule by which some pieces must be near their own kind, if they have one."""
    rules = (r for p in pieces for r in p.role.holds if r.kind == "near" and r in p.role.matches)
    return next((rule.domains for rule in rules), None)


def _both(only: Mask | None, nodes: Mask) -> Mask:
    return nodes if only is None else only & nodes


@cached_by_devices(1 << 14)
def choices(hardware: Hardware, devices: DeviceState, need: DeviceNeed) -> tuple[DeviceChoice, ...]:
    """The lowest choices for a need that differ in what they leave."""
    found: list[DeviceChoice] = []
    with suppress(SearchLimit):
        moves = hardware.moves(devices, need, alike=hardware.topology.is_full and not need.is_part)
        found.extend(choice for choice, _ in itertools.islice(moves, MOST_CHOICES))
    return tuple(found)


@cached_by_devices(1 << 14)
def _leaving_room(
    hardware: Hardware, devices: DeviceState, need: DeviceNeed, promised: Promised
) -> tuple[DeviceChoice, ...]:
    """The choices for a need after which the promised needs still fit at their time."""
    return tuple(
        choice
        for choice in choices(hardware, devices, need)
        if try_pack(hardware, hardware.after(promised.devices, need, choice), promised.needs) is not None
    )

"""What a cluster lacks for one request: too little in all, or enough but scattered."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Demand, NodeState, Piece
from cosa_lattice.allocation.node.device_state import device_need_of, most_copies
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.allocation.node.terms import Array, Clique, Slice
from cosa_lattice.allocation.time_limit import check_time

_IN_BYTES = re.compile(r"mem|memory|(ephemeral-)?storage|hugepages-.*", re.IGNORECASE)


@dataclass(frozen=True)
class _Spare:
    """What is free on the nodes that some pieces accept."""

    states: list[NodeState]
    room: Fraction
    total: dict[str, Quantity]
    largest: dict[str, Quantity]


class SpareCapacity:
    """A cluster's spare capacity at one time. `word` says what it is: free, left, or in all."""

    def __init__(
        self, batch: Batch, free: FreeCapacity, resources: Sequence[Mapping[str, Quantity]], word: str
    ) -> None:
        self.batch, self.free, self.resources, self.word = batch, free, resources, word
        self._by_nodes: dict[object, _Spare] = {}

    def _on_nodes_for(self, *pieces: Piece) -> _Spare:
        if (key := frozenset(piece.reach for piece in pieces)) not in self._by_nodes:
            check_time()
            free = self.free
            states = np.any([free.accepted(piece) for piece in pieces], axis=0).nonzero()[0]
            nodes = [self.resources[node] for state in states for node in free.nodes[state]]
            amounts = {name: [node.get(name, 0) for node in nodes] for name in self.batch.resource_units}
            self._by_nodes[key] = _Spare(
                [free.states[state] for state in states],
                sum((free.rooms[state] * len(free.nodes[state]) for state in states), Fraction(0)),
                {name: sum(values) for name, values in amounts.items()},
                {name: max(values, default=0) for name, values in amounts.items()},
            )
        return self._by_nodes[key]

    def _spare_words(self, demand: Demand, *pieces: Piece) -> str:
        """`word`, and which nodes were counted if not all were."""
        if len(self._on_nodes_for(*pieces).states) == len(self.free.states):
            return self.word
        return f"{self.word} on nodes {self._eligible(demand, pieces)}"

    def _eligible(self, demand: Demand, pieces: Sequence[Piece]) -> str:
        terms = [demand.term(number) for number, piece, _ in demand.term_pieces if piece in pieces]
        words = self.batch.eligibility.described(demand.example, terms)
        is_barred = any(self._is_barred(piece) for piece in pieces)
        return f"{words} that it may use".lstrip() if is_barred or not words else words

    def _is_barred(self, piece: Piece) -> bool:
        """Whether a cordon, or a rule about other work, takes away some of the piece's nodes."""
        return bool(self.free.counts[self.free.accepted(piece)].sum() < piece.eligible.size)

    def shortage(self, demand: Demand) -> str | None:
        """What there is too little of for `demand`, however it is spread; None if the totals would do."""
        counts, request = demand.counts, demand.example
        for piece in counts:
            if not self._on_nodes_for(piece).states:
                return f"there is no node {self._eligible(demand, [piece])}"
            if piece.need.profile and not self.batch.size(piece):
                return f"no device that it accepts offers the MIG profile {piece.need.profile}"
        for pieces in (tuple(counts), *((piece,) for piece in counts)):
            required = sum((self.batch.size(piece) * counts[piece] for piece in pieces), Fraction(0))
            if required > (room := self._on_nodes_for(*pieces).room):
                words = self._spare_words(demand, *pieces)
                return f"it needs {_devices(required)}, with {amount_text(room)} {words}"
        for name, amount in request.resources.items():
            if amount * request.gang > (total := self._on_nodes_for(demand.first_piece).total[name]):
                words = self._spare_words(demand, demand.first_piece)
                needed = needed_text(name, amount * request.gang)
                return f"it needs {needed} {name}, with {spare_text(name, total)} {words}"
        return None

    def scatter(self, demand: Demand) -> str:
        """Why `demand` does not fit though the totals would do: the largest piece that there is."""
        free, request = self.free, demand.example
        for piece in demand.counts:
            if not free.by_devices(piece).any():
                return self._largest_piece(demand, piece)
        first = demand.first_piece
        spare = self._on_nodes_for(first)
        for name, amount in request.resources.items():
            if amount > spare.largest[name]:
                total = f"{spare_text(name, spare.total[name])} {name} {self._spare_words(demand, first)}"
                largest = spare_text(name, spare.largest[name])
                return f"{total}, but at most {largest} in one node, and it needs {needed_text(name, amount)}"
        if not free.copies(first).any():
            return self._no_node_has_all(demand, first)
        for piece, count in demand.counts.items():
            copies = free.copies(piece) * free.counts
            most = int(max(copies[states].sum() for states in free.domains(demand.within).values()))
            if most < count:
                where = f" within one {demand.within}" if demand.within else ""
                return f"at most {most} of its {count} parts fit{where}{_apart(demand)}"
        where = f" within one {demand.within}" if demand.within else ""
        return f"its terms fit one at a time, but not together{where}{_apart(demand)}"

    def _no_node_has_all(self, demand: Demand, piece: Piece) -> str:
        """The reason when each thing that `piece` needs is free somewhere, but not on one node."""
        states = self.free.by_devices(piece).nonzero()[0]
        for column, name in enumerate(self.batch.resource_units):
            best = states[self.free.resources[states, column].argmax()]
            if self.free.states[best].resources[column] < piece.resources[column]:
                alike = states[self.free.resources[states, column] == self.free.resources[best, column]]
                most = max(
                    self.resources[node].get(name, 0) for state in alike for node in self.free.nodes[state]
                )
                needs = f"it needs {needed_text(name, demand.example.resources[name])} {name}"
                return f"{needs}, and nodes with room for its devices have at most {spare_text(name, most)}"
        return (
            f"no one node has room for all of {', '.join(demand.example.resources)} and its devices together"
        )

    def _largest_piece(self, demand: Demand, piece: Piece) -> str:
        spare, need = self._on_nodes_for(piece), piece.need
        total = f"{_devices(spare.room)} {self._spare_words(demand, piece)}"
        if need.units:
            room = max(max((0, *state.devices)) for state in spare.states)
            return f"{total}, but at most {amount_text(Fraction(room, self.batch.unit))} of one device"
        if need.profile:
            return f"{total}, but {self._largest_slice(spare)}"
        free = max(state.devices.count(self.batch.unit) for state in spare.states)
        if free < need.size:
            return f"{total}, but at most {free} in one node, and it needs {need.size}"
        if type(need.term) in (Array, Clique):
            shape = "in one path" if type(need.term) is Array else "all linked to each other"
            return (
                f"{total}, but at most {self._largest_shape(spare, piece)} {shape}, and it needs {need.size}"
            )
        return f"{total} and up to {free} in one node, but none where {need.term} can be placed"

    def _largest_slice(self, spare: _Spare) -> str:
        fitting = [
            (profile.size, profile.name[0], -len(profile.name), profile.name)
            for hardware, room in {
                (state.node_type.hardware, room) for state in spare.states for room in state.devices
            }
            for profile in (hardware.mig.profiles if hardware.mig else ())
            if hardware.positions(room, device_need_of(Slice(profile.name), hardware.unit, ()))
        ]
        return f"the largest slice that fits is {max(fitting)[-1]}" if fitting else "no slice fits"

    def _largest_shape(self, spare: _Spare, piece: Piece) -> int:
        shape = Array if type(piece.need.term) is Array else Clique
        size = 1
        for node_type, devices, _ in spare.states:
            hardware = node_type.hardware
            # A size that the search gives up on may fit, and so counts.
            while size + 1 < piece.need.size and most_copies(
                hardware, devices, device_need_of(shape(size + 1), hardware.unit, [hardware.topology])
            ):
                size += 1
        return size


def _apart(demand: Demand) -> str:
    role = demand.first_piece.role
    own = (rule.words for rule in role.holds if rule.kind == "away" and rule in role.matches)
    return f", under {next(own)}" if role.alone else ""


def amount_text(amount: Quantity) -> str:
    """An amount as a refusal states it: exact, unless that is a long ratio."""
    if amount.denominator > 10**24:  # a sum of many odd shares, which may have too many digits to print
        return f"{float(amount):.6g}"
    text = quantity_text(amount)
    return text if len(text) < 8 or "/" not in text else f"{float(amount):.6g}"


def needed_text(resource: str, amount: Quantity) -> str:
    """An amount that is asked for. It is rounded up if at all, so that a shortage still shows."""
    return _resource_text(resource, amount, math.ceil)


def spare_text(resource: str, amount: Quantity) -> str:
    """An amount that is free. It is rounded down if at all."""
    return _resource_text(resource, amount, math.floor)


def _resource_text(resource: str, amount: Quantity, rounded: Callable[[Fraction], int]) -> str:
    if amount < 2**20 or not _IN_BYTES.fullmatch(resource):
        return amount_text(amount)
    unit, size = ("Gi", 2**30) if amount >= 2**30 else ("Mi", 2**20)
    if amount % size and not amount % 10**9:
        unit, size = "G", 10**9
    return quantity_text(Fraction(rounded(Fraction(amount * 100, size)), 100)) + unit


def _devices(amount: Quantity) -> str:
    return f"{amount_text(amount)} device{'' if amount == 1 else 's'}"

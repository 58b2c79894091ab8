"""Why a request was refused, in words that an operator can act on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch, Demand, NodeState, Piece
from cosa_lattice.allocation.node.device_state import device_need_of, lowest
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.allocation.node.terms import Array, Clique, Slice
from cosa_lattice.allocation.results import Cause


@dataclass(frozen=True)
class _Stock:
    """What is free on the nodes that some pieces accept."""

    states: list[NodeState]
    room: Fraction
    total: dict[str, Quantity]
    largest: dict[str, Quantity]


class SpareCapacity:
    """The cluster at one time. `word` says what its spare capacity is: free, left, or in all."""

    def __init__(
        self, batch: Batch, free: FreeCapacity, resources: Sequence[Mapping[str, Quantity]], word: str
    ) -> None:
        self.batch, self.free, self.resources, self.word = batch, free, resources, word
        self._stocks: dict[object, _Stock] = {}

    def _stock(self, *pieces: Piece) -> _Stock:
        if (key := frozenset((piece.models, piece.within) for piece in pieces)) not in self._stocks:
            free = self.free
            states = np.any([free.accepted(piece) for piece in pieces], axis=0).nonzero()[0]
            nodes = [self.resources[node] for state in states for node in free.nodes[state]]
            amounts = {name: [node.get(name, 0) for node in nodes] for name in self.batch.resource_units}
            self._stocks[key] = _Stock(
                [free.states[state] for state in states],
                sum((free.rooms[state] * len(free.nodes[state]) for state in states), Fraction(0)),
                {name: sum(values) for name, values in amounts.items()},
                {name: max(values, default=0) for name, values in amounts.items()},
            )
        return self._stocks[key]

    def _spare(self, *pieces: Piece) -> str:
        """`word`, and which nodes were counted if not all were."""
        if len(self._stock(*pieces).states) == len(self.free.states):
            return self.word
        models = " of its models" if all(piece.models for piece in pieces) else ""
        label = f" with the label {pieces[0].within}" if pieces[0].within else ""
        return f"{self.word} on nodes{models}{label}"

    def shortage(self, demand: Demand) -> str | None:
        """What there is too little of, however it is spread."""
        counts, request = demand.counts, demand.example
        for piece in counts:
            if not self._stock(piece).states:
                return f"no node of its models has the label {piece.within}"
            if piece.need.profile and not self.batch.size(piece):
                return f"no device that it accepts offers the MIG profile {piece.need.profile}"
        for pieces in (tuple(counts), *((piece,) for piece in counts)):
            required = sum((self.batch.size(piece) * counts[piece] for piece in pieces), Fraction(0))
            if required > (room := self._stock(*pieces).room):
                return f"it needs {_devices(required)}, with {_text(room)} {self._spare(*pieces)}"
        for name, amount in request.resources.items():
            if amount * request.gang > (total := self._stock(demand.first_piece).total[name]):
                spare = self._spare(demand.first_piece)
                return f"it needs {_text(amount * request.gang)} {name}, with {_text(total)} {spare}"
        return None

    def scatter(self, demand: Demand) -> str:
        """The largest piece, where the total would do."""
        free, request = self.free, demand.example
        for piece in demand.counts:
            if not free.by_devices(piece).any():
                return self._largest_piece(piece)
        first = demand.first_piece
        stock = self._stock(first)
        for name, amount in request.resources.items():
            if amount > stock.largest[name]:
                return (
                    f"{_text(stock.total[name])} {name} {self._spare(first)}, but at most "
                    f"{_text(stock.largest[name])} in one node, and it needs {_text(amount)}"
                )
        if not free.copies(first).any():
            return self._apart(demand, first)
        for piece, count in demand.counts.items():
            copies = free.copies(piece) * free.counts
            most = int(max(copies[states].sum() for states in free.domains(demand.within).values()))
            if most < count:
                where = f" within one {demand.within}" if demand.within else ""
                return f"at most {most} of its {count} parts fit{where}"
        return "its terms fit one at a time, but not together" + (
            f" within one {demand.within}" if demand.within else ""
        )

    def _apart(self, demand: Demand, piece: Piece) -> str:
        """Each thing that `piece` needs is free somewhere, but no node has them all."""
        states = self.free.by_devices(piece).nonzero()[0]
        for column, name in enumerate(self.batch.resource_units):
            best = states[self.free.resources[states, column].argmax()]
            if self.free.states[best].resources[column] < piece.resources[column]:
                alike = states[self.free.resources[states, column] == self.free.resources[best, column]]
                most = max(
                    self.resources[node].get(name, 0) for state in alike for node in self.free.nodes[state]
                )
                required = _text(demand.example.resources[name])
                return f"it needs {required} {name}, and nodes with room for its devices have " + (
                    f"at most {_text(most)}"
                )
        return (
            f"no one node has room for all of {', '.join(demand.example.resources)} and its devices together"
        )

    def _largest_piece(self, piece: Piece) -> str:
        stock, need = self._stock(piece), piece.need
        total = f"{_devices(stock.room)} {self._spare(piece)}"
        if need.units:
            room = max(max((0, *state.devices)) for state in stock.states)
            return f"{total}, but at most {_text(Fraction(room, self.batch.unit))} of one device"
        if need.profile:
            return f"{total}, but {self._largest_slice(stock)}"
        free = max(state.devices.count(self.batch.unit) for state in stock.states)
        if free < need.size:
            return f"{total}, but at most {free} in one node, and it needs {need.size}"
        if type(need.term) in (Array, Clique):
            shape = "in one path" if type(need.term) is Array else "all linked to each other"
            return (
                f"{total}, but at most {self._largest_shape(stock, piece)} {shape}, and it needs {need.size}"
            )
        return f"{total} and up to {free} in one node, but none where {need.term} can be placed"

    def _largest_slice(self, stock: _Stock) -> str:
        fitting = [
            (profile.size, profile.name)
            for hardware, room in {
                (state.node_type.hardware, room) for state in stock.states for room in state.devices
            }
            for profile in (hardware.mig.profiles if hardware.mig else ())
            if hardware.cuts(room, device_need_of(Slice(profile.name), hardware.unit, ()))
        ]
        return f"the largest slice that fits is {max(fitting)[1]}" if fitting else "no slice fits"

    def _largest_shape(self, stock: _Stock, piece: Piece) -> int:
        shape = Array if type(piece.need.term) is Array else Clique
        size = 1
        for node_type, devices, _ in stock.states:
            while lowest(
                node_type.hardware,
                devices,
                device_need_of(shape(size + 1), node_type.hardware.unit, [node_type.hardware.topology]),
            ):
                size += 1
        return size


def never_fits(demand: Demand, empty: SpareCapacity) -> str:
    return f"it can never fit, even on the empty cluster: {empty.shortage(demand) or empty.scatter(demand)}"


def explain(demand: Demand, before: SpareCapacity, after: SpareCapacity) -> tuple[Cause, str]:
    """For a request that some state of the cluster could serve."""
    alone = before.free.serves(demand)
    if alone:
        if after.free.serves(demand):
            return (
                "displaced",
                "it would still fit: the search was stopped, or a constraint of yours refused it",
            )
        return (
            "displaced",
            f"other requests took its place: {after.shortage(demand) or after.scatter(demand)}",
        )
    if shortage := before.shortage(demand):
        return "too_little_free", f"too little is free: {shortage}"
    if alone is None:
        return "scattered", "enough is free but scattered: the search for a place reached its limit"
    return "scattered", f"enough is free but scattered: {before.scatter(demand)}"


def _text(amount: Quantity) -> str:
    text = quantity_text(amount)
    return text if len(text) < 8 or "/" not in text else f"{float(amount):.6g}"


def _devices(amount: Quantity) -> str:
    return f"{_text(amount)} device{'' if amount == 1 else 's'}"

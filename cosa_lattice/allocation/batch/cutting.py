"""Cuts requests and running work into pieces, in whole numbers of the batch's own units."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce

from cosa_lattice.allocation.batch.cluster import Work, need_held
from cosa_lattice.allocation.batch.eligibility import Eligibility
from cosa_lattice.allocation.batch.pieces import Amounts, Demand, Piece, PiecePlacement
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.batch.roles import NO_ROLE, Role
from cosa_lattice.allocation.node.device_state import (
    NOTHING,
    DeviceChoice,
    DeviceNeed,
    Hardware,
    device_need_of,
    hardware_of,
    held_need,
)
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton, Term
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.time_limit import in_time

_Held = tuple[DeviceNeed, Amounts, PiecePlacement]
_ANYWHERE = Request("any", tolerates=("*",))


class Cutter:
    """The units and the pieces of one batch, in which `examples` ask for all that is asked."""

    def __init__(
        self, usages: Sequence[NodeUsage], examples: Sequence[Request], residents: Sequence[Work]
    ) -> None:
        self._nodes = nodes = [usage.node for usage in usages]
        held = [each for work in residents for each in work.placements]
        terms = {term for request in examples for need in (request.need, *request.any_of) for term in need}
        shares = [term.fraction for term in terms if isinstance(term, Share)]
        shares += [load for usage in usages for load in usage.shared.values()]
        shares += [each.share for each in held if each.share]
        self.unit = reduce(math.lcm, in_time({share.denominator for share in shares}), 1)
        amounts = [*(request.resources for request in examples), *(each.resources for each in held)]
        self.resource_units = {
            name: common_divisor([each.get(name, 0) for each in amounts]) or 1
            for name in in_time(sorted({name for each in amounts for name in each}))
        }
        self.hardware = _hardware_of_each(nodes, self.unit)
        self._topologies = [each.topology for each in dict.fromkeys(self.hardware)]
        self.eligibility = Eligibility(nodes)
        # The order adds requests that have no rule of their own.
        self._anywhere = self.eligibility.nodes_for(_ANYWHERE, None)
        self._pieces: dict[object, Piece] = {}
        self._demands: dict[object, Demand] = {}
        self._is_shared = False
        self._numbers = {node.name: number for number, node in enumerate(nodes)} if residents else {}
        self._shaped = {
            hardware
            for hardware in (set(self.hardware) if residents else ())
            if any(isinstance(term, Term) and not term.takes_any(hardware.topology) for term in terms)
        }
        self._held = {
            work.name: list(map(self._held_piece, work.piece_placements)) for work in in_time(residents)
        }

    @classmethod
    def shared(cls, usages: Sequence[NodeUsage], examples: Sequence[Request]) -> Cutter:
        """A cutter for many batches, which ask for nothing but what `examples` do, and have no rules."""
        cutter = cls(usages, examples, ())
        for request in examples:
            cutter.demand(request, NO_ROLE)
        cutter._is_shared = True
        return cutter

    @property
    def pieces(self) -> list[Piece]:
        """The pieces that have been cut so far."""
        return list(self._pieces.values())

    def amounts(self, resources: Mapping[str, Quantity]) -> Amounts:
        """Resources in whole units, rounded down."""
        units = self.resource_units
        return tuple([resources.get(name, 0) // unit for name, unit in units.items()]) if units else ()

    def demand(self, request: Request, role: Role, mark: Hashable = None) -> Demand:
        """The one demand of all requests that ask for the same, in this role and with the same `mark`."""
        gang_label = request.member_of and request.member_of.within
        key = demand_key(request), role, gang_label, mark or None
        if (demand := self._demands.get(key)) is None:
            assert not self._is_shared, "its units may not suit a request that it was not made for"
            demand = self._demands[key] = self.cut(request, role)
        return demand

    def cut(self, request: Request, role: Role = NO_ROLE) -> Demand:
        """A request with one need, cut into pieces."""
        return Demand(request, tuple(self._term_pieces(request, role)))

    def _term_pieces(self, request: Request, role: Role) -> Iterator[tuple[int, Piece, int]]:
        resources, none = self.amounts(request.resources), self.amounts({})
        if not request.need:
            yield 0, self._piece(request, role, None, resources), 1
        for index, term in enumerate(request.need):
            one = replace(term, size=1) if isinstance(term, Singleton) else term
            yield index, self._piece(request, role, one, none if index else resources), 1
            if isinstance(term, Singleton) and term.size > 1:
                yield index, self._piece(request, role, one, none), term.size - 1

    def _piece(self, request: Request, role: Role, term: BaseTerm | None, resources: Amounts) -> Piece:
        need = device_need_of(term, self.unit, self._topologies) if term else NOTHING
        key = need, resources, self.eligibility.nodes_for(request, term), request.within, role
        if key not in self._pieces:
            self._pieces[key] = Piece(len(self._pieces), *key)
        return self._pieces[key]

    def held_key(self, work: Work) -> Hashable:
        """What is equal in residents that are counted together: one piece each, and of the same size."""
        (need, amounts, _), *others = self._held[work.name]
        return work.name if others else (need, amounts, work.placements[0].capacity(self._node_of(work)))

    def held(self, work: Work, role: Role) -> Demand:
        """A demand for what running work holds. Its pieces are its own, and only its nodes accept them."""
        term_pieces = []
        for number, (need, amounts, _) in enumerate(self._held[work.name]):
            piece = Piece(len(self._pieces), need, amounts, self._anywhere, None, role)
            term_pieces.append((number, self._pieces.setdefault((work.name, need, amounts), piece), 1))
        example = Request(work.name, need_held(work.piece_placements), work.placements[0].resources)
        return Demand(example, tuple(term_pieces))

    def home(self, work: Work) -> list[PiecePlacement]:
        """Where each piece of running work is."""
        return [place for _, _, place in self._held[work.name]]

    def _node_of(self, work: Work) -> Node:
        return self._nodes[self._numbers[work.placements[0].node]]

    def _held_piece(self, placement: Placement) -> _Held:
        """Where no term cares which devices are free, whole ones are only counted: equal nodes stay equal."""
        number = self._numbers[placement.node]
        busy = self._nodes[number].busy
        choice = DeviceChoice(tuple(each for each in placement.devices if each not in busy), placement.offset)
        need = NOTHING
        for term in need_held([replace(placement, devices=choice.devices) if busy else placement]):
            need = device_need_of(term, self.unit, ())
            if need.is_part or self.hardware[number] in self._shaped:
                need = held_need(need, choice)
        return need, self.amounts(placement.resources), PiecePlacement(number, choice)


def _hardware_of_each(nodes: Sequence[Node], unit: int) -> list[Hardware]:
    """Most nodes share their topology and geometry with others, and those are slow to hash."""
    keys = [(id(node.topology), id(node.mig)) for node in nodes]
    examples = dict(zip(keys, nodes, strict=True))
    found = {key: hardware_of(node.graph, node.mig, unit) for key, node in in_time(examples.items())}
    return [found[key] for key in keys]


def common_divisor(amounts: list[Quantity]) -> Quantity:
    """The largest amount of which each is a whole multiple."""
    numerator = math.gcd(*(amount.numerator for amount in amounts))
    denominator = math.lcm(*(amount.denominator for amount in amounts))
    return numerator if denominator == 1 else Fraction(numerator, denominator)

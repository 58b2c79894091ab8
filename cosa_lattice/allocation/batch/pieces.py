"""What the methods count, in integers: node states, pieces, classes of requests and assignments."""

from __future__ import annotations

import itertools
import math
import operator
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.allocation.batch.eligibility import NodeSet
from cosa_lattice.allocation.batch.options import Action, Resident
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.roles import NO_ROLE, Role
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, part_of

Amounts = tuple[int, ...]
"""A whole number of units of each resource."""


@dataclass(frozen=True, eq=False)
class NodeType:
    """What no plan changes about a node, as far as this batch can tell nodes apart."""

    hardware: Hardware
    node_sets: frozenset[NodeSet]
    """The sets of eligible nodes that it is in."""
    labels: Mapping[str, str]
    """Its value of each label that some request is held within."""
    barred: frozenset[Role] = frozenset()
    """The roles that cannot start on it, as the cluster stands."""
    domains: tuple[int, ...] = ()
    """Its domain under each rule between pieces, but for those whose domains are single nodes."""
    residents: Mapping[Piece, int] = field(default_factory=dict)
    """How many of each piece are running on it, and may stay."""


class NodeState(NamedTuple):
    """A node, by its type and what is free of its devices and resources."""

    node_type: NodeType
    devices: DeviceState
    resources: Amounts


@dataclass(frozen=True, eq=False)
class Piece:
    """The part of a request that lands on one node."""

    index: int
    need: DeviceNeed
    resources: Amounts
    eligible: NodeSet
    within: str | None
    role: Role = NO_ROLE

    def accepts(self, node_type: NodeType) -> bool:
        """Whether it may go on nodes of this type."""
        if self.role.stays:
            return self in node_type.residents
        return self.eligible in node_type.node_sets and self.role not in node_type.barred

    def most_on(self, node_type: NodeType) -> float:
        """The most copies that one node of this type may take, however much it has free."""
        if self.role.stays:
            return node_type.residents.get(self, 0)
        return self.accepts(node_type) and (1 if self.role.alone else math.inf)

    @property
    def reach(self) -> Hashable:
        """What is equal in pieces that `most_on` treats alike."""
        return self if self.role.stays else (self.eligible, self.role)

    def domain(self, node_type: NodeType) -> str | None:
        """The node's value of the label that the piece is held within; None if it is held within none."""
        return node_type.labels[self.within] if self.within else None


class Demand:
    """What a request asks for, whatever its name and priority.

    Attributes:
        example: The first such request.
        term_pieces: For one gang part: a term's number, a piece, and how many of it.
        within: The label that it is held within.
        first_piece: The piece that carries a gang part's resources.
        counts: How many of each piece it has, over all its parts.
        piece_count: How many pieces it has in all.
        is_one_free_piece: Whether it is one piece, which is held within no label and waits for no other.
    """

    def __init__(self, example: Request, term_pieces: tuple[tuple[int, Piece, int], ...]) -> None:
        self.example, self.term_pieces, self.within = example, term_pieces, example.within
        self.first_piece = term_pieces[0][1]
        self.counts: Counter[Piece] = Counter()
        for _, piece, count in term_pieces:
            self.counts[piece] = self.counts.get(piece, 0) + count * example.gang
        self.piece_count = sum(self.counts.values())
        self.is_one_free_piece = self.piece_count == 1 and not (
            self.within or self.first_piece.role.waits_for_others
        )

    def numbered_pieces(self) -> Iterator[tuple[int, int]]:
        """For each piece in turn, the numbers of its gang part and its term."""
        for part in range(self.example.gang):
            for term, _, count in self.term_pieces:
                yield from itertools.repeat((part, term), count)

    @property
    def pieces(self) -> list[Piece]:
        """Each piece in turn. There may be a million, so the list is not kept."""
        if self.piece_count == 1:
            return [self.first_piece]
        part: list[Piece] = []
        for _, piece, count in self.term_pieces:
            part += [piece] * count
        return part * self.example.gang

    @cached_property
    def resources(self) -> Amounts:
        """The resources of all its parts."""
        return tuple(amount * self.example.gang for amount in self.first_piece.resources)

    @cached_property
    def first_part(self) -> tuple[Quantity | None, str | None]:
        """The share and the MIG profile of its first term."""
        return part_of(self.term(0))

    def term(self, number: int) -> BaseTerm | None:
        """The term of this number; None if it asks for no device."""
        return self.example.need[number] if self.example.need else None


@dataclass(frozen=True, eq=False)
class RequestClass:
    """Options that no method can tell apart. `members` are their places in the batch's options."""

    index: int
    demand: Demand
    priority: int
    action: Action
    rank: int
    in_quota: bool
    resident: Resident | None
    """The first of the running work that they keep; None if they serve requests."""
    gang: str | None
    """The name of the `Gang` that they are members of."""
    members: list[int] = field(default_factory=list)
    siblings: list[RequestClass] = field(default_factory=list, repr=False)
    """The classes of all the options of the same requests, this one among them, with members in one order."""
    side_weights: dict[int, int] = field(default_factory=dict)
    """What taking one of them takes of each side constraint, by its number."""

    @property
    def stays_on_drained_node(self) -> bool:
        """Whether its options leave running work on a drained node."""
        return self.action == "stay" and self.resident is not None and self.resident.drained


class PiecePlacement(NamedTuple):
    """Where one piece goes: the number of its node, and its devices there."""

    node: int
    choice: DeviceChoice


Assignment = list[Sequence[PiecePlacement] | None]
"""For each option, where each of its pieces goes, or None if it is not taken."""


def covers(have: Amounts, wanted: Amounts) -> bool:
    """Whether there is enough of everything."""
    return all(map(operator.ge, have, wanted))


def minus(have: Amounts, taken: Amounts) -> Amounts:
    """What is left of each amount."""
    return tuple(map(operator.sub, have, taken))


def times_covered(left: Sequence[int], weights: Mapping[int, int], most: int) -> int:
    """How many times what is left of the side constraints covers some weights, up to `most`."""
    return min([most, *(left[row] // weight for row, weight in weights.items())])


def charge(left: list[int], weights: Mapping[int, int], times: int = 1) -> None:
    """Takes some weights off what is left of the side constraints."""
    for row, weight in weights.items():
        left[row] -= weight * times

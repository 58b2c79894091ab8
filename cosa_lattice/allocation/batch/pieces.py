"""What the methods count, in integers: node states, pieces, classes of requests and assignments."""

from __future__ import annotations

import itertools
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.allocation.batch.eligibility import NodeSet
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.terms import BaseTerm

Amounts = tuple[int, ...]
"""A whole number of units of each resource, or of each side constraint."""


@dataclass(frozen=True, eq=False)
class NodeType:
    """What never changes about a node, as far as this batch can tell nodes apart."""

    hardware: Hardware
    node_sets: frozenset[NodeSet]
    """The sets of eligible nodes that it is in."""
    labels: Mapping[str, str]
    """Its value of each label that some request is held within."""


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

    def accepts(self, node_type: NodeType) -> bool:
        """Whether it may go on nodes of this type."""
        return self.eligible in node_type.node_sets

    def domain(self, node_type: NodeType) -> str | None:
        """The node's value of the label that the piece is held within; None if it is held within none."""
        return node_type.labels[self.within] if self.within else None


@dataclass(frozen=True, eq=False)
class Demand:
    """What a request asks for, whatever its name and priority. `example` is the first such request."""

    example: Request
    term_pieces: tuple[tuple[int, Piece, int], ...]
    """For one gang part: a term's number, a piece, and how many of it."""

    @property
    def within(self) -> str | None:
        """The label that it is held within."""
        return self.example.within

    @property
    def first_piece(self) -> Piece:
        """The piece that carries a gang part's resources."""
        return self.term_pieces[0][1]

    @cached_property
    def counts(self) -> Counter[Piece]:
        """How many of each piece it has, over all its parts."""
        counts: Counter[Piece] = Counter()
        for _, piece, count in self.term_pieces:
            counts[piece] += count * self.example.gang
        return counts

    @cached_property
    def piece_count(self) -> int:
        """How many pieces it has in all."""
        return self.counts.total()

    def numbered_pieces(self) -> Iterator[tuple[int, int]]:
        """For each piece in turn, the numbers of its gang part and its term."""
        for part in range(self.example.gang):
            for term, _, count in self.term_pieces:
                yield from itertools.repeat((part, term), count)

    @property
    def pieces(self) -> list[Piece]:
        """Each piece in turn. There may be a million, so the list is not kept."""
        part: list[Piece] = []
        for _, piece, count in self.term_pieces:
            part += [piece] * count
        return part * self.example.gang

    @cached_property
    def resources(self) -> Amounts:
        """The resources of all its parts."""
        return tuple(amount * self.example.gang for amount in self.first_piece.resources)

    def term(self, number: int) -> BaseTerm | None:
        """The term of this number; None if it asks for no device."""
        return self.example.need[number] if self.example.need else None


@dataclass(frozen=True, eq=False)
class RequestClass:
    """Requests that no method can tell apart. `members` are their places in the input."""

    index: int
    demand: Demand
    priority: int
    side_weights: Amounts
    """What serving one of them takes of each side constraint."""
    members: list[int]


class PiecePlacement(NamedTuple):
    """Where one piece goes: the number of its node, and its devices there."""

    node: int
    choice: DeviceChoice


Assignment = list[Sequence[PiecePlacement] | None]
"""For each request, where each of its pieces goes, or None if it is refused."""


def covers(have: Amounts, wanted: Amounts) -> bool:
    """Whether there is enough of everything."""
    return all(map(operator.ge, have, wanted))


def minus(have: Amounts, taken: Amounts) -> Amounts:
    """What is left of each amount."""
    return tuple(map(operator.sub, have, taken))


def times_covered(have: Amounts, wanted: Amounts, most: int) -> int:
    """How many times there is enough of everything, up to `most`."""
    return min([most, *(left // each for left, each in zip(have, wanted, strict=True) if each)])

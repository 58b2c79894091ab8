"""A cluster and its requests, counted: equal nodes, requests and pieces are stated once, in integers."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.validate import validate_batch
from cosa_lattice.allocation.node.device_state import (
    NOTHING,
    DeviceChoice,
    DeviceNeed,
    DeviceState,
    Hardware,
    device_need_of,
    hardware_of,
)
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.errors import InputError

MOST_DISTINCT_REQUESTS = 20_000
MOST_PIECES_IN_A_REQUEST = 1_000_000

Amounts = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class NodeType:
    """What never changes about a node, as far as this batch can tell nodes apart."""

    hardware: Hardware
    model: str | None
    labels: Mapping[str, str]


class NodeState(NamedTuple):
    """A node, by what it has free."""

    node_type: NodeType
    devices: DeviceState
    resources: Amounts


@dataclass(frozen=True, eq=False)
class Piece:
    """The part of a request that lands on one node."""

    index: int
    need: DeviceNeed
    resources: Amounts
    models: frozenset[str]
    within: str | None

    def accepts(self, node_type: NodeType) -> bool:
        return (not self.models or node_type.model in self.models) and (
            not self.within or self.within in node_type.labels
        )

    def domain(self, node_type: NodeType) -> str | None:
        return node_type.labels[self.within] if self.within else None


@dataclass(frozen=True, eq=False)
class Demand:
    """What a request asks for, whatever its name and priority. `example` is the first such request."""

    example: Request
    term_pieces: tuple[tuple[int, Piece, int], ...]
    """For one gang part: the term's number, a piece, and how many of it."""

    @property
    def within(self) -> str | None:
        return self.example.within

    @property
    def first_piece(self) -> Piece:
        """The piece that carries a gang part's resources."""
        return self.term_pieces[0][1]

    @cached_property
    def counts(self) -> Counter[Piece]:
        counts: Counter[Piece] = Counter()
        for _, piece, count in self.term_pieces:
            counts[piece] += count * self.example.gang
        return counts

    @cached_property
    def numbered_pieces(self) -> list[tuple[int, int, Piece]]:
        """Each piece in turn, after its gang part and term number."""
        parts = range(self.example.gang)
        return [
            (part, term, piece)
            for part in parts
            for term, piece, count in self.term_pieces
            for _ in range(count)
        ]

    @cached_property
    def pieces(self) -> list[Piece]:
        return [piece for _, _, piece in self.numbered_pieces]

    @cached_property
    def resources(self) -> Amounts:
        return tuple(amount * self.example.gang for amount in self.first_piece.resources)


@dataclass(frozen=True, eq=False)
class RequestClass:
    """Requests that no method can tell apart. `members` are their places in the input."""

    index: int
    demand: Demand
    priority: int
    members: list[int]


class PiecePlacement(NamedTuple):
    node: int
    choice: DeviceChoice


Assignment = list[Sequence[PiecePlacement] | None]
"""For each request, a grant for each of its pieces, or None if it is refused."""


def covers(have: Amounts, need: Amounts) -> bool:
    return all(map(operator.ge, have, need))


def minus(have: Amounts, need: Amounts) -> Amounts:
    return tuple(map(operator.sub, have, need))


class Batch:
    def __init__(self, cluster: Cluster, requests: Sequence[Request]) -> None:
        validate_batch(cluster, requests)
        self.cluster, self.requests = cluster, tuple(requests)
        keys: dict[object, int] = {}
        numbers = [keys.setdefault(_demand_key(request), index) for index, request in enumerate(requests)]
        examples = [requests[index] for index in keys.values()]
        if len(examples) > MOST_DISTINCT_REQUESTS:
            raise InputError(
                f"the batch asks for {len(examples):,} different things, and the limit is "
                f"{MOST_DISTINCT_REQUESTS:,}; round the amounts, or allocate it in parts"
            )
        self.usages = list(cluster.usage().values())
        self._read_nodes(self.usages, examples)
        self._pieces: dict[object, Piece] = {}
        demands = {index: self.demand_of(requests[index]) for index in keys.values()}
        self.demands = list(demands.values())
        self.pieces = list(self._pieces.values())
        classes: dict[tuple[int, int], RequestClass] = {}
        self.class_of: list[RequestClass] = []
        for index, (number, request) in enumerate(zip(numbers, requests, strict=True)):
            if (key := (number, request.priority)) not in classes:
                classes[key] = RequestClass(len(classes), demands[number], request.priority, [])
            classes[key].members.append(index)
            self.class_of.append(classes[key])
        self.classes = list(classes.values())

    def _read_nodes(self, usages: list[NodeUsage], examples: list[Request]) -> None:
        terms = [term for request in examples for term in request.need]
        shares = [term.fraction for term in terms if isinstance(term, Share)]
        shares += [load for usage in usages for load in usage.shared.values()]
        self.unit = math.lcm(*{share.denominator for share in shares})
        names = sorted({name for request in examples for name in request.resources})
        self.resource_units = {
            name: _common_divisor([r.resources.get(name, 0) for r in examples]) for name in names
        }
        """For each resource that is asked for, the amount that counts as 1."""
        labels = sorted({request.within for request in examples if request.within})
        by_model = any(term.models for term in terms)
        node_types: dict[object, NodeType] = {}
        self.states: list[NodeState] = []
        self.empty_states: list[NodeState] = []
        for usage in usages:
            node = usage.node
            hardware = hardware_of(node.graph, node.mig, self.unit)
            model = node.model.casefold() if by_model and node.model else None
            seen = {label: node.labels[label] for label in labels if label in node.labels}
            node_type = node_types.setdefault(
                (hardware, model, *seen.items()), NodeType(hardware, model, seen)
            )
            self.states.append(NodeState(node_type, hardware.state_of(usage), self._amounts(usage.resources)))
            self.empty_states.append(NodeState(node_type, hardware.empty, self._amounts(node.resources)))
        self.node_types = list(node_types.values())
        self.hardware = list(dict.fromkeys(node_type.hardware for node_type in self.node_types))

    def _amounts(self, resources: Mapping[str, Quantity]) -> Amounts:
        return tuple(resources.get(name, 0) // unit for name, unit in self.resource_units.items())

    def demand_of(self, request: Request) -> Demand:
        term_pieces = tuple(self._term_pieces(request))
        if sum(count for _, _, count in term_pieces) * request.gang > MOST_PIECES_IN_A_REQUEST:
            limit = f"{MOST_PIECES_IN_A_REQUEST:,}"
            raise InputError(f"request {request.name} has more than {limit} pieces to place", request.origin)
        return Demand(request, term_pieces)

    def _term_pieces(self, request: Request) -> Iterator[tuple[int, Piece, int]]:
        resources, none = self._amounts(request.resources), self._amounts({})
        if not request.need:
            yield 0, self._piece(None, resources, request.within), 1
        for index, term in enumerate(request.need):
            one = replace(term, size=1) if isinstance(term, Singleton) else term
            yield index, self._piece(one, none if index else resources, request.within), 1
            if isinstance(term, Singleton) and term.size > 1:
                yield index, self._piece(one, none, request.within), term.size - 1

    def _piece(self, term: BaseTerm | None, resources: Amounts, within: str | None) -> Piece:
        need = (
            device_need_of(term, self.unit, (hardware.topology for hardware in self.hardware))
            if term
            else NOTHING
        )
        key = (need, resources, frozenset(map(str.casefold, term.models if term else ())), within)
        return self._pieces.setdefault(key, Piece(len(self._pieces), *key))

    @cached_property
    def symmetric(self) -> set[Hardware]:
        """The hardware on which no request can tell one free device from another."""
        needs = {piece.need for piece in self.pieces}
        return {h for h in self.hardware if h.topology.is_full and not any(map(h.is_shaped, needs))}

    def size(self, piece: Piece) -> Fraction:
        """A piece's worth in devices. Where geometries disagree on a slice, the smallest counts."""
        if not piece.need.profile:
            return self.hardware[0].capacity(piece.need)
        sizes = (
            node_type.hardware.capacity(piece.need)
            for node_type in self.node_types
            if piece.accepts(node_type)
        )
        return min(filter(None, sizes), default=Fraction(0))

    def devices(self, demand: Demand) -> Fraction:
        return sum((self.size(piece) * count for piece, count in demand.counts.items()), Fraction(0))


def _demand_key(request: Request) -> object:
    return request.need, frozenset(request.resources.items()), request.gang, request.within


def _common_divisor(amounts: list[Quantity]) -> Quantity:
    numerator = math.gcd(*(amount.numerator for amount in amounts))
    denominator = math.lcm(*(amount.denominator for amount in amounts))
    return numerator if denominator == 1 else Fraction(numerator, denominator)

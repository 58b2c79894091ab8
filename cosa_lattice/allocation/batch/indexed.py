"""A cluster and its requests, counted: equal nodes, requests and pieces are stated once, in integers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, reduce

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.eligibility import Eligibility
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.pieces import (
    Amounts,
    Assignment,
    Demand,
    NodeState,
    NodeType,
    Piece,
    RequestClass,
)
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.batch.validate import unknown_names, validate_batch
from cosa_lattice.allocation.node.device_state import NOTHING, Hardware, device_need_of, hardware_of
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.errors import InputError

MOST_DISTINCT_REQUESTS = 20_000
MOST_PIECES_IN_A_REQUEST = 1_000_000


class Batch:
    """A cluster and its requests, in the form that every method works on.

    `states` has each node's state now, and `empty_states` its state with nothing busy or running. A device is
    `unit` share units, and `resource_units` has the amount of each resource that counts as 1.
    `unknown_names` has for each demand the words for a name in it that no node has, or None.
    """

    def __init__(
        self, cluster: Cluster, requests: Sequence[Request], side_constraints: Sequence[SideConstraint] = ()
    ) -> None:
        validate_batch(cluster, requests)
        self.cluster, self.requests, self.side_constraints = cluster, tuple(requests), tuple(side_constraints)
        firsts: dict[object, int] = {}
        numbers = [firsts.setdefault(demand_key(request), index) for index, request in enumerate(requests)]
        examples = [requests[index] for index in firsts.values()]
        if len(examples) > MOST_DISTINCT_REQUESTS:
            raise InputError(
                f"the batch asks for {len(examples):,} different things, and the limit is "
                f"{MOST_DISTINCT_REQUESTS:,}; round the amounts, or allocate it in parts"
            )
        self.usages = list(cluster.usage().values())
        # The order adds requests that have no rule of their own.
        self._eligibility = Eligibility(cluster.nodes, [Request("any"), *examples])
        self._count_nodes(examples)
        self._pieces: dict[object, Piece] = {}
        self._slice_sizes: dict[object, Fraction] = {}
        demands = {index: self.demand_of(requests[index]) for index in in_time(firsts.values())}
        self.demands = list(demands.values())
        self.unknown_names = dict(zip(self.demands, unknown_names(cluster, examples), strict=True))
        self.pieces = list(self._pieces.values())
        self._refuse_too_many_pieces()
        self._form_classes([demands[number] for number in numbers])

    def _count_nodes(self, examples: list[Request]) -> None:
        shares = [term.fraction for request in examples for term in request.need if isinstance(term, Share)]
        shares += [load for usage in self.usages for load in usage.shared.values()]
        self.unit = reduce(math.lcm, in_time({share.denominator for share in shares}), 1)
        names = sorted({name for request in examples for name in request.resources})
        self.resource_units = {
            name: _common_divisor([request.resources.get(name, 0) for request in examples])
            for name in in_time(names)
        }
        labels = sorted({request.within for request in examples if request.within})
        types: dict[object, NodeType] = {}
        self.states: list[NodeState] = []
        self.empty_states: list[NodeState] = []
        for usage, node_sets in zip(self.usages, self._eligibility.sets_of_each_node(), strict=True):
            check_time()
            node = usage.node
            hardware = hardware_of(node.graph, node.mig, self.unit)
            seen = {label: node.labels[label] for label in labels if label in node.labels}
            node_type = types.setdefault(
                (hardware, node_sets, *seen.items()), NodeType(hardware, node_sets, seen)
            )
            self.states.append(NodeState(node_type, hardware.state_of(usage), self._amounts(usage.resources)))
            self.empty_states.append(NodeState(node_type, hardware.empty, self._amounts(node.resources)))
        self.node_types = list(types.values())
        self.hardware = list(dict.fromkeys(node_type.hardware for node_type in self.node_types))

    def _refuse_too_many_pieces(self) -> None:
        """Refuses a request with too many pieces to place, unless counting shows that it can never fit."""
        if huge := [demand for demand in self.demands if demand.piece_count > MOST_PIECES_IN_A_REQUEST]:
            for demand in filter(FreeCapacity(self.empty_states).most, huge):
                request, limit = demand.example, f"{MOST_PIECES_IN_A_REQUEST:,}"
                raise InputError(
                    f"request {request.name} has more than {limit} pieces to place", request.origin
                )

    def _form_classes(self, demands: list[Demand]) -> None:
        limits, columns = [], []
        for constraint in self.side_constraints:
            weights = [constraint.weight_of(request) for request in self.requests]
            unit = _common_divisor(weights) or 1
            limits.append(constraint.limit // unit)
            columns.append([weight // unit for weight in weights])
        self.side_limits: Amounts = tuple(limits)
        side_weights = zip(*columns, strict=True) if columns else [()] * len(demands)
        classes: dict[object, RequestClass] = {}
        self.class_of: list[RequestClass] = []
        for index, (request, demand, own) in enumerate(
            zip(self.requests, demands, side_weights, strict=True)
        ):
            if (key := (demand, request.priority, own)) not in classes:
                classes[key] = RequestClass(len(classes), *key, [])
            classes[key].members.append(index)
            self.class_of.append(classes[key])
        self.classes = list(classes.values())

    def _amounts(self, resources: Mapping[str, Quantity]) -> Amounts:
        return tuple(resources.get(name, 0) // unit for name, unit in self.resource_units.items())

    def demand_of(self, request: Request) -> Demand:
        """A request, cut into pieces."""
        return Demand(request, tuple(self._term_pieces(request)))

    def _term_pieces(self, request: Request) -> Iterator[tuple[int, Piece, int]]:
        resources, none = self._amounts(request.resources), self._amounts({})
        if not request.need:
            yield 0, self._piece(request, None, resources), 1
        for index, term in enumerate(request.need):
            one = replace(term, size=1) if isinstance(term, Singleton) else term
            yield index, self._piece(request, one, none if index else resources), 1
            if isinstance(term, Singleton) and term.size > 1:
                yield index, self._piece(request, one, none), term.size - 1

    def _piece(self, request: Request, term: BaseTerm | None, resources: Amounts) -> Piece:
        topologies = (hardware.topology for hardware in self.hardware)
        need = device_need_of(term, self.unit, topologies) if term else NOTHING
        key = need, resources, self._eligibility.nodes_for(request, term), request.within
        return self._pieces.setdefault(key, Piece(len(self._pieces), *key))

    @cached_property
    def symmetric(self) -> set[Hardware]:
        """The hardware on which no request can tell one free device from another."""
        needs = {piece.need for piece in self.pieces}
        return {h for h in in_time(self.hardware) if h.topology.is_full and not any(map(h.is_shaped, needs))}

    def size(self, piece: Piece) -> Fraction:
        """A piece's worth in devices. Where geometries disagree on a slice, the smallest counts."""
        if not piece.need.profile:
            return self.hardware[0].capacity(piece.need)
        if (key := (piece.need, piece.eligible)) not in self._slice_sizes:
            sizes = (each.hardware.capacity(piece.need) for each in self.node_types if piece.accepts(each))
            self._slice_sizes[key] = min(filter(None, sizes), default=Fraction(0))
        return self._slice_sizes[key]

    def devices(self, demand: Demand) -> Fraction:
        """A demand's worth in devices."""
        return sum((self.size(piece) * count for piece, count in demand.counts.items()), Fraction(0))

    def served_by_class(self, assignment: Assignment) -> list[int]:
        """How many requests of each class an assignment serves."""
        return [sum(assignment[request] is not None for request in c.members) for c in self.classes]

    def side_left(self, assignment: Assignment) -> Amounts:
        """What an assignment leaves of each side constraint's limit."""
        served = self.served_by_class(assignment) if self.side_limits else []
        return tuple(
            limit - sum(c.side_weights[row] * served[c.index] for c in self.classes)
            for row, limit in enumerate(self.side_limits)
        )


def _common_divisor(amounts: list[Quantity]) -> Quantity:
    numerator = math.gcd(*(amount.numerator for amount in amounts))
    denominator = math.lcm(*(amount.denominator for amount in amounts))
    return numerator if denominator == 1 else Fraction(numerator, denominator)

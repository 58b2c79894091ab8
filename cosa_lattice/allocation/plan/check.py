"""Checks placements against the cluster and the requests, sharing no search with the methods."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from cosa_lattice.allocation.batch import eligibility
from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.request import Request, first_alike
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.taints import CORDON, is_tolerated
from cosa_lattice.allocation.node.terms import BaseTerm, Singleton, Term, part_of
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.plan.check_limits import forbidden_stops, passed_limits
from cosa_lattice.allocation.plan.check_rules import broken_gangs, broken_rules
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.errors import InputError


class IllegalPlan(RuntimeError):
    """A plan over-commits a node, gives a request other than it asked for, or breaks a rule."""


_Started = tuple[Request, Sequence[Placement]]
"""A request with the one need that is served, and its placements."""


class Checker:
    """The checker of one batch, which may have several plans."""

    def __init__(
        self,
        cluster: Cluster,
        requests: Sequence[Request],
        side_constraints: Sequence[SideConstraint] = (),
        disruption: Disruption = NO_DISRUPTION,
    ) -> None:
        self._cluster, self._requests = cluster, requests
        self._side_constraints, self._disruption = side_constraints, disruption
        self._nodes = {node.name: node for node in cluster.nodes}
        self._firsts = first_alike(requests)
        self._asked: dict[int, _Asked] = {}

    def check(
        self,
        placements: Sequence[Sequence[Placement]],
        moves: Sequence[tuple[Work, Sequence[Placement]]] = (),
        evictions: Sequence[Work] = (),
        ranks: Mapping[str, int] | None = None,
    ) -> list[NodeUsage]:
        """Raises IllegalPlan unless each request has no placement or a legal set. Returns each node's usage.

        `moves` has each piece of running work that moves, with its new placements. `ranks` has by name the
        place in `any_of` of the need that is served, if not the first: two needs can be placed alike.
        """
        stopped = {work.name for work in (*evictions, *(work for work, _ in moves))}
        usages, ranks = self._cluster.usage(without=stopped), ranks or {}
        served: list[_Started] = []
        for request, given, first in zip(self._requests, placements, self._firsts, strict=True):
            if not given:
                continue
            if request.any_of:
                request = _as_served(request, ranks)
                asked = _Asked(request)
            else:
                asked = self._asked.get(first) or self._asked.setdefault(first, _Asked(request))
            self._start(request, asked, given, usages)
            served.append((request, given))
        moved = [(_as_served(work.asks, ranks), given) for work, given in moves]
        for request, given in moved:
            self._start(request, _Asked(request), given, usages)
        queues = {None, *(queue.name for queue in self._cluster.queues)}
        _require(queues >= {each.queue for each, _ in served}, "it serves a request of an unknown queue")
        for constraint in self._side_constraints:
            left = constraint.left_after(itertools.compress(self._requests, placements))
            _require(left >= 0, f"it passes {constraint.name}")
        if stopped or self._ties_work_together:
            for fault in self._faults_between_work(served, moved, [work for work, _ in moves], evictions):
                raise IllegalPlan(fault)
        return list(usages.values())

    def _start(
        self, request: Request, asked: _Asked, given: Sequence[Placement], usages: Mapping[str, NodeUsage]
    ) -> None:
        try:
            for placement in given:
                check_time()
                if (usage := usages.get(placement.node)) is None:
                    raise IllegalPlan("it is on an unknown node")
                usage.take(placement)
                check_node(request, usage.node, self._disruption)
            asked.check(given, self._nodes)
        except (InputError, IllegalPlan) as error:
            raise IllegalPlan(f"request {request.name}: {error}") from None

    @cached_property
    def _ties_work_together(self) -> bool:
        """Whether there is a queue, or a rule between pieces of work."""
        distinct = (self._requests[first] for first in set(self._firsts))
        asked = (*distinct, *(work.request for work in self._cluster.running))
        return bool(self._cluster.queues) or any(each and each.has_rules_on_work for each in asked)

    def _faults_between_work(
        self, served: list[_Started], moved: list[_Started], moving: list[Work], evictions: Sequence[Work]
    ) -> Iterator[str]:
        cluster, stopped = self._cluster, {work.name for work in (*moving, *evictions)}
        new, again = (
            [Work(r.name, tuple(given), request=r) for r, given in in_time(each)] for each in (served, moved)
        )
        staying = [work for work in cluster.running if work.name not in stopped]
        yield from forbidden_stops(cluster, moving, evictions, self._disruption)
        yield from passed_limits(cluster, [*staying, *again], new)
        yield from broken_gangs(cluster.running, evictions, self._requests, new)
        yield from broken_rules(cluster.nodes, staying, [*new, *again])


def _as_served(request: Request, ranks: Mapping[str, int]) -> Request:
    return request.alternatives[ranks.get(request.name, 0) if request.any_of else 0]


def check_node(request: Request, node: Node, disruption: Disruption) -> None:
    """Raises IllegalPlan if the request is blocked, or the node is closed to it."""
    if request.blocked:
        raise IllegalPlan("it is blocked")
    if node.name in disruption.closed:
        raise IllegalPlan(f"{node.name} takes nothing")
    if node.cordoned and not is_tolerated(CORDON, request.tolerates):
        raise IllegalPlan(f"{node.name} is cordoned")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise IllegalPlan(fault)


def check_request(request: Request, given: Sequence[Placement], nodes: dict[str, Node]) -> None:
    """Raises IllegalPlan unless the placements serve a request's one need whole, on nodes that it may use."""
    _Asked(request).check(given, nodes)


class _Asked:
    """What a request with one need asks of its placements."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._terms = [
            _AskedOfTerm(request, term, index) for index, term in enumerate(request.need or (None,))
        ]
        self._is_one_term = request.gang == len(self._terms) == 1

    def check(self, given: Sequence[Placement], nodes: dict[str, Node]) -> None:
        """Raises IllegalPlan unless the placements serve it whole, on nodes that it may use."""
        request = self._request
        if self._is_one_term and len(given) == 1 and given[0].part == given[0].term == 0:
            self._terms[0].check(given, nodes)
        else:
            by_term: dict[tuple[int, int], list[Placement]] = {}
            for placement in given:
                by_term.setdefault((placement.part, placement.term), []).append(placement)
            wanted = set(itertools.product(range(request.gang), range(len(self._terms))))
            _require(by_term.keys() == wanted, "it is not served whole")
            for (_, index), placements in in_time(by_term.items()):
                self._terms[index].check(placements, nodes)
        if request.within:
            values = {nodes[placement.node].labels.get(request.within) for placement in given}
            _require(len(values) == 1 and None not in values, f"it is not within one {request.within}")


class _AskedOfTerm:
    """What one term of a request asks of its placements. With no need, the term is None."""

    def __init__(self, request: Request, term: BaseTerm | None, index: int) -> None:
        self._term, self._rules = term, list(eligibility.rules_of(request, term))
        self._resources = {} if index else request.resources
        self._whole = term if isinstance(term, Term) else None
        self._size = self._whole.size if self._whole else int(term is not None)
        self._part = part_of(term)

    def check(self, placements: Sequence[Placement], nodes: dict[str, Node]) -> None:
        """Raises IllegalPlan unless the placements serve the term, in one gang part."""
        if placements[0].resources != self._resources:
            raise IllegalPlan("it holds the wrong resources")
        devices = len(placements[0].devices)
        for placement in placements[1:]:
            _require(not placement.resources, "it holds resources twice")
            _require(isinstance(self._term, Singleton), "a term is split over nodes")
            devices += len(placement.devices)
        if devices != self._size:
            raise IllegalPlan("it has the wrong number of devices")
        for placement in placements:
            node, whole = nodes[placement.node], self._whole
            if (placement.share, placement.profile) != self._part:
                raise IllegalPlan("it has the wrong part of a device")
            if devices and not placement.devices:
                raise IllegalPlan("a term has no device on its node")
            if whole and not (whole.takes_any(graph := node.graph) or whole.allows(graph, placement.devices)):
                raise IllegalPlan("its devices are not linked as it asks")
            for rule in self._rules:
                if not rule.admits(node):
                    raise IllegalPlan(f"{placement.node} is not a node {rule}")

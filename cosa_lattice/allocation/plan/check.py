"""Checks placements against the cluster and the requests, sharing no search with the methods."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.eligibility import broken_rule
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.taints import CORDON, is_tolerated
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton, Slice, Term
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.plan.check_limits import forbidden_stops, passed_limits
from cosa_lattice.allocation.plan.check_rules import broken_gangs, broken_rules
from cosa_lattice.allocation.time_limit import in_time
from cosa_lattice.errors import InputError


class IllegalPlan(RuntimeError):
    """A plan over-commits a node, gives a request other than it asked for, or breaks a rule."""


def check(
    cluster: Cluster,
    requests: Sequence[Request],
    placements: Sequence[Sequence[Placement]],
    side_constraints: Sequence[SideConstraint] = (),
    disruption: Disruption = NO_DISRUPTION,
    moves: Sequence[tuple[Work, Sequence[Placement]]] = (),
    evictions: Sequence[Work] = (),
    ranks: Mapping[str, int] | None = None,
) -> list[NodeUsage]:
    """Raises IllegalPlan unless each request has no placement or a legal set. Returns each node's usage.

    `moves` has each piece of running work that moves, with its new placements. `ranks` has by name the
    place in `any_of` of the need that is served, if not the first: two needs can have the same placements.
    """

    def as_served(request: Request) -> Request:
        return request.alternatives[ranks.get(request.name, 0) if ranks else 0]

    stopped = {work.name for work in (*evictions, *(work for work, _ in moves))}
    usages, nodes = cluster.usage(without=stopped), {node.name: node for node in cluster.nodes}
    served = [(as_served(r), given) for r, given in zip(requests, placements, strict=True) if given]
    moved = [(as_served(work.asks), given) for work, given in moves]
    for request, given in (*served, *moved):
        try:
            for placement in in_time(given):
                _require(placement.node in nodes, "it is on an unknown node")
                usages[placement.node].take(placement)
                check_node(request, nodes[placement.node], disruption)
            check_request(request, given, nodes)
        except (InputError, IllegalPlan) as error:
            raise IllegalPlan(f"request {request.name}: {error}") from None
    queues = {None, *(queue.name for queue in cluster.queues)}
    _require(all(request.queue in queues for request, _ in served), "it serves a request of an unknown queue")
    for constraint in side_constraints:
        _require(
            constraint.left_after(itertools.compress(requests, placements)) >= 0,
            f"it passes {constraint.name}",
        )
    asked = (*requests, *(work.request for work in cluster.running))
    if stopped or cluster.queues or any(each and each.has_rules_on_work for each in asked):
        new, again = (
            [Work(r.name, tuple(given), request=r) for r, given in in_time(each)] for each in (served, moved)
        )
        staying = [work for work in cluster.running if work.name not in stopped]
        for fault in itertools.chain(
            forbidden_stops(cluster, [work for work, _ in moves], evictions, disruption),
            passed_limits(cluster, [*staying, *again], new),
            broken_gangs(cluster.running, evictions, requests, new),
            broken_rules(cluster.nodes, staying, [*new, *again]),
        ):
            raise IllegalPlan(fault)
    return list(usages.values())


def check_node(request: Request, node: Node, disruption: Disruption) -> None:
    """Raises IllegalPlan if the request is blocked, or the node is closed to it."""
    _require(not request.blocked, "it is blocked")
    _require(node.name not in disruption.closed, f"{node.name} takes nothing")
    _require(not node.cordoned or is_tolerated(CORDON, request.tolerates), f"{node.name} is cordoned")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise IllegalPlan(fault)


def check_request(request: Request, given: Sequence[Placement], nodes: dict[str, Node]) -> None:
    """Raises IllegalPlan unless the placements serve a request's one need whole, on nodes that it may use."""
    by_term: dict[tuple[int, int], list[Placement]] = {}
    for placement in given:
        by_term.setdefault((placement.part, placement.term), []).append(placement)
    terms = request.need or (None,)
    wanted = {(part, index) for part in range(request.gang) for index in range(len(terms))}
    _require(by_term.keys() == wanted, "it is not served whole")
    for (_, index), placements in in_time(by_term.items()):
        first, *rest = placements
        _require(first.resources == ({} if index else request.resources), "it holds the wrong resources")
        _require(not any(placement.resources for placement in rest), "it holds resources twice")
        _require(not rest or isinstance(terms[index], Singleton), "a term is split over nodes")
        _check_term(terms[index], placements, nodes)
        for placement in placements:
            if rule := broken_rule(request, terms[index], nodes[placement.node]):
                raise IllegalPlan(f"{placement.node} is not a node {rule}")
    if request.within:
        values = Counter(nodes[placement.node].labels.get(request.within) for placement in given)
        _require(len(values) == 1 and None not in values, f"it is not within one {request.within}")


def _check_term(term: BaseTerm | None, placements: list[Placement], nodes: dict[str, Node]) -> None:
    share = term.fraction if isinstance(term, Share) else None
    profile = term.profile if isinstance(term, Slice) else None
    size = term.size if isinstance(term, Term) else term is not None
    _require(
        sum(len(placement.devices) for placement in placements) == size, "it has the wrong number of devices"
    )
    for placement in placements:
        node = nodes[placement.node]
        _require(
            (placement.share, placement.profile) == (share, profile), "it has the wrong part of a device"
        )
        if term is not None:
            _require(bool(placement.devices), "a term has no device on its node")
        if isinstance(term, Term) and not term.takes_any(node.graph):
            _require(term.allows(node.graph, placement.devices), "its devices are not linked as it asks")

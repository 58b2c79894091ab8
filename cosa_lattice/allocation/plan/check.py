"""Checks placements against the cluster and the requests, sharing no search with the methods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import compress

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.eligibility import broken_rule
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton, Slice, Term
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.allocation.time_limit import in_time
from cosa_lattice.errors import InputError


class IllegalPlan(RuntimeError):
    """A plan over-commits a node, gives a request other than it asked for, or breaks a side constraint."""


def check(
    cluster: Cluster,
    requests: Sequence[Request],
    placements: Sequence[Sequence[Placement]],
    side_constraints: Sequence[SideConstraint] = (),
) -> list[NodeUsage]:
    """Raises IllegalPlan unless each request has no placement or a legal set. Returns each node's usage."""
    usages = cluster.usage()
    nodes = {node.name: node for node in cluster.nodes}
    for request, given in zip(requests, placements, strict=True):
        try:
            for placement in in_time(given):
                _require(placement.node in nodes, "it is on an unknown node")
                usages[placement.node].take(placement)
            if given:
                _check_request(request, given, nodes)
        except (InputError, IllegalPlan) as error:
            raise IllegalPlan(f"request {request.name}: {error}") from None
    for constraint in side_constraints:
        _require(constraint.left_after(compress(requests, placements)) >= 0, f"it passes {constraint.name}")
    return list(usages.values())


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise IllegalPlan(fault)


def _check_request(request: Request, given: Sequence[Placement], nodes: dict[str, Node]) -> None:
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

"""Checks placements against the cluster and the requests, sharing no search with the methods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Singleton, Slice, Term
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.errors import InputError


class IllegalPlan(RuntimeError):
    """A plan over-commits a node, or gives a request other than what it asked for."""


def check(
    cluster: Cluster, requests: Sequence[Request], placements: Sequence[Sequence[Placement]]
) -> list[NodeUsage]:
    """Returns each node's account afterwards. A refused request has no placements."""
    usages = cluster.usage()
    nodes = {node.name: node for node in cluster.nodes}
    for request, given in zip(requests, placements, strict=True):
        try:
            for placement in given:
                _require(placement.node in nodes, "it is on an unknown node")
                usages[placement.node].take(placement)
            if given:
                _check_request(request, given, nodes)
        except (InputError, IllegalPlan) as error:
            raise IllegalPlan(f"request {request.name}: {error}") from None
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
    for (_, index), placements in by_term.items():
        first, *rest = placements
        _require(first.resources == ({} if index else request.resources), "it holds the wrong resources")
        _require(not any(placement.resources for placement in rest), "it holds resources twice")
        _require(not rest or isinstance(terms[index], Singleton), "a term is split over nodes")
        _check_term(terms[index], placements, nodes)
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
            _require(term.accepts(node.model), "it has the wrong model")
        if isinstance(term, Term) and not term.takes_any(node.graph):
            _require(term.allows(node.graph, placement.devices), "its devices are not linked as it asks")

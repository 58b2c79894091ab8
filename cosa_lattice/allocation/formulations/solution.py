"""Configurations: what one node holds. Solvers count them; this module deals them out to real nodes."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.indexed import (
    Batch,
    Draft,
    Grant,
    Piece,
    RequestClass,
    Site,
    covers,
    minus,
)
from cosa_lattice.allocation.node.device_state import Spot
from cosa_lattice.allocation.node.packing import try_pack

Configuration = tuple[Piece, ...]
"""A multiset of pieces, in the order of their indices."""
Layout = Sequence[tuple[Piece, Spot]]
Seat = tuple[RequestClass, str | None]
"""A class of requests, and the value of the label that they are held within."""
Need = tuple[Piece, str | None]
"""A piece, and the value of the label that it is held within."""


class Solution(NamedTuple):
    """What each node holds, and how many requests of each class are served in each domain."""

    layouts: Mapping[int, Layout]
    served: Mapping[Seat, int]


def configuration(pieces: Iterable[Piece]) -> Configuration:
    return tuple(sorted(pieces, key=lambda piece: piece.index))


def lay_out(site: Site, pieces: Sequence[Piece]) -> Layout:
    """Spots for `pieces`, in exact arithmetic. If they do not all fit, the last are left out."""
    resources, affordable = site.resources, []
    for piece in pieces:
        if covers(resources, piece.resources):
            resources = minus(resources, piece.resources)
            affordable.append(piece)
    while (spots := try_pack(site.kind.hardware, site.state, [piece.ask for piece in affordable])) is None:
        affordable.pop()
    return list(zip(affordable, spots, strict=True))


def deal(batch: Batch, solution: Solution) -> Draft:
    """Gives the pieces on the nodes to requests: by priority, and within a class in input order."""
    supply: dict[Need, list[Grant]] = {}
    for node in sorted(solution.layouts, reverse=True):
        for piece, spot in reversed(solution.layouts[node]):
            supply.setdefault((piece, piece.domain(batch.sites[node].kind)), []).append(Grant(node, spot))
    draft: Draft = [None] * len(batch.requests)
    waiting = {request_class: iter(request_class.members) for request_class in batch.classes}
    for (request_class, domain), count in sorted(
        solution.served.items(), key=lambda item: -item[0][0].priority
    ):
        demand = request_class.demand
        times = min(count, *(len(supply.get((piece, domain), ())) // n for piece, n in demand.counts.items()))
        for request in itertools.islice(waiting[request_class], times):
            draft[request] = [supply[piece, domain].pop() for piece in demand.pieces]
    return draft


def solution_of(batch: Batch, draft: Draft) -> Solution:
    layouts: dict[int, list[tuple[Piece, Spot]]] = {}
    served: Counter[Seat] = Counter()
    for request_class, grants in zip(batch.class_of, draft, strict=True):
        if grants:
            pieces = request_class.demand.pieces
            served[request_class, pieces[0].domain(batch.sites[grants[0].node].kind)] += 1
            for piece, (node, spot) in zip(pieces, grants, strict=True):
                layouts.setdefault(node, []).append((piece, spot))
    return Solution(layouts, served)

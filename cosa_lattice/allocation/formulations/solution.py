"""Configurations: what one node holds. Solvers count them; this module deals them out to real nodes."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.indexed import (
    Assignment,
    Batch,
    NodeState,
    Piece,
    PiecePlacement,
    RequestClass,
    covers,
    minus,
)
from cosa_lattice.allocation.node.device_state import DeviceChoice
from cosa_lattice.allocation.node.packing import try_pack

Configuration = tuple[Piece, ...]
"""A multiset of pieces, in the order of their indices."""
Layout = Sequence[tuple[Piece, DeviceChoice]]
ClassInDomain = tuple[RequestClass, str | None]
"""A class of requests, and the value of the label that they are held within."""
PieceInDomain = tuple[Piece, str | None]
"""A piece, and the value of the label that it is held within."""


class Solution(NamedTuple):
    """What each node holds, and how many requests of each class are served in each domain."""

    layouts: Mapping[int, Layout]
    served: Mapping[ClassInDomain, int]


def configuration(pieces: Iterable[Piece]) -> Configuration:
    return tuple(sorted(pieces, key=lambda piece: piece.index))


def lay_out(state: NodeState, pieces: Sequence[Piece]) -> Layout:
    """Spots for `pieces`, in exact arithmetic. If they do not all fit, the last are left out."""
    resources, affordable = state.resources, []
    for piece in pieces:
        if covers(resources, piece.resources):
            resources = minus(resources, piece.resources)
            affordable.append(piece)
    while (
        choices := try_pack(state.node_type.hardware, state.devices, [piece.need for piece in affordable])
    ) is None:
        affordable.pop()
    return list(zip(affordable, choices, strict=True))


def assign_requests(batch: Batch, solution: Solution) -> Assignment:
    """Gives the pieces on the nodes to requests: by priority, and within a class in input order."""
    supply: dict[PieceInDomain, list[PiecePlacement]] = {}
    for node in sorted(solution.layouts, reverse=True):
        for piece, choice in reversed(solution.layouts[node]):
            supply.setdefault((piece, piece.domain(batch.states[node].node_type)), []).append(
                PiecePlacement(node, choice)
            )
    assignment: Assignment = [None] * len(batch.requests)
    waiting = {request_class: iter(request_class.members) for request_class in batch.classes}
    for (request_class, domain), count in sorted(
        solution.served.items(), key=lambda item: -item[0][0].priority
    ):
        demand = request_class.demand
        times = min(count, *(len(supply.get((piece, domain), ())) // n for piece, n in demand.counts.items()))
        for request in itertools.islice(waiting[request_class], times):
            assignment[request] = [supply[piece, domain].pop() for piece in demand.pieces]
    return assignment


def solution_of(batch: Batch, assignment: Assignment) -> Solution:
    layouts: dict[int, list[tuple[Piece, DeviceChoice]]] = {}
    served: Counter[ClassInDomain] = Counter()
    for request_class, placed in zip(batch.class_of, assignment, strict=True):
        if placed:
            pieces = request_class.demand.pieces
            served[request_class, pieces[0].domain(batch.states[placed[0].node].node_type)] += 1
            for piece, (node, choice) in zip(pieces, placed, strict=True):
                layouts.setdefault(node, []).append((piece, choice))
    return Solution(layouts, served)

"""A model's solution, which counts pieces on nodes, and how it becomes an assignment of requests."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.filling import layouts_of
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import (
    Assignment,
    NodeState,
    Piece,
    PiecePlacement,
    RequestClass,
    charge,
    covers,
    minus,
    times_covered,
)
from cosa_lattice.allocation.node.device_state import DeviceChoice
from cosa_lattice.allocation.node.packing import try_pack
from cosa_lattice.allocation.time_limit import check_time, in_time

Configuration = tuple[Piece, ...]
"""A multiset of pieces that one node holds, in the order of their indices."""
Layout = Sequence[tuple[Piece, DeviceChoice]]
"""The pieces on one node, each with its devices."""
ClassInDomain = tuple[RequestClass, str | None]
"""A class of requests, and the value of the label that they are held within."""
PieceInDomain = tuple[Piece, str | None]
"""A piece, and the value of the label that it is held within."""


class Solution(NamedTuple):
    """What each node holds, and how many requests of each class are served in each domain."""

    layouts: Mapping[int, Layout]
    served: Mapping[ClassInDomain, int]


def configuration(pieces: Iterable[Piece]) -> Configuration:
    """The configuration that has these pieces."""
    return tuple(sorted(pieces, key=lambda piece: piece.index))


def pieces_for(served: Mapping[ClassInDomain, int]) -> Counter[PieceInDomain]:
    """The pieces that so many requests of each class need, in each domain."""
    pieces: Counter[PieceInDomain] = Counter()
    for (request_class, domain), times in in_time(served.items()):
        for piece, count in request_class.demand.counts.items():
            pieces[piece, domain] += count * times
    return pieces


def lay_out(state: NodeState, pieces: Sequence[Piece]) -> Layout:
    """Devices for `pieces` on one node, in exact arithmetic. If not all fit, the last are left out."""
    resources, affordable = state.resources, []
    for piece in pieces:
        if covers(resources, piece.resources):
            resources = minus(resources, piece.resources)
            affordable.append(piece)
    hardware = state.node_type.hardware
    while (choices := try_pack(hardware, state.devices, [piece.need for piece in affordable])) is None:
        affordable.pop()
    return list(zip(affordable, choices, strict=True))


def assign_requests(
    batch: Batch, solution: Solution, members: Mapping[RequestClass, Sequence[int]] | None = None
) -> Assignment:
    """Gives the pieces on the nodes to options, by priority. One whose pieces are missing is not taken.

    Within a class, options are taken from `members` if it has the class, and otherwise in input order.
    """
    supply: defaultdict[PieceInDomain, list[PiecePlacement]] = defaultdict(list)
    for node in sorted(solution.layouts, reverse=True):
        for piece, choice in reversed(solution.layouts[node]):
            domain = piece.within and piece.domain(batch.states[node].node_type)
            supply[piece, domain].append(PiecePlacement(node, choice))
    assignment: Assignment = [None] * len(batch.class_of)
    taken: set[int] = set()
    waiting = {
        c: (o for o in (members or {}).get(c, c.members) if batch.owner_of[o] not in taken)
        for c in batch.classes
    }
    side_left = list(batch.side_limits)
    # Work can only stay on its own node, so it is given out first.
    for (c, domain), count in sorted(solution.served.items(), key=lambda item: _turn(item[0][0])):
        supplied = (len(supply.get((piece, domain), ())) // n for piece, n in c.demand.counts.items())
        times = times_covered(side_left, c.side_weights, min(max(count, 0), *supplied))
        if c.action == "stay" and c.demand.piece_count == 1 and times:
            waiting[c] = _at_home(batch, waiting[c], supply[c.demand.first_piece, None])
        sources = [supply[piece, domain] for piece in c.demand.pieces] if times else []
        check_time()
        for option in itertools.islice(waiting[c], times):
            assignment[option] = (
                [sources[0].pop()] if len(sources) == 1 else list(map(list.pop, in_time(sources)))
            )
            taken.add(batch.owner_of[option])
            if c.side_weights:
                charge(side_left, c.side_weights)
    return assignment


def _turn(c: RequestClass) -> tuple[bool, bool, int]:
    return c.action != "stay", c.action != "move", -c.priority


def _at_home(
    batch: Batch, options: Iterable[int], supply: list[PiecePlacement]
) -> Generator[int, None, None]:
    """For the last place of `supply`, again and again, an option whose work is running on that node."""
    by_node: dict[int, list[int]] = {}
    for option in options:
        by_node.setdefault(batch.home(option)[0].node, []).append(option)
    while supply:
        if at_home := by_node.get(supply[-1].node):
            yield at_home.pop(0)
        else:
            supply.pop()


def solution_of(batch: Batch, assignment: Assignment) -> Solution:
    """An assignment as a model counts it."""
    served: Counter[ClassInDomain] = Counter()
    for c in batch.classes:
        taken = list(filter(None, map(assignment.__getitem__, c.members)))
        if piece := c.demand.within and c.demand.first_piece:
            served.update((c, piece.domain(batch.states[placed[0].node].node_type)) for placed in taken)
        elif taken:
            served[c, None] = len(taken)
    return Solution(layouts_of(batch, assignment), served)

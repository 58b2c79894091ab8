"""Which rules keep a request off the nodes that have room for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask, Tolerated, Where, rules_of
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Demand, Piece
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.batch.selector import NOTHING
from cosa_lattice.allocation.node.taints import is_tolerated

_MOST_RULES = 4
Bars = Iterable[tuple[str, Mask]]


def nodes_with_room(free: FreeCapacity, pieces: Iterable[Piece]) -> Mask:
    """The nodes on which any of some pieces fits."""
    states = np.any([free.copies(piece) > 0 for piece in pieces], axis=0)
    return np.asarray(states[free.state_of_node])


def ruled_out(batch: Batch, nodes: Mask, bars: Bars) -> str:
    """What rules out which of some nodes, in words. Each node is put down to its first bar."""
    found = []
    for why, barred in bars:
        if len(hit := (nodes & barred).nonzero()[0]):
            more = f" and {len(hit) - 1:,} more" if len(hit) > 1 else ""
            found.append(f"{why} rules out {batch.cluster.nodes[hit[0]].name}{more}")
            nodes = nodes & ~barred
    return "; ".join(found[:_MOST_RULES]) + (
        "; and other rules do the rest" if len(found) > _MOST_RULES else ""
    )


def barred_room(batch: Batch, free: FreeCapacity, demand: Demand) -> str:
    """The words for the nodes that are not counted because of a bar, unless their devices are all held."""
    if not (bars := demand.first_piece.role.bars):
        return ""
    nodes = np.any([piece.eligible.mask for piece in demand.counts], axis=0)
    if demand.example.need:
        nodes = nodes & free.has_room[free.state_of_node]
    words = ruled_out(batch, nodes, bars)
    return words and f"; {words}"


def room_elsewhere(batch: Batch, free: FreeCapacity, demand: Demand) -> str:
    """The words for the nodes that have room for a demand, but that its `where` or a taint rules out."""
    request, (number, piece, _) = demand.example, demand.term_pieces[0]
    if not (request.where or batch.eligibility.tainted):
        return ""
    unruled = replace(piece, eligible=batch.eligibility.passing(()), role=NO_ROLE)
    nodes, rules = nodes_with_room(free, [unruled]), list(rules_of(request, demand.term(number)))
    for rule in rules:
        if not isinstance(rule, Where | Tolerated):
            nodes = nodes & batch.eligibility.passing((rule,)).mask

    def bars() -> Iterator[tuple[str, Mask]]:
        where = Where(request.where)
        words = "its `where`" if request.where == NOTHING else f"its rule for nodes {where}"
        yield words, ~batch.eligibility.passing((where,)).mask
        for taint, tainted in batch.eligibility.tainted.items():
            if not is_tolerated(taint, request.tolerates):
                yield f"the taint {taint}", tainted

    words = ruled_out(batch, nodes, bars())
    return words and f"; other nodes have room, but {words}"

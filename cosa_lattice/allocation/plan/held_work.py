"""Notes on the running work that a plan could not stop, where that may have cost a request its place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.eligibility import NodeSet
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import RequestClass
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.results import Cause

_FOR_WANT_OF_ROOM = ("too_little_free", "scattered")
_TOO_TIGHT = "These budgets allow too few stops to clear work that may be in the way of a refused request"
_PINNED = "This work is pinned, and may be in the way of a refused request"
HELD_WORK_NOTES = (_TOO_TIGHT, _PINNED)
"""How each of the notes starts."""


def held_work_notes(
    batch: Batch, plan: CheckedAssignment, causes: Mapping[RequestClass, Cause]
) -> Iterator[str]:
    """Names the budgets and the pins that hold work on nodes which a request that lacks room may use."""
    refused = [c for c, cause in causes.items() if cause in _FOR_WANT_OF_ROOM]
    if not (refused and (batch.disruption.moves or batch.disruption.preempt)):
        return
    running = batch.cluster.running
    stopped = {move.name for move in plan.moves} | {work.name for work in plan.evictions}
    rivals = _rivals(batch, refused) - stopped
    index = LabelIndex([work.request.labels if work.request else {} for work in running])
    too_tight = []
    for budget in batch.cluster.budgets:
        selected = [running[place] for place in index.matching(budget.labels)]
        left = budget.allowed - sum(work.name in stopped for work in selected)
        if sum(work.name in rivals and not work.pinned for work in selected) > left:
            too_tight.append(budget.name)
    if too_tight:
        yield f"{_TOO_TIGHT}: {some_names(too_tight)}."
    if pinned := [work.name for work in running if work.pinned and work.name in rivals]:
        yield f"{_PINNED}: {some_names(pinned)}."


def _rivals(batch: Batch, refused: Sequence[RequestClass]) -> set[str]:
    """The work on the nodes of some requests that the flags would let a plan stop for them.

    For a request that needs devices, only work that holds some counts.
    """
    ranks = {priority: rank for rank, priority in enumerate(sorted({c.priority for c in refused}))}
    wanted: dict[tuple[NodeSet, bool], int] = {}
    for c in refused:
        for piece in (piece for each in c.siblings for piece in each.demand.counts):
            key = piece.eligible, bool(c.demand.example.need)
            wanted[key] = max(wanted.get(key, -1), ranks[c.priority])
    # By whether work holds devices, and by node: the rank of the highest priority that wants its room.
    highest = np.full((2, len(batch.cluster.nodes)), -1)
    for (nodes, needs_devices), rank in wanted.items():
        rows = highest[int(needs_devices) :]
        np.maximum(rows, np.where(nodes.mask, rank, -1), out=rows)
    highest[:, [node.cordoned for node in batch.cluster.nodes]] = -1
    numbers = {node.name: number for number, node in enumerate(batch.cluster.nodes)}
    priorities = list(ranks)

    def is_rival(work: Work) -> bool:
        rank = max(highest[int(bool(each.devices)), numbers[each.node]] for each in work.placements)
        priority = work.request.priority if work.request else 0
        return bool(rank >= 0 and (batch.disruption.moves or priority < priorities[rank]))

    return {work.name for work in batch.cluster.running if is_rival(work)}


def some_names(names: Sequence[str]) -> str:
    """The first three names, and how many more there are."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")

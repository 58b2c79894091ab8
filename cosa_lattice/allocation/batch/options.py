"""Options: the ways in which a request can be served, or running work be kept. A plan takes at most one each.

A plain request has one. Alternatives, quotas, moves and evictions all reach the methods as further options.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.allocation.node.terms import UndefinedTerm

Action = Literal["start", "stay", "move"]


class Option(NamedTuple):
    """One way to serve a request, or to keep running work."""

    request: Request
    """With the one need of this option."""
    action: Action = "start"
    rank: int = 0
    """The need's place in `any_of`."""
    in_quota: bool = False
    """Whether it counts towards its queue's quota, and goes before the work that does not."""


@dataclass(frozen=True)
class Resident:
    """Running work that a plan may move or evict. The batch takes it off its nodes, and must put it back."""

    work: Work
    evictable: bool
    drained: bool
    budgets: tuple[int, ...]
    """The places of the disruption budgets that select it."""


def residents_of(cluster: Cluster, disruption: Disruption) -> list[Resident]:
    """The running work that a plan may have cause to move or evict."""
    if not (disruption.moves or disruption.preempt or disruption.drained):
        return []
    running = cluster.running
    budgets: list[list[int]] = [[] for _ in running]
    index = LabelIndex([work.request.labels if work.request else {} for work in running])
    for number, budget in enumerate(cluster.budgets):
        for place in index.matching(budget.labels):
            budgets[place].append(number)
    # A budget that allows nothing pins its work.
    pinned = [
        work.pinned or any(not cluster.budgets[number].allowed for number in own)
        for work, own in zip(running, budgets, strict=True)
    ]
    kept_gangs = {_gang(work) for work, stays in zip(running, pinned, strict=True) if stays} - {None}
    drained_gangs = {_gang(work) for work in running if disruption.drains(work)} - {None}
    found = []
    for work, own, stays in zip(running, budgets, pinned, strict=True):
        drained = disruption.drains(work)
        evictable = disruption.preempt or drained or _gang(work) in drained_gangs
        evictable &= _gang(work) not in kept_gangs
        if not stays and (evictable or drained or disruption.moves):
            found.append(Resident(work, evictable, drained, tuple(own)))
    return found


def _gang(work: Work) -> str | None:
    return work.request.member_of.name if work.request and work.request.member_of else None


def request_options(request: Request, use: QueueUse) -> Iterator[Option]:
    """A request's options: each of its needs within its queue's quota, and then each beyond."""
    for in_quota in (True, False) if use.has_quota(request) else (False,):
        for rank, each in enumerate(request.alternatives):
            yield Option(each, "start", rank, in_quota)


def resident_options(resident: Resident, use: QueueUse, disruption: Disruption) -> Iterator[Option]:
    """The options of running work: to stay, and to move with each of its needs."""
    request = resident.work.asks
    undefined = any(isinstance(term, UndefinedTerm) for each in request.alternatives for term in each.need)
    moves = (disruption.moves or resident.drained) and not undefined
    for in_quota in (True, False) if disruption.preempt and use.is_past_quota(request) else (True,):
        yield Option(request, "stay", 0, in_quota)
        for rank, each in enumerate(request.alternatives if moves else ()):
            yield Option(each, "move", rank, in_quota)

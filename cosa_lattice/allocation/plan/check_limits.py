"""Checks a plan against the limits of queues, and against what it may do to running work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.queue_use import QueueUse, Use, add_to


def passed_limits(cluster: Cluster, kept: Sequence[Work], served: Sequence[Work]) -> Iterator[str]:
    """The words for each limit that is passed once the `kept` and the `served` work is running."""
    if not cluster.queues:
        return
    use = QueueUse(cluster, [work.asks for work in served])
    old: dict[str, Use] = {name: {} for name in use.queues}
    new: dict[str, Use] = {name: {} for name in use.queues}
    for totals, works in ((old, kept), (new, served)):
        for work in works:
            for name in use.towards(work.name):
                add_to(totals[name], use.held_by(work))
    for name, queue in use.queues.items():
        for key, limit in queue.limit.items():
            before, added = use.running[name].get(key, 0), new[name].get(key, 0)
            if old[name].get(key, 0) + added > max(limit, before) or (added and before > limit):
                yield f"it passes the limit on {key} of queue {name}"


def forbidden_stops(
    cluster: Cluster, moved: Sequence[Work], evicted: Sequence[Work], disruption: Disruption
) -> Iterator[str]:
    """The words for each move or eviction that is not allowed. The work is as it was before the plan."""
    stopped = [*moved, *evicted]
    if not stopped:
        return
    yield from (f"{work.name} is pinned" for work in stopped if work.pinned)
    if sum(not disruption.drains(work) for work in moved) > disruption.moves:
        yield "it has too many moves"
    drained_gangs = {
        gang.name for work in cluster.running if disruption.drains(work) and (gang := work.asks.member_of)
    }
    for work in evicted:
        gang = work.asks.member_of
        if not (disruption.preempt or disruption.drains(work) or (gang and gang.name in drained_gangs)):
            yield f"{work.name} may not be evicted"
    labels = [work.asks.labels for work in stopped]
    for budget in cluster.budgets:
        if sum(map(budget.labels.matches, labels)) > budget.allowed:
            yield f"it passes the disruption budget {budget.name}"

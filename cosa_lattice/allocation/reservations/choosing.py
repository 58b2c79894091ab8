"""Where to reserve room: where the least running work is in the way.

That is the plan which would serve the request with the fewest evictions, if it could evict anything.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch, quiet_batch
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.batch.reservation import Reservation, Turn, awaited
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.plan.rule_refusals import nodes_with_room
from cosa_lattice.allocation.reservations.conflicts import Conflicts, asked, helps, spread_across
from cosa_lattice.allocation.reservations.fitting import Outcome, first_fit, may_be_missed, optimum
from cosa_lattice.allocation.reservations.unreserved import unreserved, with_busy
from cosa_lattice.allocation.search.fits import TightFit
from cosa_lattice.allocation.time_limit import in_time
from cosa_lattice.stopping import Deadline

NODES_COMPARED = 24
"""How many nodes the optimum chooses among, besides those of a first fit."""
_UNPINNED, _PINNED, _RESERVING = range(3)
"""The priorities under which the fewest evictions are of pinned work, and then the fewest in all."""


@dataclass(frozen=True)
class RoomSearch:
    """The search for one turn's room.

    It keeps out of the `reserved` room, and out of the room that older requests are `next_for`.
    """

    cluster: Cluster
    closed: frozenset[str]
    turn: Turn
    reserved: Sequence[Reservation] = ()
    next_for: Sequence[Reservation] = ()

    def anywhere(self, deadline: Deadline) -> Outcome | None:
        """A place that it would have if all running work ended, but that which it needs; or None."""
        return self._on_empty_nodes(deadline)[1]

    def least_in_the_way(self, deadline: Deadline) -> Outcome | None:
        """The place with the least work in its way, which is given as `evictions`; or None."""
        empty, found = self._on_empty_nodes(deadline)
        if found is None or deadline.passed:
            return found
        roomy = nodes_with_room(FreeCapacity(empty.states), empty.pieces)
        nodes = {node.name for node in list(itertools.compress(empty.cluster.nodes, roomy))[:NODES_COMPARED]}
        nodes.update(each.node for placements in found.starts.values() for each in placements)
        # The work that other reservations wait for must end anyway.
        ending = awaited(self.reserved)
        rivals = [
            work
            for work in self.cluster.running
            if any(each.node in nodes for each in work.placements)
            and (work.pinned or work.name not in ending)
            and not self._hides_an_uneven_start(work)
        ]
        best = optimum(self._batch(rivals, {node.name for node in self.cluster.nodes} - nodes), deadline)
        return best if best.starts else found

    def _on_empty_nodes(self, deadline: Deadline) -> tuple[Batch, Outcome | None]:
        batch = self._batch((), (), sorted(self.cluster.nodes, key=self._cost_of_nodes().__getitem__))
        if self._waits_for_a_limit():
            return batch, None
        found = first_fit(batch)
        if not found.starts and (batch.residents or may_be_missed(batch.requests)):
            found = optimum(batch, deadline)
        return batch, found if found.starts else None

    def _hides_an_uneven_start(self, work: Work) -> bool:
        """Several pieces must be spread by themselves, since the work that evens them out may end."""
        requests = [each.request for each in self.turn]
        return may_be_missed(requests) and any(spread_across(each, asked(work)) for each in requests)

    def _waits_for_a_limit(self) -> bool:
        if not (self.next_for and self.cluster.queues):
            return False
        empty = Cluster(self.cluster.nodes, queues=self.cluster.queues)
        use = QueueUse(empty, [each.request for each in (*self.turn, *self.next_for)])
        own, older = ({q for r in each for q in use.towards(r.name)} for each in (self.turn, self.next_for))
        return any(use.queues[name].limit for name in own & older)

    def _batch(self, rivals: Sequence[Work], closed: Collection[str], nodes: Sequence[Node] = ()) -> Batch:
        """A batch in which the turn may evict `rivals`, and no other work runs but that which it needs."""
        requests = [replace(each.request, priority=_RESERVING) for each in self.turn]
        works = {work.name: work for work in (*rivals, *helpers(self.cluster, self.turn))}
        cluster = Cluster(
            with_busy(nodes or self.cluster.nodes, (p for older in self.next_for for p in older.placements)),
            tuple(_evictable(work, requests[0]) for work in works.values()),
            queues=tuple(replace(queue, quota={}) for queue in self.cluster.queues),
        )
        conflicts = Conflicts(cluster)

        def also_barred(request: Request) -> Iterator[str]:
            for other in (*self.reserved, *self.next_for):
                for label in spread_across(request, other.request):
                    yield from conflicts.around(other.placements, label)
            for older in self.next_for:
                yield from conflicts.barred(older, request)
                yield from (p.node for p in older.placements if p.resources.keys() & request.resources.keys())

        disruption = Disruption(preempt=True, closed=self.closed.union(closed), waits=bool(rivals))
        cluster, disruption = unreserved(cluster, self.reserved, disruption, also_barred)
        return quiet_batch(cluster, requests, disruption)

    def _cost_of_nodes(self) -> _NodeCosts:
        request = self.turn[0].request.alternatives[0]
        size = max((getattr(term, "size", 1) for term in request.need), default=0)
        return _NodeCosts(self.cluster, size)


class _NodeCosts:
    """A guess at the work that must end for a node to have so many free devices: pinned, and in all."""

    def __init__(self, cluster: Cluster, size: int) -> None:
        self._size = size
        self._held: defaultdict[str, list[tuple[bool, float]]] = defaultdict(list)
        for work in cluster.running:
            for each in work.placements:
                part = 0.5 if each.profile else float(each.share or len(each.devices))
                self._held[each.node].append((work.pinned, -part))

    def __getitem__(self, node: Node) -> tuple[int, int, int]:
        held = sorted(self._held[node.name])
        free, ending = node.devices - len(node.busy) + sum(minus for _, minus in held), []
        for pinned, minus in held:
            if minus and free < self._size:
                free -= minus
                ending.append(pinned)
        return sum(ending), len(ending), len(held)


def _evictable(work: Work, request: Request) -> Work:
    """Running work as a request's search sees it. Only the members of that request's gang must stay."""
    asks = work.asks
    if request.member_of and asks.member_of and asks.member_of.name == request.member_of.name:
        return replace(work, pinned=True)
    priority = _PINNED if work.pinned else _UNPINNED
    return replace(work, pinned=False, request=replace(asks, priority=priority, member_of=None))


def helpers(cluster: Cluster, turn: Turn) -> list[Work]:
    """The running work that a turn may need: the members of its gang, and what it must be near."""
    requests = [each.request for each in turn if each.request.near or each.request.member_of]
    return [w for w in (cluster.running if requests else ()) if any(helps(asked(w), r) for r in requests)]


def search_key(cluster: Cluster, turn: Turn) -> Hashable:
    """What is equal in turns that the same room would serve."""
    members = tuple(
        (
            demand_key(r),
            r.queue,
            frozenset(r.labels.items()),
            r.member_of and replace(r.member_of, name="any"),
        )
        for r in (each.request for each in turn)
    )
    return members, tuple(work.name for work in helpers(cluster, turn))


def could_fit(
    cluster: Cluster, closed: frozenset[str], turns: Sequence[Turn], deadline: Deadline
) -> list[bool]:
    """For each turn, whether it may fit if all running work ended, but that which it needs."""
    requests = (turn[0].request for turn in turns)
    plain = [each for each in requests if not (each.near or each.member_of)]
    batch = quiet_batch(Cluster(cluster.nodes, queues=cluster.queues), plain, Disruption(closed=closed))
    fit = TightFit(batch, [None] * len(batch.class_of))
    by_class = [fit.would_take(c.members[0]) for c in in_time(batch.classes)]
    by_name: dict[str, bool] = {}
    for request, options in zip(plain, batch.options_of, strict=True):
        fits = any(by_class[batch.class_of[option].index] for option in options)
        if fits or not may_be_missed([request]):
            by_name[request.name] = fits
    by_key: dict[Hashable, bool] = {}
    for turn in in_time(turns):
        if turn[0].name not in by_name:
            if (key := search_key(cluster, turn)) not in by_key:
                found = RoomSearch(cluster, closed, turn).anywhere(deadline)
                is_undecided = deadline.passed and may_be_missed([each.request for each in turn])
                by_key[key] = found is not None or is_undecided
            by_name[turn[0].name] = by_key[key]
    return [by_name[turn[0].name] for turn in turns]

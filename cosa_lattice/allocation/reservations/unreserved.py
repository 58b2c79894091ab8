"""The cluster that a search is given: one in which the reserved room is taken.

This is the only way in which reservations reach the methods and the models.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption, SetAside
from cosa_lattice.allocation.batch.queues import Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.reservations.amounts import Amounts
from cosa_lattice.allocation.reservations.conflicts import Conflicts, asked, relies_on
from cosa_lattice.errors import InputError


def unreserved(
    cluster: Cluster,
    reservations: Sequence[Reservation],
    disruption: Disruption,
    also_barred: Callable[[Request], Iterable[str]],
    also_pinned: Collection[str] = (),
) -> tuple[Cluster, Disruption]:
    """A cluster and a disruption under which no plan is in the way of `reservations`.

    Reserved devices are busy, limits are lower, and the work that a reservation rests on or relies on is
    pinned, unless it is drained. `also_barred` gives further nodes that a request may not use, and
    `also_pinned` names further work that must stay.
    """
    reserved = [each for each in reservations if each.placements]
    room = _Room(cluster, reserved, {work.name for work in cluster.running if disruption.drains(work)})
    conflicts = Conflicts(cluster)

    def barred(request: Request) -> frozenset[str]:
        by_rules = (node for each in reserved for node in conflicts.barred(each, request))
        return frozenset((*room.overbooked, *by_rules, *also_barred(request)))

    ruled = [each.request for each in reserved if each.request.has_rules_on_work]

    def is_relied_on(work: Work) -> bool:
        is_needed = work.name in room.rests_on or any(relies_on(each, asked(work)) for each in ruled)
        return is_needed and not disruption.drains(work)

    running = tuple(
        replace(work, pinned=True) if work.name in also_pinned or is_relied_on(work) else work
        for work in cluster.running
    )
    nodes = with_busy(cluster.nodes, room.devices)
    rest = Cluster(nodes, running, queues=tuple(room.queues.values()), budgets=cluster.budgets)
    set_aside = SetAside(tuple(room.placements), barred)
    return rest, replace(disruption, set_aside=set_aside)


def with_busy(nodes: Iterable[Node], placements: Iterable[Placement]) -> tuple[Node, ...]:
    """The nodes, with every device that some placements touch marked as busy."""
    busy: dict[str, list[int]] = {}
    for each in placements:
        busy.setdefault(each.node, []).extend(each.devices)
    return tuple(replace(n, busy=(*n.busy, *busy[n.name])) if busy.get(n.name) else n for n in nodes)


class _Room:
    """The reserved room, in the forms in which a batch can be kept out of it.

    `devices` are taken whole, and `placements` fit beside the running work. On the `overbooked` nodes, work
    that is leaving holds reserved resources.
    """

    def __init__(self, cluster: Cluster, reserved: Sequence[Reservation], leaving: set[str]) -> None:
        self.queues: dict[str, Queue] = {queue.name: queue for queue in cluster.queues}
        self.rests_on: set[str] = set()
        self.overbooked: set[str] = set()
        given = [replace(p, resources={}) for each in reserved for p in each.placements if p.devices]
        self.devices = [each for each in given if each.share is None and each.profile is None]
        slices = [each for each in given if each.profile is not None]
        wanted = [*slices, *self._counted(Amounts(cluster, reserved), leaving)]
        usages = cluster.usage() if wanted else {}
        fitting = []
        for each in wanted:
            try:
                usages[each.node].take(each)
                fitting.append(each)
            except InputError:
                if each.devices:  # other work is on that device, in another form
                    self.devices.append(each)
                else:
                    self.overbooked.add(each.node)
        taken = {(each.node, device) for each in self.devices for device in each.devices}
        self.placements = [p for p in fitting if not (p.devices and (p.node, p.devices[0]) in taken)]

    def _counted(self, amounts: Amounts, leaving: set[str]) -> Iterator[Placement]:
        """Lowers the limits, and yields the resources and shares that must be set aside."""
        for counted in amounts.needed:
            amount, covering = amounts.uncovered(counted, leaving)
            self.rests_on |= covering
            kind, owner, what = counted
            if kind == "limit":
                limit = self.queues[owner].limit
                lower = {**limit, str(what): max(limit[str(what)] - amount, 0)}
                self.queues[owner] = replace(self.queues[owner], limit=lower)
            elif amount and kind == "share":
                yield Placement(owner, (int(what),), share=amount)
            elif amount:
                yield Placement(owner, resources={str(what): amount})

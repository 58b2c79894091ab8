"""What reservations need of all that is counted: a node's resources, a shared device, a queue's limit.

No amount of these has a place, so a reservation rests on what the work that it waits for holds, and sets
aside only the rest. For any set S of reservations, whose work W(S) may be the first to end:

    held by all running work - held by W(S) + needed by S  <=  capacity

The largest `needed by S - held by W(S)` is what a maximum flow from work to reservations leaves uncovered.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.reservation import Reservation, turns
from cosa_lattice.allocation.node.quantity import Quantity

ByName = dict[str, Quantity]


class Counted(NamedTuple):
    """One thing that is counted: `what` is a resource, or for a share the number of a device."""

    kind: Literal["resource", "share", "limit"]
    owner: str
    """The name of a node, or for a limit of a queue."""
    what: str | int


class Amounts:
    """What some reservations need, and what running work holds of the same, each by name.

    The members of a gang count under the name of the first. So does `waits_for`, which a caller may add to.
    """

    def __init__(self, cluster: Cluster, reservations: Sequence[Reservation]) -> None:
        self._nodes = {node.name: node for node in cluster.nodes}
        self._use = QueueUse(cluster, [each.request for each in reservations])
        self.needed: defaultdict[Counted, ByName] = defaultdict(lambda: defaultdict(int))
        self.held: defaultdict[Counted, ByName] = defaultdict(lambda: defaultdict(int))
        self.waits_for: dict[str, list[str]] = {}
        for turn in turns(each for each in reservations if each.placements):
            self.waits_for[turn[0].name] = list(dict.fromkeys(n for each in turn for n in each.waits_for))
            for each in turn:
                for counted, amount in self._of(Work(each.name, each.placements)):
                    self.needed[counted][turn[0].name] += amount
        owners = {counted.owner for counted in self.needed}
        for work in cluster.running if owners else ():
            if self._use.towards(work.name) or any(each.node in owners for each in work.placements):
                for counted, amount in self._of(work):
                    self.held[counted][work.name] += amount

    def _of(self, work: Work) -> Iterator[tuple[Counted, Quantity]]:
        for each in work.placements:
            for name, amount in each.resources.items():
                yield Counted("resource", each.node, name), amount
            if each.share is not None:
                yield Counted("share", each.node, each.devices[0]), each.share
        for queue in self._use.towards(work.name):
            for name, amount in self._use.held_by(work).items():
                if amount and name in self._use.queues[queue].limit:
                    yield Counted("limit", queue, name), amount

    def free(self, counted: Counted) -> Quantity:
        """What the running work leaves. It is negative for a queue that is past its limit."""
        kind, owner, what = counted
        totals = self._use.queues[owner].limit if kind == "limit" else self._nodes[owner].resources
        return (1 if kind == "share" else totals.get(str(what), 0)) - sum(self.held[counted].values())

    def uncovered(self, counted: Counted, leaving: Collection[str] = ()) -> tuple[Quantity, set[str]]:
        """What must be set aside, and the work that covers the rest. Work that is `leaving` covers none."""
        held = {name: amount for name, amount in self.held[counted].items() if name not in leaving}
        needed, excess = self.needed[counted], max(-self.free(counted), 0)
        most: Quantity = 0
        covering: set[str] = set()
        # Past a limit, whichever reservation starts first needs the excess gone too.
        for first in list(needed)[: None if excess else 1]:
            flow = _Flow(held, self.waits_for)
            amounts = {**needed, first: needed[first] + excess}
            most = max(most, sum(flow.cover(name, amount) for name, amount in amounts.items()))
            covering.update(name for name, amount in flow.spare.items() if amount < held[name])
        return most, covering

    def shortage(self, counted: Counted) -> Quantity:
        """By how much the reservations could pass the capacity, once their work is released; or 0."""
        return max(self.uncovered(counted)[0] - max(self.free(counted), 0), 0)


class _Flow:
    """A maximum flow, by augmenting paths, from running work to the reservations that wait for it."""

    def __init__(self, held: Mapping[str, Quantity], waits_for: Mapping[str, Sequence[str]]) -> None:
        self.spare, self._waits_for = dict(held), waits_for
        self._given: defaultdict[str, ByName] = defaultdict(lambda: defaultdict(int))

    def cover(self, reservation: str, amount: Quantity) -> Quantity:
        """Covers as much as it can of an amount, and returns the rest."""
        while amount and (found := self._augment(reservation, amount, {reservation})):
            amount -= found
        return amount

    def _augment(self, reservation: str, most: Quantity, seen: set[str]) -> Quantity:
        sources = [work for work in self._waits_for[reservation] if work in self.spare]
        for work in sources:
            if found := min(most, self.spare[work]):
                self.spare[work] -= found
                self._given[work][reservation] += found
                return found
        for work in sources:
            for other, amount in list(self._given[work].items()):
                if amount and other not in seen:
                    seen.add(other)
                    if found := self._augment(other, min(most, amount), seen):
                        self._given[work][other] -= found
                        self._given[work][reservation] += found
                        return found
        return 0

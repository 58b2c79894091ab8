"""What work takes of its queues."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.queues import DEVICES, lineages
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.allocation.node.mig import Geometry
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.node.terms import BaseTerm, Share, Slice, Term

Use = dict[str, Quantity]
"""Devices and resources, by the names that a quota has for them."""


class QueueUse:
    """The queues that each request and each piece of running work counts towards, and what is in use.

    `running` has by queue all that counts towards its limit, and `own` what its own work holds.
    """

    def __init__(self, cluster: Cluster, requests: Sequence[Request] = ()) -> None:
        self.queues = {queue.name: queue for queue in cluster.queues}
        self._cluster, self._towards = cluster, dict[str, tuple[str, ...]]()
        self.running: dict[str, Use] = {name: {} for name in self.queues}
        self.own: dict[str, Use] = {name: {} for name in self.queues}
        if not self.queues:
            return
        asked = [*requests, *(work.asks for work in cluster.running)]
        lines = {name: tuple(each.name for each in line) for name, line in lineages(cluster.queues).items()}
        self._towards = {request.name: lines.get(request.queue or "", ()) for request in asked}
        index = LabelIndex([request.labels for request in asked])
        for queue in cluster.queues:
            for place in () if queue.labels is None else index.matching(queue.labels):
                if queue.name not in (found := self._towards[asked[place].name]):
                    self._towards[asked[place].name] = (*found, queue.name)
        for work, request in zip(cluster.running, asked[len(requests) :], strict=True):
            held = self.held_by(work) if self._towards[work.name] else {}
            for name in self._towards[work.name]:
                add_to(self.running[name], held)
            if request.queue in self.queues:
                add_to(self.own[str(request.queue)], held)

    def towards(self, name: str) -> tuple[str, ...]:
        """The queues whose limits the request or work of this name counts towards."""
        return self._towards.get(name, ())

    def has_quota(self, request: Request) -> bool:
        """Whether the request's queue has a quota."""
        return request.queue in self.queues and bool(self.queues[str(request.queue)].quota)

    def is_past_quota(self, request: Request) -> bool:
        """Whether the running work of the request's queue borrows."""
        quota = self.queues[str(request.queue)].quota if self.has_quota(request) else {}
        return any(self.own[str(request.queue)].get(name, 0) > most for name, most in quota.items())

    def held_by(self, work: Work) -> Use:
        """What running work holds."""
        use: Use = {}
        for each in work.placements:
            add_to(use, {**each.resources, DEVICES: each.capacity(self._nodes[each.node])})
        return use

    def asked_by(self, request: Request) -> Use:
        """What a request with one need would hold."""
        amounts = {**request.resources, DEVICES: sum(map(self._devices, request.need))}
        return {name: amount * request.gang for name, amount in amounts.items()}

    def _devices(self, term: BaseTerm) -> Quantity:
        if isinstance(term, Slice):
            # Where cards give one name different sizes, the largest keeps every limit.
            sizes = (
                Fraction(p.size, mig.slots) for mig in self._geometries if (p := mig.profile(term.profile))
            )
            return max(sizes, default=0)
        return term.fraction if isinstance(term, Share) else term.size if isinstance(term, Term) else 0

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return {node.name: node for node in self._cluster.nodes}

    @cached_property
    def _geometries(self) -> list[Geometry]:
        return list({id(node.mig): node.mig for node in self._cluster.nodes if node.mig}.values())


def add_to(total: Use, amounts: Mapping[str, Quantity]) -> None:
    """Adds some amounts to a total."""
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount

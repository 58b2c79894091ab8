"""How other work can be in a reservation's way, or be needed by it, through its devices and its rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.own_rules import away_rules, labels_of, near_rules
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.usage import NodeUsage
from cosa_lattice.errors import InputError

_UNLABELLED = Request("any")


class Conflicts:
    """The conflicts between reservations and other work, on one cluster."""

    def __init__(self, cluster: Cluster) -> None:
        self._running, self._nodes = cluster.running, {node.name: node for node in cluster.nodes}
        self._domains: dict[str, dict[str | None, list[str]]] = {}
        self._is_selected: dict[Selector, bool] = {}

    def barred(self, holder: Reservation, request: Request) -> Iterator[str]:
        """The nodes on which a request's start would block a reservation through a rule."""
        if not (holder.request.has_rules_on_work or request.has_rules_on_work):
            return
        for label in (*_kept_apart_by(holder.request, request), *spread_across(holder.request, request)):
            yield from self.around(holder.placements, label)
        for rule, _ in near_rules(holder.request):
            # It would open the first domain, unless such work opened another before it.
            if rule.labels.matches(labels_of(request)) and not self._runs(rule.labels):
                yield from self._nodes.keys() - self.around(holder.placements, rule.within)

    def _runs(self, selector: Selector) -> bool:
        if selector not in self._is_selected:
            self._is_selected[selector] = any(selector.matches(labels_of(asked(w))) for w in self._running)
        return self._is_selected[selector]

    def around(self, placements: Sequence[Placement], label: str) -> set[str]:
        """The nodes that share a value of a label with any of some placements."""
        if label not in self._domains:
            self._domains[label] = {}
            for node in self._nodes.values():
                self._domains[label].setdefault(node.domain(label), []).append(node.name)
        values = {self._nodes[each.node].domain(label) for each in placements} - {None}
        return {name for value in values for name in self._domains[label][value]}

    def clash(self, one: Reservation, other: Reservation) -> bool:
        """Whether the start of either of two reservations would block the other. Amounts aside."""
        return self.share_a_device(one.placements, other.placements) or any(
            not _nodes_of(second.placements).isdisjoint(self.barred(first, second.request))
            for first, second in ((one, other), (other, one))
        )

    def in_the_way(self, holder: Reservation) -> Iterator[Work]:
        """The running work on a reservation's devices, or that an anti-affinity keeps it apart from."""
        nodes = _nodes_of(holder.placements)
        for work in self._running:
            is_there = any(each.node in nodes for each in work.placements)
            if (is_there and self.share_a_device(work.placements, holder.placements)) or self._are_together(
                work, holder, _kept_apart_by(holder.request, asked(work))
            ):
                yield work

    def crowding(self, holder: Reservation) -> Iterator[Work]:
        """The running work that counts against a reservation's spreads in its domains."""
        for work in self._running if holder.request.spread else ():
            if self._are_together(work, holder, spread_across(holder.request, asked(work))):
                yield work

    def _are_together(self, work: Work, holder: Reservation, labels: Iterable[str]) -> bool:
        return any(_nodes_of(work.placements) & self.around(holder.placements, label) for label in labels)

    def share_a_device(self, first: Sequence[Placement], second: Sequence[Placement]) -> bool:
        """Whether two lists of placements exclude each other on some device. Shares are only amounts."""
        by_node: dict[str, list[Placement]] = {}
        for each in second:
            by_node.setdefault(each.node, []).append(each)
        pairs = ((one, other) for one in first for other in by_node.get(one.node, ()))
        for one, other in pairs:
            if set(one.devices) & set(other.devices) and None in (one.share, other.share):
                usage = NodeUsage(self._nodes[one.node])
                try:
                    usage.take(replace(one, resources={}))
                    usage.take(replace(other, resources={}))
                except InputError:
                    return True
        return False


def asked(work: Work) -> Request:
    """The request of running work, for its labels and rules alone."""
    return work.request or _UNLABELLED


def _nodes_of(placements: Sequence[Placement]) -> set[str]:
    return {each.node for each in placements}


def _kept_apart_by(one: Request, other: Request) -> Iterator[str]:
    """The node label of each anti-affinity that either of two requests has against the other."""
    for holder, match in ((one, other), (other, one)):
        for rule, _ in away_rules(holder) if holder.has_rules_on_work else ():
            if rule.labels.matches(labels_of(match)):
                yield rule.within


def spread_across(holder: Request, other: Request) -> list[str]:
    """The node label of each spread of `holder` that counts another request."""
    return [each.across for each in holder.spread if each.labels.matches(labels_of(other))]


def helps(other: Request, request: Request) -> bool:
    """Whether a request may need other work to run: as a member of its gang, or to be near it."""
    gang = request.member_of
    return bool(gang and other.member_of and other.member_of.name == gang.name) or any(
        each.labels.matches(labels_of(other)) for each in request.near
    )


def relies_on(request: Request, other: Request) -> bool:
    """Whether a request's start could break a rule if other work stopped."""
    return request.has_rules_on_work and (helps(other, request) or bool(spread_across(request, other)))

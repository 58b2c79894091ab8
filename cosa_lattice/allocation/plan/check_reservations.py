"""Checks that reservations keep their promise, sharing no search and no accounts with what makes them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.own_rules import labels_of
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Turn, awaited, has_room, turns
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.plan.check import Checker, IllegalPlan, check_request
from cosa_lattice.errors import InputError


def check_reservations(cluster: Cluster, closed: frozenset[str] = frozenset()) -> None:
    """Raises IllegalPlan unless each reservation could start once the work that it waits for is released."""
    for turn in filter(has_room, turns(cluster.reservations)):
        if fault := broken_promise(cluster, turn, closed):
            raise IllegalPlan(f"the reservation of {turn[0].name} does not hold: {fault}")
    _check_together(cluster, ())


def check_honoured(cluster: Cluster, started: Collection[str]) -> None:
    """Raises IllegalPlan if the running work of these names started, or moved, in a reservation's way."""
    reserved = [each for each in cluster.reservations if each.placements]
    new = [work for work in cluster.running if work.name in started]
    if not (reserved and new):
        return
    _check_together(cluster, started)
    nodes = {node.name: node for node in cluster.nodes}
    for turn in turns(reserved):
        # What it must be near, or is spread with, may have left a drained node. No start is to blame.
        plain = [replace(r, request=replace(r.request, near=(), spread=(), member_of=None)) for r in turn]
        for fault in filter(None, (broken_promise(cluster, tuple(plain)), *_crowding(turn, new, nodes))):
            raise IllegalPlan(f"it blocks the reservation of {turn[0].name}: {fault}")


def _crowding(turn: Turn, new: Sequence[Work], nodes: Mapping[str, Node]) -> Iterator[str]:
    for each in turn:
        for spread in each.request.spread:
            domains = {nodes[placement.node].domain(spread.across) for placement in each.placements}
            for work in new:
                if spread.labels.matches(labels_of(work.asks)) and any(
                    nodes[placement.node].domain(spread.across) in domains for placement in work.placements
                ):
                    yield f"{work.name} counts against its spread across {spread.across}"


def _check_together(cluster: Cluster, started: Collection[str]) -> None:
    usages = cluster.usage(without=awaited(cluster.reservations).difference(started))
    for each in cluster.reservations:
        try:
            for placement in each.placements:
                usages[placement.node].take(placement)
        except InputError as error:
            raise IllegalPlan(f"the room that is reserved for {each.name} is taken: {error}") from None


def broken_promise(cluster: Cluster, turn: Turn, closed: frozenset[str] = frozenset()) -> str | None:
    """Why a turn could not start in its room once the work that it waits for is released; or None."""
    nodes = {node.name: node for node in cluster.nodes}
    own = {placement.node for each in turn for placement in each.placements}
    for placement in (placement for each in turn for placement in each.placements):
        if placement.node not in nodes:
            return f"the cluster has no node {placement.node}"
        if absent := set(placement.devices).difference(range(nodes[placement.node].devices)):
            return f"{placement.node} has no device {min(absent)}"
        if broken := set(placement.devices).intersection(nodes[placement.node].busy):
            return f"device {min(broken)} of {placement.node} is busy"
    gone, is_ruled = awaited(turn), bool(cluster.queues) or any(r.request.has_rules_on_work for r in turn)
    staying = tuple(
        work
        for work in cluster.running
        if work.name not in gone
        and (
            is_ruled
            or (work.request and work.request.has_rules_on_work)
            or any(placement.node in own for placement in work.placements)
        )
    )
    used = own.union(placement.node for work in staying for placement in work.placements)
    relevant = tuple(node for node in cluster.nodes if is_ruled or node.name in used)
    try:
        then = Cluster(relevant, staying, queues=cluster.queues)
        Checker(then, [each.request for each in turn], disruption=Disruption(closed=closed)).check(
            [each.placements for each in turn],
            ranks={each.name: rank_served(each.request, each.placements, nodes) for each in turn},
        )
    except IllegalPlan as error:
        return str(error).removeprefix(f"request {turn[0].name}: ")
    return None


def rank_served(request: Request, placements: Sequence[Placement], nodes: dict[str, Node]) -> int:
    """The place in `any_of` of the first need that the placements serve, or else 0."""
    for rank, each in enumerate(request.alternatives if request.any_of else ()):
        with suppress(IllegalPlan):
            check_request(each, placements, nodes)
            return rank
    return 0

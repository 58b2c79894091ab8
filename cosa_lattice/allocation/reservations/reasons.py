"""The refusals that only a reservation explains."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch, quiet_batch
from cosa_lattice.allocation.batch.pieces import RequestClass
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.plan.refusals import STILL_FITS, Refusal, unexplained
from cosa_lattice.allocation.plan.rule_refusals import nodes_with_room
from cosa_lattice.allocation.reservations.amounts import Amounts
from cosa_lattice.allocation.reservations.conflicts import Conflicts
from cosa_lattice.allocation.reservations.fitting import optimum
from cosa_lattice.allocation.reservations.partial_plan import PartialPlan
from cosa_lattice.allocation.results import Plan
from cosa_lattice.allocation.search.backtracking_fit import BacktrackingFit
from cosa_lattice.allocation.time_limit import OutOfTime, in_time
from cosa_lattice.stopping import Deadline

MOST_SEARCHES = 4
"""How often the optimum is asked which refused requests a move or an eviction would have served."""
_BY_A_RULE: Refusal = (
    "displaced",
    "other requests took its place: a rule keeps it from starting after them",
)


def with_reserved_causes(plan: Plan, whole: Batch, rest: Plan, done: PartialPlan, deadline: Deadline) -> Plan:
    """The plan, with the cause `reserved` for each refused request that would fit but for a reservation.

    `plan` is of the `whole` batch, and ends as `done`. `rest` is what the search made of the unreserved room.
    """
    unsure = {d.name for d in rest.requests if d.cause == "time_limit" or STILL_FITS in (d.reason or "")}
    refused: dict[RequestClass, Request] = {}
    found: dict[RequestClass, Refusal] = {}
    for each, options in zip(plan.requests, whole.options_of, strict=False):
        if each.cause not in (None, "never_fits", "blocked") and each.name not in unsure:
            refused.setdefault(c := whole.class_of[options[0]], each.request)
            if STILL_FITS in (each.reason or ""):
                found[c] = unexplained()
    namer, waiting = _Namer(whole, done), [d.request for d in plan.requests if not d.served]
    with suppress(OutOfTime):
        fitting = dict(_would_fit(done, waiting, refused))
        if rest.status == "optimal" and done.may_stop_work:
            fitting.update(
                _would_fit_with_stops(done, {c: r for c, r in refused.items() if c not in fitting}, deadline)
            )
        found = dict.fromkeys(found, _BY_A_RULE)
        for c, nodes in fitting.items():
            if reason := namer.reason(refused[c], nodes):
                found[c] = "reserved", reason
    firsts = (whole.class_of[options[0]] for options in whole.options_of)
    decisions = tuple(
        replace(each, cause=found[c][0], reason=found[c][1]) if c in found and not each.served else each
        for each, c in zip(plan.requests, firsts, strict=False)
    )
    classes = (c for c in whole.classes if c is c.siblings[0] and not c.resident)
    totals = tuple(
        replace(each, reason=found[c][1]) if c in found else each
        for each, c in zip(plan.classes, classes, strict=True)
    )
    return replace(plan, requests=decisions, classes=totals)


def _would_fit(
    done: PartialPlan, waiting: Sequence[Request], refused: dict[RequestClass, Request]
) -> Iterator[tuple[RequestClass, set[str]]]:
    """The refused classes that fit after the plan if nothing is reserved, and each one's nodes with room."""
    if not refused:
        return
    batch = quiet_batch(
        done.cluster, waiting, Disruption(closed=done.disruption.closed), done.side_constraints
    )
    fit, free = BacktrackingFit(batch, [None] * len(batch.class_of)), FreeCapacity(batch.states)
    options = {request.name: each for request, each in zip(waiting, batch.options_of, strict=True)}
    for c, request in in_time(refused.items()):
        for option in options[request.name]:
            if fit.would_take(option) and (c.gang is None or fit.would_take_with_its_gang(option)):
                classes = batch.gangs[c.gang].waiting if c.gang else [batch.class_of[option]]
                nodes = nodes_with_room(free, {piece for each in classes for piece in each.demand.counts})
                yield c, {batch.cluster.nodes[number].name for number in nodes.nonzero()[0]}
                break


def _would_fit_with_stops(
    done: PartialPlan, refused: dict[RequestClass, Request], deadline: Deadline
) -> Iterator[tuple[RequestClass, set[str]]]:
    """Those that further moves or evictions would serve if nothing were reserved, and their nodes."""
    own_room = {each.name for each in done.cluster.reservations if each.placements}
    left = {r.name: (c, r) for c, r in refused.items() if r.name not in own_room and not r.member_of}
    cluster, disruption = done.left(())
    for _ in range(MOST_SEARCHES if own_room else 0):
        if not left or deadline.passed:
            return
        requests = [request for _, request in left.values()]
        batch = quiet_batch(
            cluster, requests, replace(disruption, drained=frozenset()), done.side_constraints
        )
        if not (starts := optimum(batch, deadline).starts):
            return
        for name, placements in starts.items():
            yield left.pop(name)[0], {each.node for each in placements}


class _Namer:
    """Names the reservations that keep a request from some nodes."""

    def __init__(self, whole: Batch, done: PartialPlan) -> None:
        cluster, self._may_stop_work = done.cluster, done.may_stop_work
        self._use, self._conflicts = whole.queue_use, Conflicts(cluster)
        self._reserved = [each for each in cluster.reservations if each.placements]
        self._limits = {c.owner for c in Amounts(cluster, self._reserved).needed if c.kind == "limit"}

    def reason(self, request: Request, nodes: Collection[str]) -> str | None:
        """Why a request that would fit on `nodes` is refused; None if no reservation is in its way."""
        others = [each for each in self._reserved if each.name != request.name]
        names: dict[str, list[str]] = {}
        for each in others:
            if words := self._how(each, request, nodes):
                names.setdefault(words, []).append(each.name)
        if others and not names and self._may_stop_work:
            names["work would have to stop that is kept for the reservation of"] = [r.name for r in others]
        ways = ", and ".join(f"{words} {some_names(some)}" for words, some in names.items())
        return f"it would fit, but {ways}" if ways else None

    def _how(self, holder: Reservation, request: Request, nodes: Collection[str]) -> str | None:
        if any(node in nodes for node in self._conflicts.barred(holder, request)):
            return "by a rule it would block the reservation of"
        needs_devices = bool(request.need or request.any_of)
        there = (each for each in holder.placements if each.node in nodes)
        if any((needs_devices and p.devices) or p.resources.keys() & request.resources.keys() for p in there):
            return "the room is reserved for"
        if self._limits.intersection(self._use.towards(request.name), self._use.towards(holder.name)):
            return "part of a queue's limit is reserved for"
        return None

"""The refusals that only a reservation explains."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.plan.refusals import STILL_FITS, Refusal
from cosa_lattice.allocation.plan.rule_refusals import nodes_with_room
from cosa_lattice.allocation.reservations.amounts import Amounts
from cosa_lattice.allocation.reservations.conflicts import Conflicts
from cosa_lattice.allocation.reservations.fitting import optimum, quiet_batch
from cosa_lattice.allocation.reservations.partial_plan import PartialPlan
from cosa_lattice.allocation.results import Plan
from cosa_lattice.allocation.search.backtracking_fit import BacktrackingFit
from cosa_lattice.allocation.time_limit import OutOfTime, in_time
from cosa_lattice.stopping import Deadline

MOST_SEARCHES = 4
"""How often the optimum is asked which refused requests a move or an eviction would have served."""


def with_reserved_causes(
    plan: Plan, whole: Batch, assignment: Assignment, rest: Plan, done: PartialPlan, deadline: Deadline
) -> Plan:
    """The plan, with the cause `reserved` for each refused request that would fit but for a reservation.

    `plan` is that of `assignment` and ends as `done`. `rest` is what the search made of the unreserved room.
    """
    unsure = {d.name for d in rest.requests if d.cause == "time_limit" or STILL_FITS in (d.reason or "")}
    refused: dict[RequestClass, int] = {}
    for owner, each in enumerate(plan.requests):
        if each.cause not in (None, "never_fits", "blocked") and each.name not in unsure:
            refused.setdefault(whole.class_of[whole.options_of[owner][0]], owner)
    namer, found = _Namer(whole, done.cluster), dict[RequestClass, Refusal]()
    with suppress(OutOfTime):
        for c, nodes in _would_fit(whole, assignment, refused):
            found[c] = namer.refusal(whole.requests[refused[c]], nodes)
        if rest.status == "optimal" and (done.disruption.moves or done.disruption.preempt):
            others = {c: whole.requests[owner] for c, owner in refused.items() if c not in found}
            for c, nodes in _would_fit_with_stops(done, others, deadline):
                found[c] = namer.refusal(others[c], nodes)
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
    whole: Batch, assignment: Assignment, refused: dict[RequestClass, int]
) -> Iterator[tuple[RequestClass, set[str]]]:
    """The refused classes that fit beside the plan if nothing is reserved, and each one's nodes with room."""
    fit = BacktrackingFit(whole, assignment)
    free = FreeCapacity(fit.nodes.states)
    for c, owner in in_time(refused.items()):
        for option in whole.options_of[owner]:
            if fit.would_take(option) and (c.gang is None or fit.would_take_with_its_gang(option)):
                classes = whole.gangs[c.gang].waiting if c.gang else [whole.class_of[option]]
                nodes = nodes_with_room(free, {piece for each in classes for piece in each.demand.counts})
                yield c, {whole.cluster.nodes[number].name for number in nodes.nonzero()[0]}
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

    def __init__(self, whole: Batch, cluster: Cluster) -> None:
        self._use, self._conflicts = whole.queue_use, Conflicts(cluster)
        self._reserved = [each for each in cluster.reservations if each.placements]
        self._limits = {c.owner for c in Amounts(cluster, self._reserved).needed if c.kind == "limit"}

    def refusal(self, request: Request, nodes: Collection[str]) -> Refusal:
        """The refusal of a request that would fit on `nodes`."""
        queues = self._limits.intersection(self._use.towards(request.name))
        ways: dict[str, Sequence[Reservation]] = {
            "the room is reserved for": [
                r for r in self._reserved if any(p.node in nodes for p in r.placements)
            ],
            "a rule would then block the reservation of": [
                r for r in self._reserved if any(n in nodes for n in self._conflicts.barred(r, request))
            ],
            "the limit of a queue is reserved for": [
                r for r in self._reserved if queues.intersection(self._use.towards(r.name))
            ],
            "work would have to stop that is needed by the reservation of": self._reserved,
        }
        found = [f"{words} {some_names([r.name for r in some])}" for words, some in ways.items() if some]
        if not found:
            return "displaced", "other requests took its place: it would break a rule of one that was carried"
        return "reserved", f"it would fit, but {', or '.join(found[:-1] or found)}"

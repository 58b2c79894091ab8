"""A plan that is made in steps, which together are one legal plan: all stops, then all starts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.reservations.conflicts import Conflicts, asked, relies_on, spread_across
from cosa_lattice.allocation.reservations.fitting import Outcome, only_starts
from cosa_lattice.allocation.reservations.unreserved import unreserved


@dataclass(frozen=True)
class PartialPlan:
    """A plan that is made in steps, and what it leaves to the next step.

    `cluster` has the steps so far applied, and `disruption` and `side_constraints` what is left of each.
    `started` is the work that they started or moved, and `past_limits` each queue and resource whose limit
    was passed before them.
    """

    cluster: Cluster
    disruption: Disruption
    side_constraints: tuple[SideConstraint, ...]
    past_limits: frozenset[tuple[str, str]]
    outcome: Outcome
    started: tuple[Work, ...] = ()
    evicted_gangs: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cluster: Cluster, disruption: Disruption, side: Sequence[SideConstraint]) -> PartialPlan:
        """The plan that has done nothing yet."""
        held = QueueUse(cluster).running
        limits = ((queue.name, *each) for queue in cluster.queues for each in queue.limit.items())
        past = frozenset((queue, name) for queue, name, most in limits if held[queue].get(name, 0) > most)
        return cls(cluster, disruption, tuple(side), past, only_starts({}))

    @property
    def may_stop_work(self) -> bool:
        """Whether a further step may move or evict running work for a request."""
        return bool(self.disruption.moves or self.disruption.preempt)

    def may_stop_work_for(self, requests: Sequence[Request]) -> bool:
        """The same for some requests. With no quotas, only work of a lower priority is evicted."""
        if self.disruption.moves or not self.disruption.preempt:
            return self.may_stop_work
        highest = max(each.priority for each in requests)
        return any(queue.quota for queue in self.cluster.queues) or any(
            asked(work).priority < highest for work in self.cluster.running
        )

    def after(self, step: Outcome, requests: Sequence[Request]) -> PartialPlan:
        """The plan with one more step, which serves some of `requests`."""
        if not (step.starts or step.moves or step.evictions):
            return replace(self, outcome=self.outcome.then(step))
        cluster, disruption = self.cluster, self.disruption
        stopped = [work for work in cluster.running if work.name in step.moves or work.name in step.evictions]
        served = [each for each in requests if each.name in step.starts]
        new = [replace(work, placements=step.moves[work.name]) for work in stopped if work.name in step.moves]
        new += [Work(each.name, step.starts[each.name], request=each) for each in served]
        chosen = {work.name for work in stopped if not disruption.drains(work)}
        # Work that leaves a drained node may still be in the way, in its queue.
        gone = chosen | step.evictions
        budgets = (
            replace(each, allowed=each.allowed - sum(each.labels.matches(asked(w).labels) for w in stopped))
            for each in cluster.budgets
        )
        gangs = {each.member_of.name for each in served if each.member_of}
        cluster = replace(
            cluster,
            running=(*(w for w in cluster.running if w.name not in gone and w.name not in step.moves), *new),
            budgets=tuple(budgets),
            reservations=tuple(
                _after(r, gone, gangs) for r in cluster.reservations if r.name not in step.starts
            ),
        )
        broken_up = (asked(work).member_of for work in stopped if work.name in step.evictions)
        return replace(
            self,
            cluster=cluster,
            disruption=replace(disruption, moves=disruption.moves - len(chosen & step.moves.keys())),
            side_constraints=tuple(replace(c, limit=c.left_after(served)) for c in self.side_constraints),
            outcome=self.outcome.then(step),
            started=(*self.started, *new),
            evicted_gangs=self.evicted_gangs.union(gang.name for gang in broken_up if gang),
        )

    def left(self, reservations: Sequence[Reservation]) -> tuple[Cluster, Disruption]:
        """What the next step is given, so that it honours `reservations` and all steps are one legal plan."""
        conflicts, names = Conflicts(self.cluster), {work.name for work in self.started}
        ruled = [work for work in self.started if asked(work).has_rules_on_work]

        def also_barred(request: Request) -> Iterator[str]:
            if request.member_of and request.member_of.name in self.evicted_gangs:
                yield from (node.name for node in self.cluster.nodes)
            # In one plan, work that starts under any spread counts against every other.
            for work in ruled if request.spread else ():
                if _spreads(request) != _spreads(asked(work)):
                    for label in spread_across(asked(work), request):
                        yield from conflicts.around(work.placements, label)

        names.update(
            work.name
            for work in self.cluster.running
            for each in ruled
            if relies_on(asked(each), asked(work))
        )
        cluster, disruption = unreserved(self.cluster, reservations, self.disruption, also_barred, names)
        if self.past_limits:
            queues = (
                replace(q, limit={n: 0 if (q.name, n) in self.past_limits else x for n, x in q.limit.items()})
                for q in cluster.queues
            )
            cluster = replace(cluster, queues=tuple(queues))
        return cluster, disruption


def _spreads(request: Request) -> object:
    return request.spread, request.where, request.tolerates


def _after(reservation: Reservation, gone: set[str], gangs: set[str]) -> Reservation:
    """A reservation once some work is out of its way. If its gang started without it, it needs new room."""
    if (gang := reservation.request.member_of) and gang.name in gangs:
        return replace(reservation, placements=(), waits_for=())
    if gone.isdisjoint(reservation.waits_for):
        return reservation
    return replace(reservation, waits_for=tuple(name for name in reservation.waits_for if name not in gone))

"""Checks each decision of a replay against queues and gangs, and against what it may do to running work."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.gangs import least_of
from cosa_lattice.allocation.batch.queue_use import QueueUse, Use, add_to
from cosa_lattice.allocation.batch.queues import DEVICES
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.replay.checker.times import Decision, JobRun
from cosa_lattice.allocation.replay.trace import Settings


class Queues:
    """What counts towards each queue's limit, and what its own work holds."""

    def __init__(self, cluster: Cluster, requests: Sequence[Request]) -> None:
        self._nodes = {node.name: node for node in cluster.nodes}
        self._queues = {queue.name: queue for queue in cluster.queues}
        self._towards = QueueUse(cluster, requests).towards
        self._counted: dict[str, Use] = {name: {} for name in self._queues}
        self._own: dict[str | None, Use] = {name: {} for name in self._queues}

    def count(self, each: JobRun, sign: int) -> None:
        """Adds what a run holds, or with a `sign` of -1 takes it away."""
        if names := self._towards(each.request.name):
            held = {key: sign * amount for key, amount in self._held(each).items()}
            for name in names:
                add_to(self._counted[name], held)
            add_to(self._own.get(each.request.queue, {}), held)

    def use_before(self, decision: Decision) -> dict[str, Use]:
        """What now counts towards each limit that a decision adds to."""
        runs = (*decision.started, *decision.started_again)
        return {name: dict(self._counted[name]) for each in runs for name in self._towards(each.request.name)}

    def borrowers(self, runs: Sequence[JobRun]) -> set[int]:
        """The places of the jobs, among some that run, whose queues are past their quotas."""
        return {
            each.place
            for each in runs
            if any(
                self._own[each.request.queue].get(key, 0) > most for key, most in self._quota(each).items()
            )
        }

    def within_quota(self, runs: Sequence[JobRun]) -> list[JobRun]:
        """Those of some new runs that each fit in a quota, beside the queue's running work."""

        def fits(each: JobRun) -> bool:
            quota, own = self._quota(each), self._own[each.request.queue]
            held = self._held(each).items()
            return all(
                own.get(key, 0) + amount <= quota[key] for key, amount in held if amount and key in quota
            )

        return [each for each in runs if self._quota(each) and fits(each)]

    def start(self, decision: Decision, before: dict[str, Use]) -> Iterator[str]:
        """Counts a decision's new runs, and gives the words for each limit that it passes.

        Work that has passed a limit `before` may stay or move, but none may join it.
        """
        for each in (*decision.started, *decision.started_again):
            self.count(each, 1)
        for each in decision.started:
            if not each.work and each.request.queue is not None and each.request.queue not in self._queues:
                yield f"{each.request.name} starts in an unknown queue"
        for name, use in before.items():
            for key, limit in self._queues[name].limit.items():
                old = use.get(key, 0)
                joins = (
                    name in self._towards(r.request.name) and self._held(r).get(key) for r in decision.started
                )
                if self._counted[name].get(key, 0) > max(limit, old) or (old > limit and any(joins)):
                    yield f"the limit on {key} of queue {name} is passed"

    def _quota(self, each: JobRun) -> Use:
        queue = self._queues.get(each.request.queue or "")
        return dict(queue.quota) if queue else {}

    def _held(self, each: JobRun) -> Use:
        held: Use = {}
        for placement in each.run.placements:
            add_to(held, {**placement.resources, DEVICES: placement.capacity(self._nodes[placement.node])})
        return held


class Gangs:
    """How many members of each `member_of` gang run, and how many are done."""

    def __init__(self, requests: Sequence[Request]) -> None:
        members: dict[str, list[Request]] = {}
        for request in requests:
            if request.member_of:
                members.setdefault(request.member_of.name, []).append(request)
        self._least = {name: least_of(own) for name, own in members.items()}
        self._running, self._done = Counter[str](), Counter[str]()

    def count(self, each: JobRun, sign: int) -> None:
        """Adds a run, or with a `sign` of -1 takes it away."""
        if gang := each.request.member_of:
            self._running[gang.name] += sign

    def finish(self, each: JobRun) -> None:
        """Notes that a job is done."""
        if gang := each.request.member_of:
            self._done[gang.name] += 1

    def start(self, decision: Decision) -> Iterator[str]:
        """Counts a decision's new runs, and gives the words for each gang that it does not keep whole."""
        for each in (*decision.started, *decision.started_again):
            self.count(each, 1)
        for each in decision.evicted:
            if (gang := each.request.member_of) and self._running[gang.name]:
                yield f"gang {gang.name} is evicted in part"
        for each in decision.started:
            gang = each.request.member_of
            if gang and self._running[gang.name] + self._done[gang.name] < self._least[gang.name]:
                yield f"gang {gang.name} starts with too few members"


class Stops:
    """The moves and evictions of one time. `moves` and the budgets hold for all its decisions together."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._budgets, self._settings = cluster.budgets, settings
        self._time, self._moves, self._spent = -math.inf, 0, Counter[str]()

    def faults_of(
        self, decision: Decision, borrowers: Collection[int], within_quota: Sequence[JobRun]
    ) -> Iterator[str]:
        """Counts a decision's moves and evictions, and gives the words for each that is not allowed.

        `borrowers` are the places of the evicted jobs that may have borrowed, and `within_quota` the new runs
        that may take a quota back.
        """
        if decision.time != self._time:
            self._time, self._moves, self._spent = decision.time, 0, Counter()
        stopped = [*decision.moved, *decision.evicted]
        yield from (f"{each.request.name} is pinned" for each in stopped if each.work and each.work.pinned)
        self._moves += len(decision.moved)
        if self._moves > self._settings.moves:
            yield "there are too many moves"
        for budget in self._budgets:
            self._spent[budget.name] += sum(budget.labels.matches(each.request.labels) for each in stopped)
            if self._spent[budget.name] > budget.allowed:
                yield f"the disruption budget {budget.name} is passed"
        highest = max((each.request.priority for each in decision.started), default=-math.inf)
        reclaiming = {each.request.priority for each in within_quota}
        for place, request, _, _ in decision.evicted:
            if not self._settings.preempt:
                yield f"{request.name} may not be evicted"
            if not (highest > request.priority or (request.priority in reclaiming and place in borrowers)):
                yield f"{request.name} is evicted for no work of a higher priority, or within its quota"

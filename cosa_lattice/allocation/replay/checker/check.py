"""Checks the log of a replay, decision by decision, sharing nothing with the methods.

It works on names, labels and the user's own amounts. A decision costs as much as it changes.
"""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay.checker.limits import Gangs, Queues, Stops
from cosa_lattice.allocation.replay.checker.nodes import Bookings
from cosa_lattice.allocation.replay.checker.rules import Rules
from cosa_lattice.allocation.replay.checker.times import Decision, JobRun, decisions_of
from cosa_lattice.allocation.replay.log import Log
from cosa_lattice.allocation.replay.trace import Settings, Trace


def check(trace: Trace, settings: Settings, log: Log) -> None:
    """Raises IllegalPlan unless each job runs its length, and each decision keeps every rule of a plan."""
    at_start, decisions = decisions_of(trace, settings, log)
    cluster = _RunningWork(trace, settings)
    for each in at_start:
        cluster.add_running(each)
    for decision in decisions:
        for fault in cluster.faults_of(decision):
            raise IllegalPlan(f"at {decision.time:.15g} s, {fault}")


class _RunningWork:
    """What runs on the cluster, kept from one decision to the next."""

    def __init__(self, trace: Trace, settings: Settings) -> None:
        requests = [job.request for job in (*trace.jobs, *trace.running)]
        self._bookings = Bookings(trace.cluster.nodes)
        self._rules = Rules(trace.cluster.nodes, requests)
        self._queues = Queues(trace.cluster, requests[: len(trace.jobs)])
        self._gangs = Gangs(requests)
        self._stops = Stops(trace.cluster, settings)

    def add_running(self, each: JobRun) -> None:
        """Adds work that runs from the start. No rule binds it."""
        self._bookings.take(each)
        self._rules.count(each, 1)
        self._queues.count(each, 1)
        self._gangs.count(each, 1)

    def faults_of(self, decision: Decision) -> Iterator[str]:
        """Carries out a decision, after the ends that come before it, and gives the words for its faults."""
        for each in decision.ended:
            self._remove(each)
            self._gangs.finish(each)
        before = self._queues.use_before(decision)
        borrowers = self._queues.borrowers(decision.evicted)
        for each in (*decision.moved, *decision.evicted):
            self._remove(each)
        yield from self._bookings.start([*decision.started, *decision.started_again])
        if decision.moved or decision.evicted:
            within_quota = self._queues.within_quota(decision.started)
            yield from self._stops.faults_of(decision, borrowers, within_quota)
        yield from self._queues.start(decision, before)
        yield from self._gangs.start(decision)
        yield from self._rules.start([*decision.started, *decision.started_again])

    def _remove(self, each: JobRun) -> None:
        self._bookings.release(each)
        self._rules.count(each, -1)
        self._queues.count(each, -1)
        self._gangs.count(each, -1)

"""The way into the waiting lines and out of them. A gang's members are held back until enough are there."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cosa_lattice.allocation.replay.engine.as_batch import BatchPlan
from cosa_lattice.allocation.replay.engine.gangs import LiveGang, gangs_of
from cosa_lattice.allocation.replay.engine.job_types import Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit, depends_on_the_order
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line, Waiting

_IN_THE_END = 1e300
"""A time by which all work has ended that ever does."""
_NO_MEMBERS: dict[int, Holding] = {}


class Admission:
    """Keeps the waiting lines and the gangs in step with the cluster. `order` is that of arrival."""

    def __init__(self, cluster: LiveCluster, waiting: Waiting) -> None:
        self._cluster, self._waiting, jobs = cluster, waiting, cluster.jobs
        requests = range(len(cluster.trace.jobs))
        self.order = [*cluster.running, *sorted(requests, key=lambda job: jobs[job].arrives)]
        self._positions = {job: position for position, job in enumerate(self.order)}
        self.gangs = gangs_of(cluster)
        self._fits_in_the_end: dict[Line, bool] = {}

    def arrive(self, job: int) -> None:
        """Lets a job wait, for the first time or after an eviction."""
        if gang := self.gangs.get(job):
            gang.held_back.append(job)
            self._regroup(gang)
        else:
            self._enqueue(self._placeable((job,), (job,)))

    def started(self, entry: Entry) -> None:
        """Takes an entry that has started out of its line."""
        self._waiting.remove(entry)
        entry.line.longest_wait = max(entry.line.longest_wait, self._cluster.now - entry.arrives)
        if gang := self.gangs.get(entry.jobs[0]):
            del gang.queued[entry.position]
            gang.running.update((job, self._cluster.running[job].holding) for job in entry.jobs)
            if len(entry.jobs) > 1:
                self._regroup(gang)

    def left(self, job: int, holding: Holding, is_done: bool) -> None:
        """Notes that a job has left its nodes."""
        self._waiting.note_room(holding)
        if gang := self.gangs.get(job):
            del gang.running[job]
            gang.least -= is_done

    def carry_out(self, plan: BatchPlan) -> None:
        """Makes all of a plan's stops, and then all its starts."""
        cluster = self._cluster
        for job in (*plan.moved, *plan.evicted):
            self.left(job, cluster.stop(job, "move" if job in plan.moved else "eviction"), is_done=False)
        gangs = dict.fromkeys(self.gangs[job] for job in (*plan.served, *plan.evicted) if job in self.gangs)
        for gang in gangs:
            self._dequeue(gang)
            gang.held_back = [job for job in gang.held_back if job not in plan.served]
        for job in plan.served.keys() - self.gangs.keys():
            self._waiting.remove(self._entry((job,)))
        for job, holding in (plan.moved | plan.served).items():
            cluster.present.add(holding)
            cluster.start(job, holding)
            if job in self.gangs:
                self.gangs[job].running[job] = holding
        for job in plan.evicted:
            self.arrive(job)
        for gang in gangs:
            self._regroup(gang)

    def _dequeue(self, gang: LiveGang) -> None:
        gang.held_back = gang.waiting
        while gang.queued:
            self._waiting.remove(gang.queued.popitem()[1])

    def _regroup(self, gang: LiveGang) -> None:
        """Queues as one the smallest members that are enough; or, if enough run, each by itself."""
        missing = gang.least - len(gang.running)
        first = next(iter(gang.queued.values()), None)
        if first and len(first.jobs) == missing > 1 and self._fits_in_the_end.get(first.line):
            return
        if missing > 1 or (first and len(first.jobs) > 1):
            self._dequeue(gang)
        if len(gang.held_back) < missing:
            return
        members = sorted(gang.held_back, key=lambda job: (self._devices(job), self._positions[job]))
        if missing > 1:
            groups = [self._placeable(tuple(reversed(members[:missing])), members)]
        else:
            groups = [self._placeable((job,), (job,)) for job in members]
        queued = {job for jobs in groups for job in jobs}
        gang.held_back = [job for job in members if job not in queued]
        gang.queued.update((entry.position, entry) for entry in map(self._enqueue, groups))

    def _devices(self, job: int) -> float:
        job_type = self._cluster.types.of[job]
        return min(each.devices for each in job_type.alternatives) if job_type.may_start else math.inf

    def _placeable(self, jobs: tuple[int, ...], among: Sequence[int]) -> tuple[int, ...]:
        """The jobs that are to wait as one: these, unless only others `among` a gang's members can start.

        A greedy fit can miss the place of unlike pieces, even once all work has ended. Their line is then
        given one from an exact search, so that it can have a reservation.
        """
        cluster, line = self._cluster, self._line(jobs)
        if len(among) == 1 and (line in self._fits_in_the_end or not depends_on_the_order(line)):
            return jobs
        if self.fits_in_the_end(line):
            return jobs
        # Work that must be near other work, or spread beside it, has no place without that work.
        needs_others = any(each.role.waits_for_others for each in line.types)
        running = None if needs_others else cluster.endless
        if served := BatchPlan(cluster, self.gangs, among, running).served:
            jobs = tuple(served)
            self._line(jobs).known_place = list(served.values())
        return jobs

    def fits_in_the_end(self, line: Line) -> bool:
        """Whether a line had a place, when that was first asked, beside only the work that never ends."""
        if line not in self._fits_in_the_end:
            in_the_end = self._cluster.at(_IN_THE_END, line.types)
            self._fits_in_the_end[line] = not line.is_set_aside and bool(FirstFit().place(in_the_end, line))
        return self._fits_in_the_end[line]

    def _line(self, jobs: tuple[int, ...]) -> Line:
        if not any(self._cluster.types.of[job].gang_domains for job in jobs):
            return self._waiting.line_of(jobs)
        # No member starts before those that wait as one, so equal gangs can share a line.
        running = self.gangs[jobs[0]].running
        return self._waiting.line_of(jobs, running if running or len(jobs) == 1 else _NO_MEMBERS)

    def _entry(self, jobs: tuple[int, ...]) -> Entry:
        cluster, last = self._cluster, max(jobs, key=self._positions.__getitem__)
        arrives = cluster.now - cluster.waited(last) if cluster.runs[last] else cluster.jobs[last].arrives
        estimate = max(cluster.estimates[job] for job in jobs)
        return Entry(self._positions[last], jobs, arrives, estimate, self._line(jobs))

    def _enqueue(self, jobs: tuple[int, ...]) -> Entry:
        self._waiting.add(entry := self._entry(jobs))
        return entry

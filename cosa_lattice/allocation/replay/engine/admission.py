"""Turns arrivals into waiting entries. A named gang's members are held back until enough are there."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.gangs import least_of
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.replay.engine.job_types import Holding, JobType
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line, Waiting


@dataclass
class LiveGang:
    """The members of one named gang. `least` goes down by one for each member that has ended."""

    least: int
    held_back: list[int] = field(default_factory=list)
    queued: dict[int, Entry] = field(default_factory=dict)
    running: dict[int, Holding] = field(default_factory=dict)


class Admission:
    """The way into the waiting lines, and out of them. `order` has the jobs in the order of arrival."""

    def __init__(self, cluster: LiveCluster, waiting: Waiting) -> None:
        self._cluster, self._waiting, jobs = cluster, waiting, cluster.jobs
        requests = range(len(cluster.trace.jobs))
        self.order = [*cluster.running, *sorted(requests, key=lambda job: jobs[job].arrives)]
        self._positions = {job: position for position, job in enumerate(self.order)}
        members: dict[str, list[Request]] = {}
        for request in cluster.types.requests:
            if request.member_of:
                members.setdefault(request.member_of.name, []).append(request)
        self.gangs = {name: LiveGang(least_of(each)) for name, each in members.items()}
        self._sizes: dict[JobType, float] = {}
        for job, (holding, _) in cluster.running.items():
            if gang := self.gang_of(job):
                gang.running[job] = holding

    def gang_of(self, job: int) -> LiveGang | None:
        """The named gang of a job."""
        member_of = self._cluster.types.requests[job].member_of
        return self.gangs[member_of.name] if member_of else None

    def arrive(self, job: int) -> None:
        """Lets a job wait, for the first time or after an eviction."""
        if gang := self.gang_of(job):
            gang.held_back.append(job)
            self._regroup(gang)
        else:
            self._enqueue((job,), None)

    def started(self, entry: Entry) -> None:
        """Takes an entry that has started out of its line."""
        self._waiting.remove(entry)
        if gang := self.gang_of(entry.jobs[0]):
            del gang.queued[entry.position]
            gang.running.update((job, self._cluster.running[job].holding) for job in entry.jobs)
            if len(entry.jobs) > 1:
                self._regroup(gang)

    def restarted(self, job: int) -> None:
        """Notes where a job that was moved now runs."""
        if gang := self.gang_of(job):
            gang.running[job] = self._cluster.running[job].holding

    def left(self, job: int, holding: Holding, is_done: bool) -> None:
        """Notes that a job has left its nodes."""
        self._waiting.note_room(holding)
        if gang := self.gang_of(job):
            del gang.running[job]
            gang.least -= is_done

    def withdraw(self, jobs: set[int]) -> None:
        """Takes jobs that were started outside a method out of their lines and gangs."""
        for line in self._waiting.all_lines.values():
            for entry in [e for e in line.entries if e.jobs[0] in jobs and not self.gang_of(e.jobs[0])]:
                self._waiting.remove(entry)
        for gang in {id(gang): gang for job in jobs if (gang := self.gang_of(job))}.values():
            self._dequeue(gang)
            gang.running.update((j, self._cluster.running[j].holding) for j in gang.held_back if j in jobs)
            gang.held_back = [job for job in gang.held_back if job not in jobs]
            self._regroup(gang)

    def _dequeue(self, gang: LiveGang) -> None:
        while gang.queued:
            entry = gang.queued.popitem()[1]
            self._waiting.remove(entry)
            gang.held_back += entry.jobs

    def _regroup(self, gang: LiveGang) -> None:
        """Queues the smallest members that are enough as one; or, if enough run, each by itself."""
        missing = gang.least - len(gang.running)
        if missing > 1 or any(len(entry.jobs) > 1 for entry in gang.queued.values()):
            self._dequeue(gang)
        if len(gang.held_back) < missing:
            return
        members = sorted(gang.held_back, key=lambda job: (self._size(job), self._positions[job]))
        groups = [tuple(members[:missing])] if missing > 1 else [(job,) for job in members]
        gang.held_back = members[missing:] if missing > 1 else []
        for jobs in groups:
            entry = self._enqueue(jobs[::-1], gang.running)
            gang.queued[entry.position] = entry

    def _size(self, job: int) -> float:
        """The devices that a member needs; infinity if it could not start even on the bare cluster."""
        job_type = self._cluster.types.of[job]
        if job_type not in self._sizes:
            bare, line = self._cluster.at(math.inf, [job_type]), Line((job_type,), None)
            fits = job_type.role.waits_for_others or FirstFit().place(bare, line)
            devices = (each.devices for each in job_type.alternatives if fits)
            self._sizes[job_type] = min(devices, default=math.inf)
        return self._sizes[job_type]

    def _enqueue(self, jobs: tuple[int, ...], beside: dict[int, Holding] | None) -> Entry:
        cluster, last = self._cluster, max(jobs, key=self._positions.__getitem__)
        held_together = any(cluster.types.of[job].gang_domains for job in jobs)
        line = self._waiting.line_of(jobs, beside if held_together else None)
        estimate = max(cluster.estimates[job] for job in jobs)
        arrives = cluster.now - cluster.waited(last) if cluster.runs[last] else cluster.jobs[last].arrives
        entry = Entry(self._positions[last], jobs, arrives, estimate, line)
        self._waiting.add(entry)
        return entry

"""The cluster of a replay: what runs on it now, until when, and what has run."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cosa_lattice.allocation.batch.roles import Role
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.plan.checked import named
from cosa_lattice.allocation.replay.engine.forecast import Forecast
from cosa_lattice.allocation.replay.engine.job_types import Holding, JobType, JobTypes
from cosa_lattice.allocation.replay.engine.snapshot import Snapshot, add_charges
from cosa_lattice.allocation.replay.log import Run, Stop
from cosa_lattice.allocation.replay.trace import Settings, Trace

ROUNDING = 2.0**-44
"""The fraction by which two sums of lengths may differ that stand for the same time."""


class Running(NamedTuple):
    """A job that runs. `due` is its end by its estimate, which is all that a method may know."""

    holding: Holding
    due: float


class LiveCluster:
    """The nodes and the running jobs, from one event to the next.

    `present` is the cluster `now`, and `estimates` has what each job is said to have left to run, as of its
    last start or stop. It counts `decisions`, `solves`, the `first_starts` of requests, and the jobs `ended`.
    """

    def __init__(self, trace: Trace, settings: Settings) -> None:
        self.trace, self.types, self._restart_cost = trace, JobTypes(trace), settings.restart_cost
        # A multiple of `every` is a time of its own, which rounding must not shift.
        self._rounding = 0.0 if settings.every else ROUNDING
        self.jobs = (*trace.jobs, *trace.running)
        self.now, self.decisions = min((job.arrives for job in self.jobs), default=0.0), 0
        self.estimates, self._lengths = [job.estimate for job in self.jobs], [job.lasts for job in self.jobs]
        self.runs: list[tuple[Run, ...]] = [()] * len(self.jobs)
        self.running: dict[int, Running] = {}
        self.just_started: list[int] = []
        self.first_starts = self.ended = self.solves = 0
        self.forecast = Forecast(self.types.bare)
        self.present = Snapshot(self.types, *self.forecast.at(self.now), list(self.types.amounts))
        self._ends: list[tuple[float, int, int]] = []
        for job, work in enumerate(trace.cluster.running, len(trace.jobs)):
            holding = self.types.held_at_start(job, work)
            self.present.add(holding)
            self.start(job, holding, work.placements)
        self.close_decision()

    def start(self, job: int, holding: Holding, placements: tuple[Placement, ...] = ()) -> None:
        """Starts a job whose holding has been put on `present`."""
        rank, due = 0, self.now + self.estimates[job]
        if alternative := holding.alternative:
            rank, placements = alternative.rank, named(self.types.nodes, alternative.demand, holding.places)
        run = Run(self.now, self.now + self._lengths[job], placements, None, rank, self.decisions)
        self.runs[job] += (run,)
        self.running[job] = Running(holding, due)
        self.forecast.add(job, holding, due)
        self.just_started.append(job)
        self.first_starts += job < len(self.trace.jobs) and len(self.runs[job]) == 1
        self.present.keep()
        if run.ends < math.inf:
            heapq.heappush(self._ends, (run.ends, job, len(self.runs[job])))

    def close_decision(self) -> None:
        """Counts the jobs that have just started as running work, to which the rules apply otherwise."""
        for job in self.just_started if self.types.rules else ():
            holding = self.running[job].holding
            self._count(self.present, holding.pieces[0].role, holding, -1)
            self._count(self.present, self.types.of[job].running_role, holding)
        self.just_started.clear()

    @staticmethod
    def _count(snapshot: Snapshot, role: Role, holding: Holding, pieces: int = 1) -> None:
        for node, _ in holding.places if role.holds or role.matches else ():
            snapshot.count(role, node, pieces)

    def end_of_instant(self, time: float) -> float:
        """The latest time that differs from a time only by rounding."""
        return time + abs(time) * self._rounding if math.isfinite(time) else time

    def seconds_until(self, time: float) -> float:
        """The longest estimate with which a job that starts now ends by a time."""
        return self.end_of_instant(time) - self.now

    @property
    def next_end(self) -> float:
        """The time at which the next job really ends. It is for the clock, and not for a method."""
        while self._ends and not self._is_under_way(*self._ends[0][1:]):
            heapq.heappop(self._ends)
        return self._ends[0][0] if self._ends else math.inf

    def _is_under_way(self, job: int, runs: int) -> bool:
        return job in self.running and len(self.runs[job]) == runs

    def end_jobs(self) -> Iterator[tuple[int, Holding]]:
        """Takes off each job that has ended by now, and yields it with what it held."""
        while self.next_end <= self.now:
            job = heapq.heappop(self._ends)[1]
            self.ended += 1
            yield job, self._take_off(job)

    def stop(self, job: int, why: Stop) -> Holding:
        """Stops a job before its end, and returns what it held. It keeps its progress."""
        *earlier, run = self.runs[job]
        self.runs[job] = (*earlier, replace(run, ends=self.now, stopped_by=why, stopped_in=self.decisions))
        self._lengths[job] = run.ends - self.now + self._restart_cost
        self.estimates[job] = self.running[job].due - self.now + self._restart_cost
        return self._take_off(job)

    def _take_off(self, job: int) -> Holding:
        holding = self.running.pop(job).holding
        for node in {node for node, _ in holding.places}:
            self.present.set_state(node, self.forecast.remove(job, node))
        self._count(self.present, self.types.of[job].running_role, holding, -1)
        add_charges(self.present.left, holding.charges)
        return holding

    @property
    def endless(self) -> set[int]:
        """The running jobs that never end."""
        return {job for job, each in self.running.items() if each.due == math.inf}

    def waited(self, job: int) -> float:
        """The time since a job's arrival in which it has not run."""
        ran = sum(min(run.ends, self.now) - run.starts for run in self.runs[job])
        return self.now - self.jobs[job].arrives - ran

    def at(self, time: float, job_types: Sequence[JobType]) -> Snapshot:
        """The cluster at a time to come, as far as it matters to jobs of some types."""
        time = self.end_of_instant(time)
        rules = list(dict.fromkeys(r for each in job_types for r in (*each.role.holds, *each.role.matches)))
        future = Snapshot(self.types, *self.forecast.at(time), list(self.present.left), rules)
        has_charges = any(each.charges for job_type in job_types for each in job_type.alternatives)
        if rules or has_charges or any(each.gang_domains for each in job_types):
            for job, (holding, due) in self.running.items():
                if due <= time:
                    add_charges(future.left, holding.charges)
                    future.ended.add(job)
                elif rules:
                    self._count(future, self.types.of[job].running_role, holding)
        return future

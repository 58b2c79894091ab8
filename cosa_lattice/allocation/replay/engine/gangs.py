"""The named gangs of a replay: which members wait, which run, and how many more must start together."""

from __future__ import annotations

from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.gangs import least_of
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.replay.engine.job_types import Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.waiting import Entry


@dataclass(eq=False)
class LiveGang:
    """The members of one gang. `least` goes down by one for each member that has ended.

    Those that wait are in `queued` entries, by their positions, or else are `held_back`.
    """

    least: int
    held_back: list[int] = field(default_factory=list)
    queued: dict[int, Entry] = field(default_factory=dict)
    running: dict[int, Holding] = field(default_factory=dict)

    @property
    def waiting(self) -> list[int]:
        """All the members that wait."""
        return [*self.held_back, *(job for entry in self.queued.values() for job in entry.jobs)]


def gangs_of(cluster: LiveCluster) -> dict[int, LiveGang]:
    """The gang of each job that has one, at the start of a replay."""
    names = {job: r.member_of.name for job, r in enumerate(cluster.types.requests) if r.member_of}
    members: dict[str, list[Request]] = {}
    for job, name in names.items():
        members.setdefault(name, []).append(cluster.types.requests[job])
    gangs = {name: LiveGang(least_of(each)) for name, each in members.items()}
    for job in cluster.running.keys() & names.keys():
        gangs[names[job]].running[job] = cluster.running[job].holding
    return {job: gangs[name] for job, name in names.items()}

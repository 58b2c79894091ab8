"""Gangs whose members are requests of their own, counted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.pieces import RequestClass
from cosa_lattice.allocation.batch.request import Request


@dataclass
class CountedGang:
    """The classes of one gang's members. `least` leaves out the running members that cannot change."""

    least: int = 0
    waiting: list[RequestClass] = field(default_factory=list)
    running: list[RequestClass] = field(default_factory=list)
    residents: int = 0

    def is_whole(self, served: Sequence[int] | Mapping[int, int]) -> bool:
        """Whether its residents are kept all or none, and enough members run if any starts."""
        started, kept = (sum(served[c.index] for c in each) for each in (self.waiting, self.running))
        return (
            kept == self.residents and (not started or started + kept >= self.least)
        ) or not started + kept


def least_of(members: Sequence[Request]) -> int:
    """How many of a gang's members, waiting or running, must run for any to start."""
    return max((each.member_of and each.member_of.least) or len(members) for each in members)


def gangs_of(
    classes: Sequence[RequestClass], asked: Sequence[Request], fixed: Sequence[Work]
) -> dict[str, CountedGang]:
    """By name, the gangs of the requests and residents that are `asked`."""
    members: dict[str, list[Request]] = {}
    for request in asked:
        if request.member_of:
            members.setdefault(request.member_of.name, []).append(request)
    gangs = {name: CountedGang() for name in members}
    for running in (work.request for work in (fixed if members else ())):
        if running and running.member_of and running.member_of.name in members:
            members[running.member_of.name].append(running)
            gangs[running.member_of.name].least -= 1
    for name, gang in gangs.items():
        gang.least += least_of(members[name])
    for c in classes:
        if c.gang is not None:
            (gangs[c.gang].running if c.resident else gangs[c.gang].waiting).append(c)
            gangs[c.gang].residents += len(c.members) if c.resident and c is c.siblings[0] else 0
    return gangs

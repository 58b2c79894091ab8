"""The line of carried requests: who is in it, and who has room."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Reservation, Turn, has_room, turns
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.reservations.choosing import RoomSearch, could_fit, search_key
from cosa_lattice.allocation.reservations.promises import Promises
from cosa_lattice.allocation.reservations.unreserved import with_busy
from cosa_lattice.allocation.time_limit import OutOfTime, check_time, time_limited, what_stopped
from cosa_lattice.stopping import Deadline

MOST_WITH_ROOM = 32
"""How many of the oldest turns get room. Each costs a search in every batch."""


def asked_again(cluster: Cluster, requests: Sequence[Request]) -> tuple[list[Reservation], list[Request]]:
    """The carried requests as the batch now states them, with new members of their gangs; and the others."""
    others = {request.name: request for request in requests}
    line = [replace(each, request=others.pop(each.name, each.request)) for each in cluster.reservations]
    gangs = {each.request.member_of.name for each in line if each.request.member_of}
    joining = [each for each in others.values() if each.member_of and each.member_of.name in gangs]
    line += [Reservation(others.pop(each.name)) for each in joining]
    return [each for turn in turns(line) for each in turn], list(others.values())


class Line:
    """The turns of a cluster's reservations, oldest first. It adds to `notes` which lose their room."""

    def __init__(self, cluster: Cluster, closed: frozenset[str], notes: list[str]) -> None:
        self._cluster, self._closed, self._promises = cluster, closed, Promises(cluster, closed)
        self._turns, self._notes = turns(cluster.reservations), notes

    @property
    def cluster(self) -> Cluster:
        """The cluster with the line as it now is."""
        return replace(self._cluster, reservations=tuple(each for turn in self._turns for each in turn))

    def renew(self) -> None:
        """Takes away the room that can no longer be promised. Of two that clash, the older keeps its own."""
        kept: list[Reservation] = []
        for place, turn in enumerate(self._turns):
            if has_room(turn):
                with time_limited(math.inf, grace=math.inf):
                    turn, fault = self._promises.renewed(turn, kept)
                if fault:
                    self._notes.append(f"The room for {turn[0].name} must be reserved again: {fault}.")
                    turn = tuple(replace(each, placements=(), waits_for=()) for each in turn)
                self._turns[place] = turn
                kept += _with_room([turn])

    def extend(self, refused: Sequence[Request], deadline: Deadline) -> None:
        """Adds the refused requests that could fit, by priority. Out of time, it adds them all."""
        new = turns(Reservation(each) for each in sorted(refused, key=lambda each: -each.priority))
        try:
            fitting = could_fit(self._cluster, self._closed, new, deadline) if new else []
        except OutOfTime:
            fitting = [True] * len(new)
        self._turns += [turn for turn, fits in zip(new, fitting, strict=True) if fits]

    def give_room(self, deadline: Deadline) -> None:
        """Reserves room for the oldest turns that have none, as far as the time allows."""
        try:
            self._give_room(deadline)
        except OutOfTime:
            self._notes.append(f"{what_stopped().capitalize()} cut short the search for room to reserve.")

    def _give_room(self, deadline: Deadline) -> None:
        next_for: list[Reservation] = []
        failed: set[Hashable] = set()
        for older, place in enumerate(itertools.islice(self._that_could_fit(deadline), MOST_WITH_ROOM)):
            check_time()
            if has_room(turn := self._turns[place]) or (key := search_key(self._cluster, turn)) in failed:
                continue
            search = RoomSearch(self._cluster, self._closed, turn, _with_room(self._turns), next_for)
            if self._reserve(place, search, deadline):
                continue
            if not older and self._reserve(place, replace(search, reserved=()), deadline):
                self.renew()
                continue
            failed.add(key)
            next_for += self._next_place(place, deadline)

    def _that_could_fit(self, deadline: Deadline) -> Iterator[int]:
        """The places in the line of the turns that have room or could have it.

        They are tested in runs that double, so that a long line cannot use up the time of the oldest.
        """
        start = 0
        while run := self._turns[start : 2 * start + 1]:
            lacking = [turn for turn in run if not has_room(turn)]
            fitting = iter(could_fit(self._cluster, self._closed, lacking, deadline) if lacking else ())
            yield from (place for place, turn in enumerate(run, start) if has_room(turn) or next(fitting))
            start += len(run)

    def _next_place(self, place: int, deadline: Deadline) -> list[Reservation]:
        """A place for a turn once the older ones are served: if it can be, within the room that they have.

        Younger turns keep out of it, so that none loses its room when this one's time comes.
        """
        turn, younger = self._turns[place], _with_room(self._turns[place:])
        older = {
            (p.node, d) for r in _with_room(self._turns[:place]) for p in r.placements for d in p.devices
        }
        others = (
            Placement(node.name, tuple(d for d in range(node.devices) if (node.name, d) not in older))
            for node in self._cluster.nodes
        )
        within_older = replace(self._cluster, nodes=with_busy(self._cluster.nodes, others))
        for cluster in (within_older, self._cluster):
            if found := RoomSearch(cluster, self._closed, turn, younger).anywhere(deadline):
                return [Reservation(r.request, found.starts[r.name]) for r in turn if r.name in found.starts]
        return []

    def _reserve(self, place: int, search: RoomSearch, deadline: Deadline) -> bool:
        found = search.least_in_the_way(deadline)
        made = found and self._promises.made(search.turn, found, search.reserved)
        self._turns[place] = made or search.turn
        return bool(made)


def _with_room(some: Iterable[Turn]) -> list[Reservation]:
    return [each for turn in some for each in turn if each.placements]

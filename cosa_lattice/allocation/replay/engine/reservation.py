"""Reservations: the time at which a waiting entry is to start, and what others may do until then."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.roles import PairRule
from cosa_lattice.allocation.node.device_state import DeviceNeed
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.replay.engine.job_types import LARGEST_SHARE, Alternative, Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit, Promised
from cosa_lattice.allocation.replay.engine.snapshot import Snapshot, add_charges, copies
from cosa_lattice.allocation.replay.engine.waiting import Line


class Reservation:
    """Room for an entry at a time to come. It is bound to no node: the entry only has to fit somewhere.

    `future` is the cluster at that time without the entry, and `planned` one place for it there.
    """

    def __init__(self, line: Line, time: float, future: Snapshot, planned: list[Holding]) -> None:
        self.line, self.time, self.future, self.planned = line, time, future, planned

    def admits(self, other: Line, holdings: Sequence[Holding]) -> bool:
        """Whether the entry still fits if another runs past its time. If so, that is put on `future`."""
        mark = self.future.mark()
        for job_type, holding in zip(other.types, holdings, strict=True):
            self.future.add(holding, job_type.running_role)
        if not self._is_in_the_way(holdings):
            return True
        if planned := _plan(self.future, self.line):
            self.planned = planned
            return True
        self.future.undo(mark)
        return False

    def keeps_its_limits_beside(self, holdings: Sequence[Holding]) -> bool:
        """Whether the entry would pass no queue's limit if some jobs ran past its time."""
        mark = self.future.mark()
        for holding in holdings:
            self.future.charge(holding.charges)
        keeps = all(self.future.is_within_limits(each.charges) for each in self.planned)
        self.future.undo(mark)
        return keeps

    def _is_in_the_way(self, holdings: Sequence[Holding]) -> bool:
        if self.has_rules or any(each.charges for each in self.planned):
            return True
        return not self.nodes.isdisjoint(node for each in holdings for node, _ in each.places)

    @property
    def has_rules(self) -> bool:
        """Whether the entry has a part in any rule between jobs."""
        return bool(_rules(self.line))

    def is_tied_to(self, other: Line) -> bool:
        """Whether another line could delay the entry from any node: by a rule, or by a queue's limit."""
        first_quota = self.future.types.first_quota
        limits = {row for each in self.planned for row in each.charges if row < first_quota}
        charged = (row for each in other.types for one in each.alternatives for row in one.charges)
        return not (limits.isdisjoint(charged) and _rules(self.line).isdisjoint(_rules(other)))

    @property
    def nodes(self) -> set[int]:
        """The nodes of the planned place."""
        return {node for holding in self.planned for node, _ in holding.places}

    def promised(self) -> dict[int, Promised]:
        """What the planned place needs of each of its nodes."""
        needs: dict[int, list[DeviceNeed]] = {}
        for holding in self.planned:
            for piece, (node, _) in zip(holding.pieces, holding.places, strict=True):
                needs.setdefault(node, []).append(piece.need)
        return {node: Promised(self.future.states[node].devices, tuple(own)) for node, own in needs.items()}

    def spare(self, free: Floats) -> Floats:
        """An upper bound on how much of what is `free` now may be held past the reserved time."""
        alternative = _only_alternative(self.line)
        if alternative is None or len(alternative.demand.counts) > 1:
            return free
        ((piece, count),) = alternative.demand.counts.items()
        future, vector = self.future, self.future.types.vector(piece)
        room = copies(future.free, vector) * future.types.accepting(piece)
        room = np.minimum(room, 1 if alternative.apart else count)
        if within := alternative.within:
            domains = np.flatnonzero(np.bincount(within.of_node + 1, room)[1:] >= count)
            if len(domains) > 1:
                return free
            room *= within.of_node == domains[0]
        # A node must take the pieces for which all the others have no room.
        needed = np.maximum(count - (room.sum() - room), 0)
        left = future.free - vector[:, None] * needed
        left[LARGEST_SHARE] = free[LARGEST_SHARE]
        return np.asarray(np.minimum(free, left))


def earliest(cluster: LiveCluster, line: Line) -> Reservation | None:
    """A reservation at the first estimated end after which an entry of a line fits; None if there is none."""
    times = _times_to_try(cluster, line)
    # An end only ever adds room, so steps that double, and then a bisection, find the first such time.
    failed, tried, found = -1, 0, None
    while failed < len(times) - 1 and (found := reserved_at(cluster, line, float(times[tried]))) is None:
        failed, tried = tried, min(2 * tried + 1, len(times) - 1)
    while found and tried - failed > 1:
        middle = (failed + tried) // 2
        if sooner := reserved_at(cluster, line, float(times[middle])):
            found, tried = sooner, middle
        else:
            failed = middle
    return found


def reserved_at(cluster: LiveCluster, line: Line, time: float) -> Reservation | None:
    """A reservation at a given time, if an entry of the line fits then."""
    future = cluster.at(time, line.types)
    planned = _plan(future, line)
    return Reservation(line, time, future, planned) if planned else None


def fits(snapshot: Snapshot, line: Line) -> bool:
    """Whether an entry of a line fits, reservations aside. Nothing is changed."""
    return _plan(snapshot, line) is not None


def _rules(line: Line) -> set[PairRule]:
    return {rule for each in line.types for rule in (*each.role.holds, *each.role.matches)}


def _plan(future: Snapshot, line: Line) -> list[Holding] | None:
    mark = future.mark()
    planned = FirstFit().place(future, line)
    future.undo(mark)
    return planned


def _only_alternative(line: Line) -> Alternative | None:
    return line.types[0].alternatives[0] if len(line.types) == len(line.types[0].alternatives) == 1 else None


def _times_to_try(cluster: LiveCluster, line: Line) -> Floats:
    """The estimated ends, in order, from the first at which counting finds room for the line's first job."""
    forecast = cluster.forecast
    forecast.refresh()
    least = min(_first_time_with_room(cluster, each) for each in line.types[0].alternatives)
    times = forecast.times[:, 1:]
    return np.sort(times[(times >= least) & (times < math.inf)])


def _first_time_with_room(cluster: LiveCluster, alternative: Alternative) -> float:
    forecast, types, piece = cluster.forecast, cluster.types, alternative.demand.first_piece
    count, accepting = alternative.demand.counts[piece], types.accepting(piece)[:, None]
    if count == 1:
        fits = (forecast.free >= types.vector(piece)[:, None, None]).all(axis=0) & accepting
        return float(forecast.times.min(where=fits, initial=math.inf))
    room = (
        np.minimum(copies(forecast.free, types.vector(piece)), 1 if alternative.apart else count) * accepting
    )
    gains = np.diff(room, axis=1, prepend=0)
    nodes, steps = gains.nonzero()
    domains = alternative.within.of_node[nodes] if alternative.within else np.zeros_like(nodes)
    times = forecast.times[nodes, steps]
    order = np.lexsort((times, domains))
    domains, totals = domains[order], np.concatenate([[0], gains[nodes, steps][order].cumsum()])
    in_domain = totals[1:] - totals[domains.searchsorted(domains)]
    return float(times[order].min(where=in_domain >= count, initial=math.inf))


def room_under_limits(cluster: LiveCluster, charges: Floats) -> tuple[float, Floats] | None:
    """The first estimated end after which the queues' limits allow some charges, and what they then leave."""
    left: list[Quantity] = list(cluster.present.left)
    rows = charges[: cluster.types.first_quota].nonzero()[0].tolist()
    counted = (each for each in cluster.running.values() if each.holding.charges and each.due < math.inf)
    time = None
    for holding, due in sorted(counted, key=lambda each: each.due):
        if time is not None and due > cluster.end_of_instant(time):
            break
        add_charges(left, holding.charges)
        if time is None and all(charges[row] <= left[row] for row in rows):
            time = due
    if time is None:
        return None
    spare = np.full(len(left), math.inf)
    spare[rows] = np.array([left[row] for row in rows], dtype=float) - charges[rows]
    return time, spare

"""Moves and evictions: starts a waiting entry by stopping running work, as `allocate` plans it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.replay.engine.as_batch import BatchPlan
from cosa_lattice.allocation.replay.engine.decision import Decision
from cosa_lattice.allocation.replay.engine.job_types import (
    LARGEST_SHARE,
    ROOM,
    ROUNDED_DOWN,
    WHOLE,
    Alternative,
)
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.reservation import earliest
from cosa_lattice.allocation.replay.engine.snapshot import copies
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line
from cosa_lattice.allocation.replay.trace import Settings

NODES_SEARCHED = 16
"""On how many nodes running work may be stopped for one entry, besides two for each of its pieces."""
NODES_TO_MOVE_TO = 16
"""How many other nodes, the emptiest, that work may move to."""
LONGEST_PAUSE = 16
"""The most jobs that must end before a fruitless search is made again."""


class _Pause(NamedTuple):
    """After a fruitless search: how many jobs must end before the next, and how many will then have."""

    length: int
    until: int
    was_at_a_standstill: bool


class RoomMaker:
    """Counts whether stopping work could start an entry, and only then asks for a plan.

    Work that has just started is not stopped.
    """

    def __init__(self, cluster: LiveCluster, settings: Settings, overdue: Collection[int]) -> None:
        self._cluster, self._settings, self._overdue = cluster, settings, overdue
        self._pinned = {
            job for job, w in enumerate(cluster.trace.cluster.running, len(cluster.trace.jobs)) if w.pinned
        }
        self._has_links = not all(node.graph.is_full for node in cluster.types.nodes)
        self._pauses: dict[Line, _Pause] = {}
        self._stopped_at, self._moved = -math.inf, 0

    def start(self, decision: Decision, entry: Entry) -> None:
        """Starts an entry by moves and evictions, if some allow it. The decision is then over.

        If the decision has a reservation, that is for an earlier entry, and this one keeps off its nodes.
        """
        cluster, line = self._cluster, entry.line
        if self._is_paused(line) or (self._stopped_at == cluster.now and cluster.trace.cluster.budgets):
            return
        if decision.would_delay_a_queue(entry) or any(
            each.is_tied_to(line) for each in decision.reservations
        ):
            return
        closed = {node for each in decision.reservations for node in each.nodes}
        moves = self._settings.moves - (self._moved if self._stopped_at == cluster.now else 0)
        # A job that moves could land where the rules of a reserved job forbid it.
        allowed = 0 if any(each.has_rules for each in decision.reservations) else moves
        evictable = self._evictable(decision, line)
        if not evictable and (closed or not allowed or not self._gains_by_moves(line)):
            return
        movable = self._movable() - evictable if allowed else set()
        nodes = self._nodes_to_clear(line, evictable, movable, allowed, closed)
        # Counting misses swaps. Where no end can help, all running work is worth one search.
        if self._is_at_a_standstill and not closed:
            nodes += (node for job in evictable | movable for node, _ in cluster.running[job].holding.places)
        if not nodes:
            return
        # A plan's stops come before all its starts, so it is a decision of its own.
        if cluster.just_started:
            decision.is_over = True
            return
        gangs = decision.admission.gangs
        in_the_way = {job for node in nodes for job in cluster.forecast.jobs_on(node)}
        # A gang is evicted all or none.
        in_the_way.update(*(gangs[job].running for job in list(in_the_way) if job in gangs))
        names = frozenset(cluster.types.nodes[node].name for node in closed)
        disruption, stoppable = (
            Disruption(allowed, bool(evictable), closed=names),
            in_the_way & (evictable | movable),
        )
        part = self._nodes_that_matter(decision, entry, nodes, in_the_way)
        plan = BatchPlan(cluster, gangs, entry.jobs, None, disruption, stoppable, part)
        cluster.solves += 1
        if len(plan.served) < len(entry.jobs):
            length = min(2 * self._pauses[line].length, LONGEST_PAUSE) if line in self._pauses else 1
            self._pauses[line] = _Pause(length, cluster.ended + length, self._is_at_a_standstill)
            return
        self._pauses.clear()
        self._moved, self._stopped_at = self._settings.moves - moves + len(plan.moved), cluster.now
        decision.admission.carry_out(plan)
        decision.is_over = True

    def _nodes_that_matter(
        self, decision: Decision, entry: Entry, to_clear: list[int], in_the_way: set[int]
    ) -> list[int] | None:
        """Those to clear, those of the work there and of the entry's gang, and the emptiest; None for all."""
        cluster = self._cluster
        if cluster.types.rules or len(cluster.types.nodes) <= len(to_clear) + NODES_TO_MOVE_TO:
            return None
        gang = decision.admission.gangs.get(entry.jobs[0])
        jobs = in_the_way.union(gang.running if gang else ())
        held = (node for job in jobs for node, _ in cluster.running[job].holding.places)
        emptiest = (-cluster.present.free[ROOM]).argsort(kind="stable")[:NODES_TO_MOVE_TO].tolist()
        return sorted({*to_clear, *held, *emptiest})

    @property
    def _is_at_a_standstill(self) -> bool:
        """Whether only work that never ends is running."""
        return all(each.due == math.inf for each in self._cluster.running.values())

    def _is_paused(self, line: Line) -> bool:
        if (pause := self._pauses.get(line)) is None:
            return False
        return pause.was_at_a_standstill if self._is_at_a_standstill else self._cluster.ended < pause.until

    def _may_stop(self, job: int) -> bool:
        run = self._cluster.runs[job][-1]
        return job not in self._pinned and (run.starts < self._cluster.now or not run.decision)

    def _is_spared(self, job: int) -> bool:
        """Whether a job may not be evicted: it was overdue, or has lost `reserve_after` to restarts."""
        if job in self._overdue:
            return True
        if len(runs := self._cluster.runs[job]) == 1:
            return False
        lost = sum(
            later.starts - earlier.ends + self._settings.restart_cost for earlier, later in pairwise(runs)
        )
        return lost >= self._settings.reserve_after

    def _evictable(self, decision: Decision, line: Line) -> set[int]:
        """The jobs of a lower priority; and if the line is within its quota, those of queues that borrow."""
        cluster, found = self._cluster, set[int]()
        priority = max(each.example.priority for each in line.types)
        in_quota = self._settings.preempt and decision.within_quota()[line.row]
        borrowing = cluster.types.queues_past_quota(cluster.present.left) if in_quota else set()
        for job in cluster.running if self._settings.preempt else ():
            request = cluster.types.requests[job]
            ranks_lower = request.priority < priority or (
                request.priority == priority and request.queue in borrowing
            )
            if ranks_lower and self._may_stop(job) and not self._is_spared(job):
                found.add(job)
        return found

    def _gains_by_moves(self, line: Line) -> bool:
        """Whether enough is free in all, and the entry would wait longer than a restart takes."""
        cluster = self._cluster
        free = cluster.present.free.sum(axis=1)
        free[WHOLE] = free[LARGEST_SHARE] = math.inf  # moves can gather shares, and so make devices whole
        if not any((self._total(each) <= free).all() for each in line.types[0].alternatives):
            return False
        reservation = earliest(cluster, line)
        return reservation is None or reservation.time - cluster.now > self._settings.restart_cost

    def _total(self, alternative: Alternative) -> Floats:
        vector = self._cluster.types.vector
        return np.asarray(sum(vector(piece) * count for piece, count in alternative.demand.counts.items()))

    def _movable(self) -> set[int]:
        """The jobs that would not end within a restart's time."""
        cluster = self._cluster
        soon = cluster.now + self._settings.restart_cost
        return {job for job, each in cluster.running.items() if each.due > soon and self._may_stop(job)}

    def _nodes_to_clear(
        self,
        line: Line,
        evictable: set[int],
        movable: set[int],
        moves: int,
        closed: set[int],
    ) -> list[int]:
        """The nodes that stops could make room on, the emptiest first; none if counting rules a start out."""
        cluster, types = self._cluster, self._cluster.types
        free = cluster.present.free.copy()
        for node, vectors in self._held_by(evictable).items():
            free[:, node] = _with(free[:, node], np.sum(vectors, axis=0))
        for node, vectors in self._held_by(movable, elsewhere=free.copy()).items():
            free[:, node] = _with(free[:, node], np.sort(vectors, axis=0)[-moves:].sum(axis=0))
        useful, pieces = np.zeros(len(types.nodes), dtype=np.bool_), 0
        for alternative in line.types[0].alternatives:
            piece = alternative.demand.first_piece
            room = copies(free, types.vector(piece)) * types.accepting(piece)
            room[list(closed)] = 0
            domains = alternative.within.of_node + 1 if alternative.within else np.zeros(len(room), dtype=int)
            useful |= (room > 0) & (np.bincount(domains, room)[domains] >= alternative.demand.counts[piece])
            pieces = max(pieces, alternative.demand.piece_count * len(line.types))
        if not useful.any():
            return []
        # Rules and limits can put work in the way that is on no useful node, so other nodes fill the list.
        present = cluster.present.free[ROOM]
        within = line.types[0].alternatives[0].within
        in_rack = np.bincount(within.of_node + 1, present)[within.of_node + 1] if within else present
        order = np.lexsort((-present, -in_rack, ~useful))
        is_one_kind = len(line.types) == 1 and all(
            len(each.demand.counts) == 1 for each in line.types[0].alternatives
        )
        count = useful.sum() if is_one_kind and not (types.rules or types.amounts) else len(order)
        return list(order[: min(NODES_SEARCHED + 2 * pieces, count)].tolist())

    def _held_by(self, jobs: Iterable[int], elsewhere: Floats | None = None) -> dict[int, list[Floats]]:
        """By node, what each of some jobs holds there; with `elsewhere`, only jobs that may fit in that."""
        cluster, found = self._cluster, dict[int, list[Floats]]()
        fitting: dict[Piece, bool] = {}
        for job in jobs:
            holding, own = cluster.running[job].holding, dict[int, Floats]()
            for piece, (node, _) in zip(holding.pieces, holding.places, strict=True):
                vector = cluster.types.vector(piece)
                own[node] = own.get(node, 0) + vector
                if piece.need.profile:  # its size depends on the card
                    own[node][ROOM] += 1
                if elsewhere is not None and piece not in fitting:
                    # On other devices of its own node, a job brings its resources with it.
                    needed = slice(WHOLE, None) if piece.need.is_part or self._has_links else slice(None)
                    fitting[piece] = bool((elsewhere[needed] >= vector[needed, None]).all(axis=0).any())
            if elsewhere is None or len(own) > 1 or all(map(fitting.__getitem__, holding.pieces)):
                for node, vector in own.items():
                    found.setdefault(node, []).append(vector)
        return found


def _with(free: Floats, freed: Floats) -> Floats:
    """The most that a node has free once some work has left. Shares that leave may free whole devices."""
    total = free + freed / ROUNDED_DOWN**2
    total[WHOLE], total[LARGEST_SHARE] = math.floor(total[ROOM]), min(total[ROOM], 1)
    return total

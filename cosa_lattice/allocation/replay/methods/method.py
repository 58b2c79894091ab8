"""What all methods share: jobs start in turn, until one must wait. By itself that is `fifo`."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.decision import Decision, QueueReservation
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit
from cosa_lattice.allocation.replay.engine.reservation import (
    earliest,
    reserved_at,
    room_under_limits,
)
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line
from cosa_lattice.allocation.replay.trace import Settings


class Method:
    """Starts jobs strictly in order. A subclass may change the order, and let jobs pass the first."""

    stops_work = False
    """Whether it moves or evicts running work."""

    def __init__(self, cluster: LiveCluster, settings: Settings) -> None:
        self.cluster, self.settings, self.fit = cluster, settings, FirstFit()
        self.overdue: set[int] = set()
        """The jobs that have been the oldest for `reserve_after`, and so go before all others."""
        self._oldest: dict[Line, tuple[Entry, float]] = {}

    def decide(self, decision: Decision) -> None:
        """Starts what may start now."""
        self._start_in_order(decision)

    def _start_in_order(self, decision: Decision) -> Entry | None:
        """Starts entries until one must wait for room, and returns that one."""
        while entry := self._first(decision):
            has_started = self._start(decision, entry)
            if decision.is_over:
                break
            if has_started or self._is_held_by_a_queue(decision, entry):
                continue
            if self._will_fit(decision, entry.line):
                return entry
            decision.pass_over_line(entry.line)
        return None

    def _start(self, decision: Decision, entry: Entry) -> bool:
        """Starts the entry whose turn it is if that can be done, and says whether it was."""
        return decision.start(entry)

    def _first(self, decision: Decision) -> Entry | None:
        """The entry whose turn it is, among the lines that this decision has not passed over."""
        table, lines = decision.waiting.table, decision.waiting.lines
        in_turn = decision.in_turn
        if not in_turn.any():
            return None
        oldest = lines[int(np.where(in_turn, table["position"], math.inf).argmin())].entries[0]
        known, since = self._oldest.get(oldest.line, (None, 0.0))
        if known is not oldest:
            self._oldest[oldest.line] = _, since = oldest, self.cluster.now
        if self.cluster.now - since < self.settings.reserve_after:
            return self._first_among(decision, in_turn)
        self.overdue.update(oldest.jobs)
        return oldest

    def _first_among(self, decision: Decision, lines: Mask) -> Entry:
        keys = self._line_keys(decision) + decision.waiting.table["position"]
        return decision.waiting.lines[np.where(lines, keys, math.inf).argmin()].entries[0]

    def _line_keys(self, decision: Decision) -> Floats:
        """For each line, what its entries' positions are added to. The least sum goes first."""
        return decision.tiers() * len(self.cluster.jobs)

    def _is_held_by_a_queue(self, decision: Decision, entry: Entry) -> bool:
        """Whether a queue's limit holds an entry back. It then holds up only the work under that limit."""
        if not self.cluster.types.first_quota:
            return False
        table, row = decision.waiting.table, entry.line.row
        charges = table["charges"][row]
        if decision.within_limits()[row]:
            if is_held := decision.would_delay_a_queue(entry):
                decision.rule_out(entry)
            return is_held
        passed_over = np.arange(len(table)) == row
        if self._will_fit(decision, entry.line) and (room := room_under_limits(self.cluster, charges)):
            time, spare = room
            left = np.array(self.cluster.present.left, dtype=float)
            full = (charges > left) & (spare < math.inf)
            decision.queue_reservations += (self._queue_reservation(full, time, spare),)
            passed_over = (table["charges"][:, full] > np.maximum(left[full], 0)).any(axis=1)
        if entry.line.row is not None:
            decision.pass_over(passed_over)
        return True

    def _queue_reservation(self, full: Mask, time: float, spare: Floats) -> QueueReservation:
        """Nothing more starts under a limit that holds an earlier job back."""
        return QueueReservation(-math.inf, np.where(full, 0, math.inf))

    def _will_fit(self, decision: Decision, line: Line) -> bool:
        """Whether a line fits once enough jobs have ended. One that can never start is set aside."""
        if line.will_fit:
            return True
        found = earliest(self.cluster, line) is not None
        if line.beside is not None or any(each.role.waits_for_others for each in line.types):
            return found
        # Work that never ends can be moved or evicted, but can then be in the way elsewhere.
        line.will_fit = found and not self.stops_work
        if not found and not (self.stops_work and reserved_at(self.cluster, line, math.inf)):
            decision.waiting.set_aside(line)
        return found

"""The greedy methods: `fifo`, `backfill` and `ranked`."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.decision import NONE, Decision, QueueReservation
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit
from cosa_lattice.allocation.replay.engine.reservation import (
    Reservation,
    earliest,
    reserved_at,
    room_under_limits,
)
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line
from cosa_lattice.allocation.replay.methods.heights import request_heights
from cosa_lattice.allocation.replay.trace import Settings


class Fifo:
    """Starts jobs strictly in order. The other methods change the order, and what may pass the first job."""

    def __init__(self, cluster: LiveCluster, settings: Settings) -> None:
        self.cluster, self.settings, self.fit = cluster, settings, FirstFit()

    def decide(self, decision: Decision) -> None:
        """Starts what may start now."""
        self._start_in_order(decision)

    def _start_in_order(self, decision: Decision) -> Entry | None:
        """Starts entries until one must wait for room, and returns that one."""
        while entry := self._first(decision):
            if decision.start(entry):
                continue
            self._make_room(decision, entry)
            if decision.is_over:
                break
            if self._is_held_by_a_queue(decision, entry):
                continue
            if self._will_fit(decision, entry.line):
                return entry
            if entry.line.row is not None:
                decision.waiting.table["longest"][entry.line.row] = NONE
        return None

    def _first(self, decision: Decision) -> Entry | None:
        """The entry whose turn it is, among the lines that this decision has not passed over."""
        table, lines = decision.waiting.table, decision.waiting.lines
        in_turn = table["longest"] == math.inf
        if not in_turn.any():
            return None
        overdue = in_turn & (self.cluster.now - table["arrives"][:, 0] >= self.settings.reserve_after)
        if overdue.any():
            return lines[int(np.where(overdue, table["position"], math.inf).argmin())].entries[0]
        return self._first_among(decision, in_turn)

    def is_overdue(self, entry: Entry) -> bool:
        """Whether an entry has waited so long that it goes before every priority and quota."""
        return self.cluster.now - entry.arrives >= self.settings.reserve_after

    def _first_among(self, decision: Decision, lines: Mask) -> Entry:
        keys = self._line_keys(decision) + decision.waiting.table["position"]
        return decision.waiting.lines[np.where(lines, keys, math.inf).argmin()].entries[0]

    def _line_keys(self, decision: Decision) -> Floats:
        """For each line, what its entries' positions are added to. The least sum goes first."""
        return decision.tiers() * len(self.cluster.jobs)

    def _make_room(self, decision: Decision, entry: Entry) -> None:
        """Starts an entry by moving or evicting others, if the method does that."""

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
            decision.queue_reservations += (self._queue_reservation(charges, *room),)
            left = np.array(self.cluster.present.left, dtype=float)
            full = (charges > left) & (room[1] < math.inf)
            passed_over = (table["charges"][:, full] > np.maximum(left[full], 0)).any(axis=1)
        if entry.line.row is not None:
            table["longest"][passed_over] = NONE
        return True

    def _queue_reservation(self, charges: Floats, time: float, spare: Floats) -> QueueReservation:
        """Nothing more starts under a limit that holds an earlier job back."""
        full = (charges > np.array(self.cluster.present.left, dtype=float)) & (spare < math.inf)
        return QueueReservation(-math.inf, np.where(full, 0, math.inf))

    def _will_fit(self, decision: Decision, line: Line) -> bool:
        """Whether a line fits once enough jobs have ended. One that can never start is set aside."""
        if line.will_fit:
            return True
        found = earliest(self.cluster, line) is not None
        if line.beside is not None or any(each.role.waits_for_others for each in line.types):
            return found
        line.will_fit = found and not self._disturbs
        if not found and not (self._disturbs and reserved_at(self.cluster, line, math.inf)):
            decision.waiting.set_aside(line)
        return found

    @property
    def _disturbs(self) -> bool:
        """Whether work that never ends may still leave its place."""
        return False


class Backfill(Fifo):
    """EASY backfilling: the first job that waits gets a reservation, and others pass if they keep it."""

    def decide(self, decision: Decision) -> None:
        """Starts what may start now."""
        first = self._start_in_order(decision)
        if first:
            self._evict_for_others(decision, first)
        if decision.is_over or not (first or decision.queue_reservations):
            return
        if (may_fit := decision.may_fit_now()).any():
            if first:
                self._reserve(decision, first, may_fit)
            self._backfill(decision, decision.longest(may_fit))

    def _evict_for_others(self, decision: Decision, first: Entry) -> None:
        """Starts one entry behind the first by evictions, if the method does that."""

    def _reserve(self, decision: Decision, first: Entry, may_fit: Mask) -> None:
        """Makes the reservations that the lines which `may_fit` must keep."""
        decision.reservations = list(filter(None, [self._reservation(first)]))

    def _reservation(self, entry: Entry) -> Reservation | None:
        reservation = earliest(self.cluster, entry.line)
        if reservation and (time := self._reserved_time(entry, reservation.time)) > reservation.time:
            return reserved_at(self.cluster, entry.line, time) or reservation
        return reservation

    def _reserved_time(self, entry: Entry, fits_at: float) -> float:
        """The time that an entry is promised."""
        return self.settings.next_decision(fits_at)

    def _queue_reservation(self, charges: Floats, time: float, spare: Floats) -> QueueReservation:
        return QueueReservation(self.settings.next_decision(time), spare)

    def _backfill(self, decision: Decision, longest: Floats) -> None:
        """Starts each entry that keeps the reservations, in order. `longest` is as `Decision` gives it."""
        while (longest != NONE).any() and self._start_one(decision, longest):
            longest = decision.longest()

    def _start_one(self, decision: Decision, longest: Floats) -> bool:
        waiting, line_keys = decision.waiting, self._line_keys(decision)
        # A line's key is that of its oldest entry, until it is known which of its entries is short enough.
        keys = np.where(longest != NONE, line_keys + waiting.table["position"], math.inf)
        while keys[row := int(keys.argmin())] < math.inf:
            entry = waiting.lines[row].first_within(waiting.table["longest"][row])
            if entry is None or line_keys[row] + entry.position > keys[row]:
                keys[row] = line_keys[row] + entry.position if entry else math.inf
            elif decision.start(entry):
                return True
            else:
                decision.rule_out(entry)
        return False


class Ranked(Backfill):
    """As `Backfill`, but at each priority the greatest height goes first."""

    def __init__(self, cluster: LiveCluster, settings: Settings) -> None:
        super().__init__(cluster, settings)
        self._heights = request_heights(cluster.types)
        self._highest = max(self._heights.values(), default=0)

    def _line_keys(self, decision: Decision) -> Floats:
        heights = np.array(
            [max(map(self._heights.__getitem__, line.types)) for line in decision.waiting.lines]
        )
        return np.asarray((decision.tiers() * (self._highest + 1) - heights) * len(self.cluster.jobs))

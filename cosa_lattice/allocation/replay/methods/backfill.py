"""The methods `backfill` and `ranked`."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.decision import NONE, Decision, QueueReservation
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.reservation import (
    Reservation,
    earliest,
    reserved_at,
)
from cosa_lattice.allocation.replay.engine.waiting import Entry
from cosa_lattice.allocation.replay.methods.heights import request_heights
from cosa_lattice.allocation.replay.methods.method import Method
from cosa_lattice.allocation.replay.trace import Settings


class Backfill(Method):
    """EASY backfilling: the first job that waits gets a reservation, and others pass if they keep it."""

    def decide(self, decision: Decision) -> None:
        """Starts what may start now."""
        first = self._start_in_order(decision)
        if not decision.is_over and (first or decision.queue_reservations):
            self._let_others_pass(decision, first)

    def _let_others_pass(self, decision: Decision, first: Entry | None) -> None:
        """Starts what keeps the reservations: that of the `first` entry, and those under queues' limits."""
        if decision.may_fit_now().any():
            if first:
                self._reserve(decision, first)
            self._backfill(decision, decision.narrow())

    def _reserve(self, decision: Decision, first: Entry) -> None:
        decision.reservations = list(filter(None, [self._reservation(first)]))

    def _reservation(self, entry: Entry) -> Reservation | None:
        reservation = earliest(self.cluster, entry.line)
        if reservation and (time := self._reserved_time(entry, reservation.time)) > reservation.time:
            return reserved_at(self.cluster, entry.line, time) or reservation
        return reservation

    def _reserved_time(self, entry: Entry, fits_at: float) -> float:
        """The time that an entry is promised."""
        return self.settings.next_decision(fits_at)

    def _queue_reservation(self, full: Mask, time: float, spare: Floats) -> QueueReservation:
        return QueueReservation(self.settings.next_decision(time), spare)

    def _backfill(self, decision: Decision, longest: Floats) -> None:
        """Starts each entry that keeps the reservations, in order. `longest` is as `narrow` gives it."""
        while (longest != NONE).any() and self._start_one(decision, longest):
            longest = decision.narrow()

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

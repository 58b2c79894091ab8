"""One decision of a replay: the jobs that it starts, and the reservations that they must respect."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.admission import Admission
from cosa_lattice.allocation.replay.engine.job_types import ROUNDED_DOWN, Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import FirstFit, Reserved
from cosa_lattice.allocation.replay.engine.reservation import Reservation
from cosa_lattice.allocation.replay.engine.snapshot import Mark
from cosa_lattice.allocation.replay.engine.waiting import Entry, Line, Waiting

NONE = -1.0
"""The longest estimate that may start, where none may."""
MOST_PAIRS_COUNTED_AGAIN = 50_000
"""Past this many lines times nodes, it is quicker to try the lines than to count again after each start."""


class QueueReservation(NamedTuple):
    """Room under queues' limits for an entry that they hold back. Work may take `spare` past `time`."""

    time: float
    spare: Floats


class Checkpoint(NamedTuple):
    """A point to which a decision can go back."""

    added: int
    present: Mark
    futures: list[tuple[Mark, list[Holding]]]
    queues: tuple[QueueReservation, ...]


class Decision:
    """The starts at one time. Entries are added on trial, and start at `commit`.

    Once it `is_over` nothing more may start in it, and another follows at the same time.
    """

    def __init__(self, cluster: LiveCluster, waiting: Waiting, admission: Admission, fit: FirstFit) -> None:
        self.cluster, self.waiting, self.admission, self._fit = cluster, waiting, admission, fit
        self.reservations: list[Reservation] = []
        self.queue_reservations: tuple[QueueReservation, ...] = ()
        self.added: list[tuple[Entry, list[Holding]]] = []
        self.is_over, self._has_counted = False, False
        self._may_fit: Mask | None = None
        waiting.table["longest"] = math.inf

    @property
    def in_turn(self) -> Mask:
        """The lines in which no entry has been ruled out."""
        return np.asarray(self.waiting.table["longest"] == math.inf)

    def pass_over(self, rows: int | Mask) -> None:
        """Rules out all the entries of some lines."""
        self.waiting.table["longest"][rows] = NONE

    def pass_over_line(self, line: Line) -> None:
        """Rules out all the entries of one line, if it is still in the table."""
        if line.row is not None:
            self.pass_over(line.row)

    def start(self, entry: Entry) -> bool:
        """Starts an entry if it fits and delays no reservation, and says whether it did."""
        fits = self.add(entry)
        self.commit()
        return fits

    def add(self, entry: Entry, only: Mask | None = None) -> bool:
        """Adds an entry on trial, on `only` some nodes, if it fits and delays no reservation."""
        present, outlasted = self.cluster.present, self._outlasted(entry)
        promised = {node: needs for each in outlasted for node, needs in each.promised().items()}
        checkpoint = self.checkpoint()
        # One piece is kept off a reserved node by trying it there. Of several, some may still fit.
        is_one_piece = len(entry.jobs) == 1 and all(
            a.demand.piece_count == 1 for a in entry.line.types[0].alternatives
        )
        spares = [] if is_one_piece else [each.spare(present.free) for each in outlasted]
        reserved = Reserved(promised, present.free - np.min(spares, axis=0) if spares else None)
        while holdings := self._fit.place(present, entry.line, entry.estimate, only, reserved):
            delayed = next((each for each in outlasted if not each.admits(entry.line, holdings)), None)
            queues = self._queue_reservations_after(entry, holdings)
            if delayed is None and queues is not None:
                self.queue_reservations = queues
                self.added.append((entry, holdings))
                return True
            self.undo(checkpoint)
            # If a queue's limit is in the way, no other node helps.
            if delayed is None or queues is None or not delayed.keeps_its_limits_beside(holdings):
                break
            nodes = {node for holding in holdings for node, _ in holding.places}
            only = np.ones(len(present.types.nodes), dtype=np.bool_) if only is None else only.copy()
            only[list(nodes & delayed.nodes or nodes)] = False
        return False

    def would_hold(self, entry: Entry) -> list[Holding] | None:
        """What `add` would give an entry. Nothing is changed."""
        checkpoint = self.checkpoint()
        holdings = self.added[-1][1] if self.add(entry) else None
        self.undo(checkpoint)
        return holdings

    def add_as(self, entry: Entry, holdings: list[Holding]) -> None:
        """Adds an entry again, as `add` placed it at this same point."""
        for holding in holdings:
            self.cluster.present.add(holding)
        for reservation in self._outlasted(entry):
            reservation.admits(entry.line, holdings)
        self.queue_reservations = self._queue_reservations_after(entry, holdings) or ()
        self.added.append((entry, holdings))

    def outlasts(self, entry: Entry, time: float) -> bool:
        """Whether an entry that starts now is estimated to run past a time."""
        return entry.estimate > self.cluster.seconds_until(time)

    def would_delay_a_queue(self, entry: Entry) -> bool:
        """Whether an entry would take what is reserved under a queue's limit, whichever need it gets."""
        charges = self.waiting.table["charges"][entry.line.row]
        return any(
            self.outlasts(entry, time) and (charges > spare).any() for time, spare in self.queue_reservations
        )

    def _outlasted(self, entry: Entry) -> list[Reservation]:
        return [each for each in self.reservations if self.outlasts(entry, each.time)]

    def _queue_reservations_after(
        self, entry: Entry, holdings: list[Holding]
    ) -> tuple[QueueReservation, ...] | None:
        """What an entry would leave of them; None if it would delay one."""
        after = []
        for time, spare in self.queue_reservations:
            if self.outlasts(entry, time):
                spare = spare.copy()
                for row, amount in (charge for each in holdings for charge in each.charges.items()):
                    spare[row] -= float(amount) * ROUNDED_DOWN
                if (spare < 0).any():
                    return None
            after.append(QueueReservation(time, spare))
        return tuple(after)

    def checkpoint(self) -> Checkpoint:
        """The point to which `undo` can go back."""
        futures = [(each.future.mark(), each.planned) for each in self.reservations]
        return Checkpoint(len(self.added), self.cluster.present.mark(), futures, self.queue_reservations)

    def undo(self, checkpoint: Checkpoint) -> None:
        """Takes back the entries that were added since a checkpoint."""
        del self.added[checkpoint.added :]
        self.cluster.present.undo(checkpoint.present)
        self.queue_reservations = checkpoint.queues
        for reservation, (mark, planned) in zip(self.reservations, checkpoint.futures, strict=True):
            reservation.future.undo(mark)
            reservation.planned = planned

    def commit(self) -> None:
        """Starts the entries that were added."""
        for entry, holdings in self.added:
            for job, holding in zip(entry.jobs, holdings, strict=True):
                self.cluster.start(job, holding)
            self.admission.started(entry)
            self._may_fit = None
        self.added.clear()

    def within_limits(self) -> Mask:
        """The lines that no queue's limit holds back."""
        return self._within(slice(self.cluster.types.first_quota))

    def within_quota(self) -> Mask:
        """The lines whose next entry would not borrow."""
        return np.asarray(
            self.waiting.table["has_quota"] & self._within(slice(self.cluster.types.first_quota, None))
        )

    def _within(self, rows: slice) -> Mask:
        left = np.maximum(np.array(self.cluster.present.left[rows], dtype=float), 0)
        return np.asarray((self.waiting.table["charges"][:, rows] <= left).all(axis=1))

    def tiers(self) -> Floats:
        """For each line, its place by priority and then by quota. The least goes first."""
        tiers = 2 * self.waiting.table["priority"]
        has_quotas = len(self.cluster.types.amounts) > self.cluster.types.first_quota
        return np.asarray(tiers + ~self.within_quota() if has_quotas else tiers)

    def may_fit_now(self) -> Mask:
        """The lines that counting does not rule out, reservations aside."""
        if self._is_slow_to_count:
            return np.ones(len(self.waiting.lines), dtype=np.bool_)
        if self._may_fit is None:
            fits = self.waiting.may_fit_now()
            self._may_fit = fits & self.within_limits() if self.cluster.types.first_quota else fits
        return self._may_fit

    @property
    def _is_slow_to_count(self) -> bool:
        return self._has_counted and self.waiting.pairs_to_count > MOST_PAIRS_COUNTED_AGAIN

    def narrow(self) -> Floats:
        """Lowers each line's `longest` to what counting lets start, or to `NONE`, and returns the column."""
        table, until = self.waiting.table, self.cluster.seconds_until
        fits = self.may_fit_now()
        longest = np.where(fits, table["longest"], NONE)
        if not fits.any():
            return longest
        for reservation in () if self._is_slow_to_count else self.reservations:
            leaves_room = self.waiting.may_fit_in(reservation.spare(self.cluster.present.free))
            longest = np.where(leaves_room, longest, np.minimum(longest, until(reservation.time)))
        for time, spare in self.queue_reservations:
            longest = np.where(
                (table["charges"] <= spare).all(axis=1), longest, np.minimum(longest, until(time))
            )
        longest[longest < table["estimates"].min(axis=1)] = NONE
        # Nodes only fill up in a decision, so what is ruled out stays so.
        table["longest"], self._has_counted = longest, True
        return longest

    def rule_out(self, entry: Entry) -> None:
        """Notes that an entry could not start. A shorter one may still end before a reservation."""
        times = [each.time for each in self.reservations] + [each.time for each in self.queue_reservations]
        before = [self.cluster.seconds_until(time) for time in times if self.outlasts(entry, time)]
        longest, row = self.waiting.table["longest"], entry.line.row
        longest[row] = min(longest[row], max(before, default=NONE))

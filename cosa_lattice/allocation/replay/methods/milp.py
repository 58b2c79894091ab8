"""The method `milp`: the most urgent job gets the reservation, and a MILP chooses who passes it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.replay.engine.decision import NONE, Decision
from cosa_lattice.allocation.replay.engine.job_types import ROOM, WHOLE, Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.placing import Numbers
from cosa_lattice.allocation.replay.engine.reservation import fits
from cosa_lattice.allocation.replay.engine.waiting import Entry
from cosa_lattice.allocation.replay.methods.backfill import Backfill
from cosa_lattice.allocation.replay.methods.best_fit import BestFit
from cosa_lattice.allocation.replay.methods.making_room import RoomMaker
from cosa_lattice.allocation.replay.methods.selection import Candidate, Selection
from cosa_lattice.allocation.replay.methods.weights import DEFAULT_WEIGHTS, Weights
from cosa_lattice.allocation.replay.trace import Settings

MOST_CANDIDATES = 8
"""How many jobs one MILP chooses among."""
MOST_RESERVATIONS = 8
MOST_EVICTING = 8
"""How many lines behind the first may look for work to evict in one decision."""
LEAST_SIZE = 1e-9
Starts = list[tuple[Candidate, list[Holding]]]


class Milp(Backfill):
    """Backfilling with an order, a placement and a choice of jobs that keep waits short."""

    def __init__(self, cluster: LiveCluster, settings: Settings, weights: Weights = DEFAULT_WEIGHTS) -> None:
        super().__init__(cluster, settings)
        self._weights, self.fit = weights, BestFit(cluster, weights, settings.heights)
        jobs = sorted(cluster.trace.jobs, key=attrgetter("arrives"))
        self._arrivals = [job.arrives for job in jobs]
        self._total_estimates = np.cumsum([0, *(weights.seconds(job.estimate) for job in jobs)])
        self._totals = np.maximum(cluster.forecast.at(math.inf)[1].sum(axis=1), 1)
        self._largest, self._room_maker = LEAST_SIZE, RoomMaker(cluster, settings, self.overdue)
        self._promised: dict[int, float] = {}
        self.stops_work = bool(settings.moves or settings.preempt)

    @property
    def _mean_estimate(self) -> float:
        """The unit of time: the mean estimate of the jobs that have arrived."""
        arrived = bisect.bisect(self._arrivals, self.cluster.now)
        return float(self._total_estimates[arrived]) / arrived if arrived else 1.0

    def _sizes(self, decision: Decision) -> Floats:
        """For each line, the greatest fraction that it needs of the cluster's devices or of any resource."""
        table = decision.waiting.table
        resources = (table["need"][:, :WHOLE] / self._totals[:WHOLE]).max(axis=1, initial=LEAST_SIZE)
        return np.asarray(np.maximum(table["devices"] / self._totals[ROOM], resources * table["pieces"]))

    def _first_among(self, decision: Decision, lines: Mask) -> Entry:
        waiting, unit = decision.waiting, self._mean_estimate
        if len(waiting.lines) == 1 and len(waiting.lines[0].entries) == 1:
            return waiting.lines[0].entries[0]
        rows = _first_tier(decision, lines)
        table, sizes = waiting.table, self._sizes(decision)[rows, None]
        waited = (self.cluster.now - table["arrives"][rows]) / unit
        sizes /= max(self._largest, sizes.max())
        urgency = self._weights.urgency(waited, sizes, table["estimates"][rows] / unit)
        row, column = divmod(int(urgency.argmax()), urgency.shape[1])
        return waiting.lines[int(rows[row])].listed()[int(column)]

    def _start(self, decision: Decision, entry: Entry) -> bool:
        if decision.start(entry):
            return True
        if self.stops_work:
            self._room_maker.start(decision, entry)
        return False

    def _let_others_pass(self, decision: Decision, first: Entry | None) -> None:
        if first and self.settings.preempt:
            self._evict_for_others(decision, first)
        if not decision.is_over:
            super()._let_others_pass(decision, first)

    def _evict_for_others(self, decision: Decision, first: Entry) -> None:
        """Starts one entry behind the first by evictions, if any can."""
        cluster, waiting = self.cluster, decision.waiting
        lowest = min((cluster.types.requests[job].priority for job in cluster.running), default=math.inf)
        outranks = np.array([line.types[0].example.priority > lowest for line in waiting.lines])
        lines = outranks | decision.within_quota()
        lines[first.line.row] = False
        decision.reservations = list(filter(None, [self._reservation(first)])) if lines.any() else []
        for _ in range(min(MOST_EVICTING, int(lines.sum())) if decision.reservations else 0):
            entry = self._first_among(decision, lines)
            lines[entry.line.row] = False
            if not decision.would_hold(entry):
                self._room_maker.start(decision, entry)
            if decision.is_over:
                return

    def _reserved_time(self, entry: Entry, fits_at: float) -> float:
        """A little after the entry fits, so that more jobs can pass it.

        That is never later than it was promised before, nor a longer wait than its kind of job has had.
        """
        slack = 0 if entry.jobs[0] in self.overdue else self._weights.slack * self._mean_estimate
        promised = self._promised.get(entry.position, math.inf)
        time = min(fits_at + slack, entry.arrives + entry.line.longest_wait, promised)
        self._promised[entry.position] = time
        return self.settings.next_decision(max(time, fits_at))

    def _reserve(self, decision: Decision, first: Entry) -> None:
        """Gives the first entry a reservation, and goes on in turn with the lines that this does not shield.

        Those are the lines that cannot use its nodes; and all lines, if it is far off.
        """
        waiting, far = decision.waiting, self.cluster.now + self._weights.far * self._mean_estimate
        self._largest = max(self._largest, float(self._sizes(decision)[first.line.row]))
        decision.reservations, entry, nodes = [], first, list[int]()
        for _ in range(MOST_RESERVATIONS):
            if reservation := self._reservation(entry):
                decision.reservations.append(reservation)
                nodes += reservation.nodes if reservation.time <= far else ()
            decision.pass_over_line(entry.line)
            while (others := decision.in_turn & ~waiting.table["accepting"][:, nodes].any(axis=1)).any():
                may_fit, tiers = decision.may_fit_now() & (waiting.table["longest"] != NONE), decision.tiers()
                # What starts or is reserved here must not go before a higher tier.
                if not may_fit.any() or not (others := others & (tiers <= tiers[may_fit].min())).any():
                    return
                entry = self._first_among(decision, others)
                if not fits(self.cluster.present, entry.line):
                    break
                if not decision.start(entry):
                    decision.rule_out(entry)
            else:
                return

    def _backfill(self, decision: Decision, longest: Floats) -> None:
        while (longest != NONE).any():
            if candidates := self._candidates(decision, longest):
                for candidate, holdings in self._best_starts(decision, candidates):
                    decision.add_as(candidate.entry, holdings)
                decision.commit()
            longest = decision.narrow()

    def _candidates(self, decision: Decision, longest: Floats) -> list[Candidate]:
        """The entries of the first tier that could each start alone, the most worth for their size first."""
        waiting, unit, sizes = decision.waiting, self._mean_estimate, self._sizes(decision)
        table, rows = waiting.table, _first_tier(decision, longest != NONE)
        estimates = table["estimates"][rows]
        worth = self._weights.worth_for_size(
            (self.cluster.now - table["arrives"][rows]) / unit, estimates / unit
        )
        places, columns = (estimates <= longest[rows, None]).nonzero()
        order = (-worth[places, columns]).argsort(kind="stable")
        found: list[Candidate] = []
        taken: dict[int, set[int]] = {}
        for place, column in zip(places[order].tolist(), columns[order].tolist(), strict=True):
            row = int(rows[place])
            own = taken.setdefault(row, set())
            if len(own) >= max(table["most"][row], 1) or estimates[place, column] > table["longest"][row]:
                continue
            if (entry := waiting.lines[row].listed()[column]).position in own:
                continue
            # Where a member of a gang may go depends on where the others have started.
            if (
                len(entry.jobs) == 1
                and entry.line.beside is not None
                and any(each.entry.line.beside is entry.line.beside for each in found)
            ):
                continue
            if not (holdings := decision.would_hold(entry)):
                decision.rule_out(entry)
                continue
            own.add(entry.position)
            found.append(
                Candidate(entry, holdings, float(sizes[row]), float(sizes[row] * worth[place, column]))
            )
            if len(found) == MOST_CANDIDATES:
                break
        return found

    def _best_starts(self, decision: Decision, candidates: list[Candidate]) -> Starts:
        """The candidates to start. Greedy fits settle most cases, and the MILP the rest."""
        if len(candidates) == 1:
            return [(candidates[0], candidates[0].holdings)]
        best = _trial(decision, ((each, None) for each in candidates))
        if len(best) == len(candidates):
            return best
        by_worth = sorted(candidates, key=attrgetter("worth"), reverse=True)
        if by_worth != candidates:
            best = max(best, _trial(decision, ((each, None) for each in by_worth)), key=_worth)
        # Only a set of all but the least would be better, and the greedy fit has tried that.
        if _worth(best) >= sum(each.worth for each in by_worth[:-1]):
            return best
        self.cluster.solves += 1
        chosen = sorted(Selection(decision, candidates).solve(), key=lambda each: -each[0].size)
        if sum(each.worth for each, _ in chosen) > _worth(best) * (1 + 1e-9):
            found = _trial(decision, ((each, None) for each, _ in chosen))
            best = max(best, found if len(found) == len(chosen) else _trial(decision, chosen), key=_worth)
        return best


def _first_tier(decision: Decision, lines: Mask) -> Numbers:
    """The rows of those among some lines that go first by priority and quota."""
    tiers = np.where(lines, decision.tiers(), math.inf)
    return np.flatnonzero(tiers == tiers.min())


def _trial(decision: Decision, candidates: Iterable[tuple[Candidate, Mask | None]]) -> Starts:
    """Those that fit if some candidates are tried in turn, each on its nodes. Nothing is changed."""
    checkpoint, tiers, starts = decision.checkpoint(), decision.tiers(), Starts()
    for candidate, nodes in candidates:
        if not starts and nodes is None:
            decision.add_as(candidate.entry, candidate.holdings)
        elif _has_lost_its_tier(decision, candidate, tiers) or not decision.add(candidate.entry, nodes):
            continue
        starts.append((candidate, decision.added[-1][1]))
    decision.undo(checkpoint)
    return starts


def _has_lost_its_tier(decision: Decision, candidate: Candidate, tiers: Floats) -> bool:
    """Whether the jobs on trial have used up the quota that put a candidate among them."""
    row = candidate.entry.line.row
    return bool(decision.waiting.table["has_quota"][row] and decision.tiers()[row] > tiers[row])


def _worth(starts: Sequence[tuple[Candidate, object]]) -> float:
    return sum(candidate.worth for candidate, _ in starts)

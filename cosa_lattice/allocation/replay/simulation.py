"""The clock of a replay: it takes events in order, and asks a method for a decision after each."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from cosa_lattice.allocation.batch.indexed import MOST_DISTINCT_REQUESTS
from cosa_lattice.allocation.replay.engine.admission import Admission
from cosa_lattice.allocation.replay.engine.as_batch import BatchPlan
from cosa_lattice.allocation.replay.engine.decision import Decision
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.waiting import Waiting
from cosa_lattice.allocation.replay.log import Log, Refusal
from cosa_lattice.allocation.replay.methods.backfill import Backfill, Ranked
from cosa_lattice.allocation.replay.methods.method import Method
from cosa_lattice.allocation.replay.methods.milp import Milp
from cosa_lattice.allocation.replay.trace import ReplayMethod, Settings, Trace
from cosa_lattice.stopping import stop_requested

METHODS: dict[ReplayMethod, Callable[[LiveCluster, Settings], Method]] = {
    "milp": Milp,
    "ranked": Ranked,
    "fifo": Method,
    "backfill": Backfill,
}
LARGEST_BATCH = MOST_DISTINCT_REQUESTS // 20
"""How many kinds of job that never start are explained at a time."""


class Simulation:
    """One method on one trace. It is `finished` once no event is left."""

    def __init__(self, trace: Trace, method: ReplayMethod, settings: Settings) -> None:
        began = time.process_time()
        self._settings, self._cluster = settings, LiveCluster(trace, settings)
        self._waiting = Waiting(self._cluster)
        self._admission = Admission(self._cluster, self._waiting)
        self._method = METHODS[method](self._cluster, settings)
        self._has_affinities = any(each.role.waits_for_others for each in self._cluster.types.all)
        self._arrived = len(trace.running)
        self._refusals: dict[int, Refusal] = {}
        self.finished, self._decided_at = False, -math.inf
        self._seconds = time.process_time() - began

    def advance(self, until: float) -> None:
        """Makes every decision up to a time, or stops early at Ctrl-C."""
        began = time.process_time()
        while not self.finished and not stop_requested():
            if (now := self._next_decision) == math.inf:
                self._settle_the_rest()
            elif now <= until:
                self._decide_at(now)
            else:
                break
        self._seconds += time.process_time() - began

    def log(self) -> Log:
        """What has happened so far."""
        cluster, until = self._cluster, math.inf if self.finished else self._cluster.now
        runs, refusals = tuple(cluster.runs), self._refusals if self.finished else self._refusals_so_far()
        return Log(runs, refusals, until, cluster.decisions, cluster.solves, self._seconds)

    @property
    def settled(self) -> int:
        """How many requests have started, or have been refused."""
        return len(self._cluster.trace.jobs) if self.finished else self._cluster.first_starts

    @property
    def next_time(self) -> float:
        """The time of the next decision; or the present, if no event is left."""
        return now if (now := self._next_decision) < math.inf else self._cluster.now

    @property
    def _next_decision(self) -> float:
        event = min(self._cluster.next_end, self._next_arrival)
        if self._settings.every and event <= self._decided_at:  # the end of a job that lasts no time
            event = math.nextafter(self._decided_at, math.inf)
        return self._settings.next_decision(event)

    @property
    def _next_arrival(self) -> float:
        order = self._admission.order
        return self._cluster.jobs[order[self._arrived]].arrives if self._arrived < len(order) else math.inf

    def _decide_at(self, now: float) -> None:
        cluster, admission = self._cluster, self._admission
        last = cluster.end_of_instant(now)
        while now <= last:
            cluster.now = self._decided_at = now
            self._end_jobs()
            while self._next_arrival <= now:
                admission.arrive(admission.order[self._arrived])
                self._arrived += 1
            now = min(cluster.next_end, self._next_arrival)
        while self._waiting.lines:
            cluster.decisions += 1
            again = self._decide()
            cluster.close_decision()
            if not again:
                break
            self._end_jobs()

    def _decide(self) -> bool:
        """Makes one decision, and says whether another must follow at the same time."""
        started = self._cluster.just_started
        while True:
            before = len(started)
            decision = Decision(self._cluster, self._waiting, self._admission, self._method.fit)
            self._method.decide(decision)
            if decision.is_over or not self._has_affinities:
                return decision.is_over
            # A start can open nodes to jobs that must be near it; and a spread counts it less strictly later.
            if len(started) <= before or not self._waiting.lines:
                return bool(started)

    def _end_jobs(self) -> None:
        for job, holding in self._cluster.end_jobs():
            self._admission.left(job, holding, is_done=True)

    def _settle_the_rest(self) -> None:
        """With no event left, allocation's exact search serves what it can, and explains the rest."""
        cluster, refusals = self._cluster, {}
        for groups in self._waiting_batches():
            plan = BatchPlan(
                cluster, self._admission.gangs, [group[0] for group in groups], any_start_will_do=True
            )
            if plan.served:
                cluster.now = self._settings.next_decision(cluster.now)
                cluster.decisions += 1
                self._admission.carry_out(plan)
                cluster.close_decision()
                return
            refusals.update(_by_job(groups, plan))
        # Ctrl-C cuts the exact search short.
        if not stop_requested():
            self.finished, self._refusals = True, refusals

    def _refusals_so_far(self) -> dict[int, Refusal]:
        """The waiting jobs that no end can help. A gang or a job that waits for others may yet be helped."""
        cluster, admission, refusals = self._cluster, self._admission, {}
        hopeless = [
            [entry.jobs[0] for entry in line.entries]
            for line in self._waiting.all_lines.values()
            if line.entries
            and not any(entry.jobs[0] in admission.gangs for entry in line.entries)
            and not (
                line.types[0].role.waits_for_others or line.known_place or admission.fits_in_the_end(line)
            )
        ]
        running = () if self._method.stops_work else cluster.endless
        for first in range(0, len(hopeless), LARGEST_BATCH):
            groups = hopeless[first : first + LARGEST_BATCH]
            while groups:
                plan = BatchPlan(
                    cluster, admission.gangs, [group[0] for group in groups], running, any_start_will_do=True
                )
                if not plan.served:
                    refusals.update(_by_job(groups, plan))
                groups = [group for group in groups if plan.served and group[0] not in plan.served]
        return refusals

    def _waiting_batches(self) -> list[list[list[int]]]:
        """The jobs that wait, as batches of groups in which the first job stands for all."""
        gangs, batches = self._admission.gangs, [list[list[int]]()]
        lines = self._waiting.all_lines.values()
        alike = ([entry.jobs[0] for entry in line.entries if entry.jobs[0] not in gangs] for line in lines)
        members = ([[job] for job in gang.waiting] for gang in dict.fromkeys(gangs.values()))
        for groups in (*([group] for group in alike if group), *members):
            if len(batches[-1]) >= LARGEST_BATCH:
                batches.append([])
            batches[-1] += groups
        return [batch for batch in batches if batch]


def _by_job(groups: list[list[int]], plan: BatchPlan) -> dict[int, Refusal]:
    return {job: refusal for group, refusal in zip(groups, plan.refusals(), strict=True) for job in group}


def simulate(trace: Trace, method: ReplayMethod, settings: Settings) -> Log:
    """The log of one method on a whole trace; or on as much as came before Ctrl-C."""
    simulation = Simulation(trace, method, settings)
    simulation.advance(math.inf)
    return simulation.log()

"""Hands the hard cases of a replay to allocation, as one batch on the cluster as it stands."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.plan.refusals import Refusals
from cosa_lattice.allocation.replay.engine.admission import Admission
from cosa_lattice.allocation.replay.engine.job_types import Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.log import Refusal
from cosa_lattice.allocation.search import greedy
from cosa_lattice.errors import InputWarning
from cosa_lattice.stopping import Deadline


class BatchPlan:
    """Allocation's best plan for some waiting jobs. Running work may change only where `may_stop` says so."""

    def __init__(
        self,
        cluster: LiveCluster,
        admission: Admission,
        jobs: Sequence[int],
        disruption: Disruption = NO_DISRUPTION,
        may_stop: Callable[[int], bool] = lambda job: False,
    ) -> None:
        from cosa_lattice.allocation.search.milp_method import optimise

        self._cluster, self._admission, self._jobs = cluster, admission, jobs
        running = tuple(self._work(job, pinned=not may_stop(job)) for job in cluster.running)
        self._numbers = {work.name: job for work, job in zip(running, cluster.running, strict=True)}
        # Whatever there is to warn of was said when the trace was made.
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            now = replace(cluster.trace.cluster, running=running)
            self._batch = Batch(now, list(map(self._request, jobs)), (), disruption)
        self._order = RequestOrder(self._batch)
        answer = optimise(self._order, greedy.fifo(self._batch), "count", Deadline(), ties=False)
        self._plan = CheckedAssignment(self._order, answer.assignment)
        self.served = [job for job, given in zip(jobs, self._plan.placements, strict=True) if given]
        self.moved = [self._numbers[move.name] for move in self._plan.moves]
        self.evicted = [self._numbers[work.name] for work in self._plan.evictions]

    def _request(self, job: int) -> Request:
        """A job's request. The members of its gang that have ended count towards that gang's least."""
        request, gang = self._cluster.types.requests[job], self._admission.gang_of(job)
        if gang is None or request.member_of is None:
            return request
        return replace(request, member_of=replace(request.member_of, least=max(gang.least, 1)))

    def _work(self, job: int, pinned: bool) -> Work:
        trace, request = self._cluster.trace, self._request(job)
        placements = self._cluster.runs[job][-1].placements
        if job < len(trace.jobs):
            return Work(request.name, placements, request=request, pinned=pinned)
        work = trace.cluster.running[job - len(trace.jobs)]
        return Work(work.name, placements, request=work.request and request, pinned=pinned or work.pinned)

    def carry_out(self) -> None:
        """Makes all the stops, and then all the starts. The served jobs are left in their lines."""
        cluster, admission, batch = self._cluster, self._admission, self._batch
        for job in (*self.moved, *self.evicted):
            admission.left(job, cluster.stop(job, "move" if job in self.moved else "eviction"), is_done=False)
        owners = [*self._jobs, *(self._numbers[each.work.name] for each in batch.residents)]
        for option, places in enumerate(self._plan.assignment):
            job = owners[batch.owner_of[option]]
            if places and job not in cluster.running:
                alternative = cluster.types.of[job].alternatives[batch.class_of[option].rank]
                holding = Holding(alternative, alternative.demand.pieces, places, alternative.charges)
                cluster.present.add(holding)
                cluster.start(job, holding)
        for job in self.moved:
            admission.restarted(job)
        for job in self.evicted:
            admission.arrive(job)

    def refusals(self) -> list[Refusal]:
        """For each job, why it is refused. The plan must serve none."""
        reasons, batch = Refusals(self._order, self._plan, is_greedy=False), self._batch
        return [
            Refusal(*reasons.of(batch.class_of[options[0]]))
            for options in batch.options_of[: len(self._jobs)]
        ]

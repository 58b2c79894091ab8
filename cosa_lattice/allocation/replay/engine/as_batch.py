"""Hands the hard cases of a replay to allocation, as one batch."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.indexed import quiet_batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.plan.refusals import Refusals
from cosa_lattice.allocation.replay.engine.gangs import LiveGang
from cosa_lattice.allocation.replay.engine.job_types import Holding
from cosa_lattice.allocation.replay.engine.live_cluster import LiveCluster
from cosa_lattice.allocation.replay.engine.snapshot import add_charges
from cosa_lattice.allocation.replay.log import Refusal
from cosa_lattice.allocation.search import greedy
from cosa_lattice.stopping import Deadline


class BatchPlan:
    """Allocation's best plan for some waiting jobs, beside the `running` ones, which by default are all.

    Only the `stoppable` jobs may be moved or evicted. `served` and `moved` have what each job is to hold.
    With `nodes`, the batch has no others. That is only for a trace with no rules between jobs.
    """

    def __init__(
        self,
        cluster: LiveCluster,
        gangs: Mapping[int, LiveGang],
        jobs: Sequence[int],
        running: Collection[int] | None = None,
        disruption: Disruption = NO_DISRUPTION,
        stoppable: Collection[int] = (),
        nodes: Sequence[int] | None = None,
        any_start_will_do: bool = False,
    ) -> None:
        from cosa_lattice.allocation.search.milp_method import optimise

        self._cluster, self._gangs, self._jobs = cluster, gangs, jobs
        self._running = cluster.running if running is None else running
        if nodes is None:
            work = {job: self._work(job, pinned=job not in stoppable) for job in self._running}
            now = replace(cluster.trace.cluster, running=tuple(work.values()))
        else:
            work, now = self._part_of_the_cluster(nodes, stoppable)
        self._batch = batch = quiet_batch(now, list(map(self._request, jobs)), disruption)
        self._order = RequestOrder(batch)
        assignment = greedy.fifo(batch)
        if not (any_start_will_do and any(assignment)):
            assignment = optimise(self._order, assignment, "count", Deadline(), ties=False).assignment
        self._plan = CheckedAssignment(self._order, assignment)
        numbers = {each.name: job for job, each in work.items()}
        owners = [*jobs, *(numbers[each.work.name] for each in batch.residents)]
        self.evicted = [numbers[each.name] for each in self._plan.evictions]
        self.served: dict[int, Holding] = {}
        self.moved: dict[int, Holding] = {}
        for c, owner, places in zip(batch.class_of, batch.owner_of, self._plan.assignment, strict=True):
            if places and c.action != "stay":
                alternative = cluster.types.of[owners[owner]].alternatives[c.rank]
                real = [each._replace(node=nodes[each.node]) for each in places] if nodes else places
                holding = Holding(alternative, alternative.demand.pieces, real, alternative.charges)
                (self.moved if c.resident else self.served)[owners[owner]] = holding

    def _part_of_the_cluster(
        self, nodes: Sequence[int], stoppable: Collection[int]
    ) -> tuple[dict[int, Work], Cluster]:
        """Some nodes and their work. The queues have only what the work on other nodes leaves of them."""
        cluster, work, amounts = self._cluster, {}, list(self._cluster.present.left)
        names = {cluster.types.nodes[node].name for node in nodes}
        for job in sorted({job for node in nodes for job in cluster.forecast.jobs_on(node)}):
            placements = cluster.runs[job][-1].placements
            if all(each.node in names for each in placements):
                work[job] = self._work(job, pinned=job not in stoppable)
                add_charges(amounts, cluster.running[job].holding.charges)
            else:
                inside = tuple(each for each in placements if each.node in names)
                work[job] = Work(cluster.types.requests[job].name, inside, pinned=True)
        own, queues = tuple(cluster.types.nodes[node] for node in nodes), cluster.types.queues_with(amounts)
        return work, Cluster(own, tuple(work.values()), queues=queues, budgets=cluster.trace.cluster.budgets)

    def _request(self, job: int) -> Request:
        """A job's request. The members of its gang that have ended count towards that gang's least."""
        request = self._cluster.types.requests[job]
        if request.member_of is None:
            return request
        gang = self._gangs[job]
        ended = 0 if self._running is self._cluster.running else len(gang.running.keys() - self._running)
        return replace(request, member_of=replace(request.member_of, least=max(gang.least - ended, 1)))

    def _work(self, job: int, pinned: bool) -> Work:
        trace, request = self._cluster.trace, self._request(job)
        placements = self._cluster.runs[job][-1].placements
        if job < len(trace.jobs):
            return Work(request.name, placements, request=request, pinned=pinned)
        work = trace.cluster.running[job - len(trace.jobs)]
        return Work(work.name, placements, request=work.request and request, pinned=pinned)

    def refusals(self) -> list[Refusal]:
        """For each job, why it is refused. The plan must serve none."""
        reasons, batch = Refusals(self._order, self._plan, is_greedy=False), self._batch
        classes = (batch.class_of[options[0]] for options in batch.options_of[: len(self._jobs)])
        return [Refusal(*reasons.of(each)) for each in classes]

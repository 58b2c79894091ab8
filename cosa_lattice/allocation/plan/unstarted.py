"""The plan of a batch whose time ran out before any method could start."""

from __future__ import annotations

from collections.abc import Sequence

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.plan.refusals import unexplained
from cosa_lattice.allocation.results import ClassTotal, Decision, Method, Plan, Policy, Summary
from cosa_lattice.allocation.time_limit import what_stopped
from cosa_lattice.stopping import Deadline


def unstarted_plan(
    cluster: Cluster, requests: Sequence[Request], method: Method, policy: Policy, deadline: Deadline
) -> Plan:
    """A plan that serves nothing and claims nothing, with the status `time_limit`."""
    cause, reason = unexplained()
    classes: dict[object, list[Request]] = {}
    for request in requests:
        classes.setdefault((demand_key(request), request.priority), []).append(request)
    free = float(sum(usage.room for usage in cluster.usage().values()))
    summary = Summary(0, len(requests), 0, sum(node.devices for node in cluster.nodes), 0, free, 0)
    return Plan(
        method=method,
        policy=policy,
        status="time_limit",
        bound=None,
        summary=summary,
        fifo=summary,
        seconds=deadline.elapsed,
        requests=tuple(Decision(request, None, (), cause, reason) for request in requests),
        fifo_placements=((),) * len(requests),
        classes=tuple(
            ClassTotal(each[0].label, each[0].priority, None, len(each), 0, 0, reason)
            for each in classes.values()
        ),
        cluster=cluster,
        heights_cut_short=True,
        notes=(f"Nothing is served: {what_stopped()} came while the nodes and requests were being counted.",),
    )

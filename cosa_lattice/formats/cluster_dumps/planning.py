"""What a plan must allow for where a cluster's work is run by Kubernetes or Slurm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.released import released_in_the_way
from cosa_lattice.formats.cluster_dumps.slurm import labels
from cosa_lattice.formats.common.spelling import first_few

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.batch.selector import Selector
    from cosa_lattice.allocation.node.node import Placement
    from cosa_lattice.allocation.node.usage import NodeUsage
    from cosa_lattice.allocation.results import Plan


def is_ending(work: Work) -> bool:
    """Whether it is a pod that is being deleted, or a job that is completing."""
    return _has_label(work, marks.TERMINATING, labels.COMPLETING)


def _has_label(work: Work, *names: str) -> bool:
    return work.request is not None and any(name in work.request.labels for name in names)


def without_ending_work(cluster: Cluster) -> Cluster:
    """The cluster once the work that is ending has ended, so that nothing is stopped for the same room.

    What ends beside a nominated pod stays, since its room is for that pod.
    """
    spoken_for = {work.placements[0].node for work in cluster.running if _has_label(work, marks.NOMINATED)}
    ending = [w.name for w in cluster.running if is_ending(w) and w.placements[0].node not in spoken_for]
    return cluster.release(ending) if ending else cluster


def with_harmless_ending_work(plan: Plan, cluster: Cluster) -> Plan:
    """The plan, with the ending work of `cluster` running again wherever the plan does not need it gone.

    No script then waits for that work, which may be stuck, and the state still holds its room.
    """
    running = {work.name for work in cluster.running}
    ended = [work for work in plan.cluster._released_work if work.name in running and is_ending(work)]
    if not ended:
        return plan
    before, after, kept = plan.cluster.usage(), plan.state.usage(), {}
    starts = [each.request for each in plan.requests if each.served] + [each.work.asks for each in plan.moves]
    shunned = {rule.labels for request in starts for rule in request.away_from}
    in_the_way = {work.name for work in released_in_the_way(plan)}
    filled = {each.node for decision in plan.requests for each in decision.placements}
    filled.update(each.node for move in plan.moves for each in move.placements)
    for work in ended:
        if work.name not in in_the_way and all(each.node not in filled for each in work.placements):
            kept[work.name] = work
        elif len(work.placements) == 1 and not _may_clash(work.asks, starts, shunned):
            [held] = work.placements
            if beside := _beside(held, before[held.node], after[held.node]):
                kept[work.name] = replace(work, placements=(beside,))
    released = tuple(work for work in plan.cluster._released_work if work.name not in kept)
    again = replace(plan.cluster, running=(*plan.cluster.running, *kept.values()), _released_work=released)
    return replace(plan, cluster=again)


def _may_clash(ending: Request, starts: Sequence[Request], shunned: Iterable[Selector]) -> bool:
    """Whether an anti-affinity is between ending work and any that starts, wherever they are."""
    return any(each.matches(ending.labels) for each in shunned) or any(
        rule.labels.matches(new.labels) for rule in ending.away_from for new in starts
    )


def _beside(held: Placement, before: NodeUsage, after: NodeUsage) -> Placement | None:
    """Takes whole devices and resources that are free before the plan and after it, if there are enough."""
    used = {device for each in (before, after) for device in (*each.whole, *each.shared, *each.sliced)}
    # A scheduler counts devices, so their numbers may change.
    free = [each for each in dict.fromkeys([*held.devices, *range(after.node.devices)]) if each not in used]
    enough = all(amount <= after.resources.get(name, 0) for name, amount in held.resources.items())
    if held.share or held.profile or not enough or len(free) < len(held.devices):
        return None
    placement = replace(held, devices=tuple(sorted(free[: len(held.devices)])))
    after.take(placement)
    return placement


def release_notes(plan: Plan) -> Iterator[str]:
    """A note on the work that the script waits for."""
    if names := [work.name for work in released_in_the_way(plan) if not _is_stand_in(work)]:
        words = "The plan counts on the end of this work, which the script waits for and does not stop"
        yield f"{words}: {first_few(names)}."


def release_warnings(plan: Plan) -> Iterator[str]:
    """A warning of the released work that the script cannot wait for."""
    if names := [work.name for work in released_in_the_way(plan) if _is_stand_in(work)]:
        words = "the plan uses released room that stands for no one pod or job, so no script waits for it"
        yield f"{words}: {first_few(names)}"


def _is_stand_in(work: Work) -> bool:
    return _has_label(work, marks.NOMINATED, marks.CLAIM) or work.name.startswith(labels.OTHER_JOBS)

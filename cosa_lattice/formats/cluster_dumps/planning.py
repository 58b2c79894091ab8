"""What a plan must allow for where a cluster's work is run by Kubernetes or Slurm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cosa_lattice.allocation.batch.cluster import Cluster, Work
from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.cluster_dumps.released import released_in_the_way
from cosa_lattice.formats.cluster_dumps.slurm import labels
from cosa_lattice.formats.common.spelling import first_few

if TYPE_CHECKING:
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

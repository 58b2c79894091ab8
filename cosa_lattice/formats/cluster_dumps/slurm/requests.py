"""A job as a `Request`."""

from __future__ import annotations

from cosa_lattice.allocation.batch.affinity import Gang
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.allocation.node.terms import Need
from cosa_lattice.formats.cluster_dumps.slurm import labels, sizes
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet, gpu_types
from cosa_lattice.formats.cluster_dumps.slurm.records import GPU, SHARED, Amounts, JobRecord
from cosa_lattice.formats.cluster_dumps.slurm.rules import Rules

MANAGER = "slurm"


def request_of(job: JobRecord, rules: Rules, need: Need, resources: Amounts, fleet: Fleet) -> Request:
    """The request for `need` and `resources` on each of the job's nodes."""
    return Request(
        job.name,
        need,
        resources,
        rules.priority,
        rules.nodes,
        rules.within,
        job.origin,
        where=rules.where,
        tolerates=rules.tolerates,
        apart=NODE if rules.nodes > 1 else None,
        labels=rules.labels | _for_the_script(job, rules, fleet),
        away_from=tuple(rules.away_from),
        member_of=Gang(f"het-job-{job.het_id}") if job.het_id else None,
        blocked=rules.blocked,
        unchecked=tuple(rules.unchecked),
        managed_by=MANAGER,
    )


def _for_the_script(job: JobRecord, rules: Rules, fleet: Fleet) -> dict[str, str]:
    """Left alone, Slurm fills a job's first node with tasks, and picks any type of GPU."""
    marks = {labels.RESTARTS: str(job.restarts)} if job.restarts else {}
    tasks, asked = sizes.tasks_of(job, rules.nodes), sizes.gres_each(job, rules.nodes)
    is_spread = rules.nodes > 1 and tasks > rules.nodes and tasks != job.tasks_per_node * rules.nodes
    # A newer Slurm takes MinCPUsNode times the nodes for the job's total, and may refuse it with task GRES.
    can_be_evened = tasks % rules.nodes == 0 and not job.per_task
    even = tasks // rules.nodes * (job.cpus_per_task or 1)
    if is_spread and can_be_evened and even > job.min_cpus:
        marks[labels.MIN_CPUS] = str(even)
    has_choice = GPU in asked and not gpu_types(asked) and gpu_types(dict.fromkeys(fleet.resources, 1))
    is_shared = any(name in asked for name in SHARED)  # Slurm might put it on a GPU that is planned whole
    if has_choice or is_shared or (rules.nodes > 1 and job.per_job) or (is_spread and not can_be_evened):
        marks[labels.LOOSE] = labels.YES
    return marks

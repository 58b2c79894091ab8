"""DefCpuPerGPU and DefMemPerGPU, which Slurm applies to a job only as it starts it."""

from __future__ import annotations

from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import sizes
from cosa_lattice.formats.cluster_dumps.slurm.records import GPU, WAITING, Defaults, JobRecord, Records


def apply_defaults(records: Records, findings: Findings) -> None:
    """Gives each job the defaults that may hold for it. Of several partitions', the largest count."""
    for job in records.jobs.values():
        if job.state not in WAITING:
            # Slurm shows the default beside a job's own memory too, and clears the memory that it replaces.
            if job.memory_per_node or job.memory_per_cpu:
                job.default_memory_per_gpu = 0
        elif sizes.gres_each(job, 1).get(GPU):
            _apply(job, [_of_partition(name, records) for name in job.partitions] or [records.defaults])
            if job.default_memory_per_gpu:
                words = "A job that may have stated no memory is planned with at least DefMemPerGPU"
                findings.note(words, job.name)


def _of_partition(name: str, records: Records) -> Defaults:
    site = records.defaults
    own = records.partitions[name].defaults if name in records.partitions else site
    return Defaults(
        own.cpus_per_gpu or site.cpus_per_gpu,
        own.memory_per_gpu or site.memory_per_gpu,
        own.memory if own.memory and any(own.memory) else site.memory,
    )


def _apply(job: JobRecord, choices: list[Defaults]) -> None:
    """A dump shows a job that has stated nothing as it shows one that has stated the default."""
    if not job.cpus_per_gpu and job.cpus_per_task <= 1:
        job.cpus_per_gpu = max(each.cpus_per_gpu for each in choices)
    shown = job.memory_per_node, job.memory_per_cpu
    if job.memory_per_gpu or all(each.memory not in (None, shown) for each in choices):
        job.default_memory_per_gpu = 0
    else:
        job.default_memory_per_gpu = max(
            job.default_memory_per_gpu, *(each.memory_per_gpu for each in choices)
        )

"""Adds the jobs of sacct to a problem, once its nodes and queues are known."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cosa_lattice.allocation.batch.request import TIMES, Request
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.cluster_dumps.slurm.documents import Document
from cosa_lattice.formats.cluster_dumps.slurm.reader import SlurmDump, is_only_of_sacct
from cosa_lattice.formats.cluster_dumps.slurm.records import CPU, MEMORY
from cosa_lattice.formats.cluster_dumps.slurm.sacct.requests import accounted_requests
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading.resource_names import counted_resources
from cosa_lattice.formats.loading.sections import Sections


def outputs_to_read(sections: Sections) -> list[Document]:
    """Slurm's outputs, without a folder's files of past jobs, unless they are for a replay."""
    by_file: dict[str, list[Document]] = {}
    for each in sections.slurm:
        by_file.setdefault(each.origin.file, []).append(each)
    for file, outputs in () if sections.for_replay else list(by_file.items()):
        if sections.was_found(outputs[0].origin) and is_only_of_sacct(outputs):
            sections.remarks.note(
                f"{file}: the past jobs of sacct are left out; to read them, name the file."
            )
            del by_file[file]
    return [each for each in sections.slurm if each.origin.file in by_file]


def add_past_jobs(dump: SlurmDump, parts: Dump, remarks: Remarks) -> None:
    """Adds a request to `parts` for each job that `dump` has from sacct."""
    # Slurm lists both for every job, so nodes that are given without them would take no job at all.
    absent = [name for name in (CPU, MEMORY) if parts.nodes and name not in counted_resources(parts.nodes)]
    if absent:
        remarks.note(f"No node has the resource {' or '.join(absent)}, so sacct's jobs do without.")
    uncounted = absent if dump.counts_memory else [*absent, MEMORY]
    past = {each.name: each for each in accounted_requests(dump.past_jobs, parts, uncounted, remarks)}
    # Of a job that still waits, the list of jobs has more rules, and sacct has the times.
    parts.requests = [
        replace(each, **_times(past.pop(each.name))) if each.managed_by and each.name in past else each
        for each in parts.requests
    ]
    parts.requests += past.values()
    if dump.nodes and not dump.lists_work:
        problem = "beside sacct's past jobs, the nodes are taken to be empty, whatever runs on them today"
        remarks.warn(f"{problem}; for a plan to act on, leave out sacct's output", batch_only=True)
    if running := [work.name for work in dump.running]:
        problem = f"today's jobs hold their nodes from the start of sacct's trace: {first_few(running)}"
        remarks.warn(f"{problem}; for empty nodes, leave out the output of squeue or `scontrol show job`")
    if cordoned := [node.name for node in dump.nodes if node.cordoned]:
        remarks.note(
            f"A node that is out of service today takes none of sacct's jobs: {first_few(cordoned)}."
        )


def _times(request: Request) -> dict[str, Any]:
    return {key: getattr(request, key) for key in TIMES}

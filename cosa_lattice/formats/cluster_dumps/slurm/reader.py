"""The output of scontrol, sinfo, squeue and sacct as a cluster and its requests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import labels
from cosa_lattice.formats.cluster_dumps.slurm.defaults import apply_defaults
from cosa_lattice.formats.cluster_dumps.slurm.documents import Document, scontrol_start
from cosa_lattice.formats.cluster_dumps.slurm.json_records import add_json
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet, nodes_of
from cosa_lattice.formats.cluster_dumps.slurm.pending import PendingJobs
from cosa_lattice.formats.cluster_dumps.slurm.records import CPU, MEMORY, Records
from cosa_lattice.formats.cluster_dumps.slurm.rules import RuleReader
from cosa_lattice.formats.cluster_dumps.slurm.running import RunningJobs
from cosa_lattice.formats.cluster_dumps.slurm.sacct.json_jobs import is_from_sacct, jobs_in_json
from cosa_lattice.formats.cluster_dumps.slurm.sacct.record import AccountedJob
from cosa_lattice.formats.cluster_dumps.slurm.sacct.text import take_jobs
from cosa_lattice.formats.cluster_dumps.slurm.sacct_header import headers
from cosa_lattice.formats.cluster_dumps.slurm.text import add_text
from cosa_lattice.formats.common.remarks import FULL_BY_DEFAULT, Remarks
from cosa_lattice.formats.common.tree import errors_at


@dataclass
class SlurmDump(Dump):
    """A dump, with the jobs of sacct. They say nothing of what runs now, and are no requests yet."""

    past_jobs: list[AccountedJob] = field(default_factory=list)
    counts_memory: bool = True


def read(documents: Sequence[Document], known_nodes: Sequence[Node], remarks: Remarks) -> SlurmDump:
    """What some outputs describe. Jobs may also run on `known_nodes`, which other inputs gave."""
    records, findings = Records(), Findings(remarks)
    past_jobs: list[AccountedJob] = []
    for document in documents:
        with errors_at(document.origin):
            if isinstance(document.content, str):
                rest = take_jobs(document.content, document.origin, past_jobs)
                add_text(rest, document.origin, records, findings)
            elif is_from_sacct(document.content):
                past_jobs += jobs_in_json(document.content, document.origin)
            else:
                add_json(document.content, document.origin, records, findings)
    _settle_memory(records, remarks)
    _settle_reservations(records)
    apply_defaults(records, findings)
    fleet = Fleet(nodes_of(records.nodes.values(), findings), known_nodes)
    rules = RuleReader(records, fleet, findings)
    jobs = RunningJobs(records, fleet, rules, findings)
    # What the nodes have allocated today is no part of a trace of past jobs.
    running = jobs.work() if records.lists_jobs or not past_jobs else []
    requests = PendingJobs(records, fleet, rules, findings).requests()
    nodes = fleet.own_nodes()
    if any(node.devices > 1 for node in nodes):
        remarks.note(FULL_BY_DEFAULT)
    if requests and not records.partitions:
        assumed = "Partitions are taken to be up, of one tier, and with no defaults per GPU"
        remarks.note(f"{assumed}; `scontrol show partition` would tell.")
    findings.finish()
    if running and not records.lists_jobs:
        remarks.trace.batch_only |= {note for note in remarks.notes if labels.OTHER_JOBS in note}
        held = "What the dump's nodes have allocated stays held"
        remarks.trace.notes.append(f"{held}, unless --release '{labels.OTHER_JOBS}*' empties them.")
    dump = SlurmDump(nodes, running, requests, lists_work=records.lists_jobs, guessed=jobs.guessed)
    dump.past_jobs, dump.counts_memory = past_jobs, rules.counts_memory
    return dump


def is_only_of_sacct(documents: Sequence[Document]) -> bool:
    """Whether some outputs are sacct's, and none is another command's."""

    def is_of_sacct(content: str | Mapping[str, Any]) -> bool:
        if not isinstance(content, str):
            return is_from_sacct(content)
        return any(headers(content)) and scontrol_start(content, 0, len(content)) == len(content)

    contents = (each.content for each in documents)
    return all(is_of_sacct(each) for each in contents if not isinstance(each, str) or each.strip())


def _settle_reservations(records: Records) -> None:
    """Slurm flags the nodes of a reservation only some time after it has begun."""
    now = records.now
    for each in records.reservations.values():
        nodes = [records.nodes[name] for name in each.nodes if name in records.nodes]
        if each.active is None:
            is_flagged = bool(nodes) and all("RESERVED" in node.states for node in nodes)
            each.active = now < each.ends and (each.starts <= now or is_flagged)
        for node in nodes if each.active else ():
            node.states.add("RESERVED")


def _settle_memory(records: Records, remarks: Remarks) -> None:
    """Without the configuration, busy nodes and running jobs show whether Slurm hands out memory."""
    busy = [node.used.amounts for node in records.nodes.values() if node.used.amounts.get(CPU)]
    busy += [held.amounts for job in records.jobs.values() for held in job.held.values()]
    if records.counts_memory is None and busy:
        records.counts_memory = any(used.get(MEMORY) for used in busy)
    if records.counts_memory is False:
        remarks.note("This Slurm does not hand out memory, so jobs are planned without it.")

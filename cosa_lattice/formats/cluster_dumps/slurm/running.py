"""The jobs that hold nodes, as running work; and what the nodes say is in use besides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Work, need_held
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import labels, sizes
from cosa_lattice.formats.cluster_dumps.slurm.ledger import Ledger
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet, capacity_of, gpu_types, threads_of
from cosa_lattice.formats.cluster_dumps.slurm.records import (
    CPU,
    GPU,
    MEMORY,
    Amounts,
    Holding,
    JobRecord,
    Records,
)
from cosa_lattice.formats.cluster_dumps.slurm.requests import MANAGER, request_of
from cosa_lattice.formats.cluster_dumps.slurm.rules import RuleReader, Rules

ACTIVE = ("RUNNING", "CONFIGURING", "RESIZING", "SIGNALING", "STOPPED")
# Slurm may already have given out again what these hold.
_LINGERING = ("SUSPENDED", "COMPLETING")
_DETAILS = "use scontrol --details show"


class RunningJobs:
    """Reads the jobs that hold something.

    Attributes:
        guessed: The names of the work whose device numbers the dump does not give.
    """

    def __init__(self, records: Records, fleet: Fleet, rules: RuleReader, findings: Findings) -> None:
        self._records, self._fleet, self._rules, self._findings = records, fleet, rules, findings
        self._ledgers = {
            name: Ledger(node, records.nodes[name].used if name in records.nodes else Holding())
            for name, node in fleet.nodes.items()
        }
        self._alone: set[str] = set()  # the nodes on which just one job's CPUs are estimated
        self.guessed: set[str] = set()

    def work(self) -> list[Work]:
        """The running work, in the order of the jobs' ids."""
        jobs = [
            job for job in self._records.jobs.values() if job.state in (*ACTIVE, *_LINGERING) and job.nodes
        ]
        # What is known exactly is claimed first, and estimates share the rest.
        jobs.sort(key=lambda job: (job.state in _LINGERING, self._is_estimated(job), job.id))
        estimates = Counter(node for job in jobs if self._is_estimated(job) for node in job.nodes)
        self._alone = {node for node, count in estimates.items() if count == 1}
        for job in jobs:
            for node in job.held.keys() & self._ledgers.keys():
                self._ledgers[node].expect(job.held[node].devices)
        found = []
        for job in jobs:
            if any(node not in self._ledgers for node in job.nodes):
                self._findings.warn("what jobs hold on nodes that are not in the inputs is left out", job)
            if holdings := self._holdings(job):
                is_unsure = self._is_estimated(job) and not self._alone.issuperset(job.nodes)
                found.append((job.id, self._work(job, holdings, is_unsure)))
        return [work for _, work in sorted(found, key=lambda each: each[0])] + list(self._unexplained())

    def _is_estimated(self, job: JobRecord) -> bool:
        return len(job.nodes) > 1 and not self._exact_cpus(job)

    def _exact_cpus(self, job: JobRecord) -> dict[str, int]:
        """The CPUs on each node, if the dump has them, or they follow from the job's options."""
        cpus = {}
        for name in job.nodes:
            held, node = job.held.get(name, Holding()), self._fleet.nodes.get(name)
            by_cores = held.cores * threads_of(node) if held.cores and node else 0
            cpus[name] = max(held.amounts.get(CPU, 0), by_cores)
        if all(cpus.values()) and (len(cpus) > 1 or cpus[job.nodes[0]] >= job.cpus):
            return cpus
        nodes = [self._fleet.nodes[name] for name in job.nodes if name in self._fleet.nodes]
        count = len(job.nodes)
        if job.sharing == "exclusive":
            cpus = {node.name: capacity_of(node).get(CPU, 0) for node in nodes}
        elif sizes.tasks_of(job, count) in (count, count * job.tasks_per_node):
            cpus = {node.name: sizes.amounts_each(job, count, threads_of(node))[CPU] for node in nodes}
        return cpus if len(nodes) == count and all(cpus.values()) and sum(cpus.values()) == job.cpus else {}

    def _holdings(self, job: JobRecord) -> dict[str, Amounts]:
        """What the job holds on each of its nodes that is known."""
        nodes = [name for name in job.nodes if name in self._ledgers]
        holdings: dict[str, Amounts] = {name: {} for name in nodes}
        if not nodes:
            return holdings
        count = len(job.nodes)
        cpus = self._exact_cpus(job) or self._divided(CPU, job.cpus, job, nodes)
        asked = sizes.gres_each(job, count)
        totals = {
            name: min(each * count, job.per_job.get(name, each * count)) for name, each in asked.items()
        }
        totals |= {name: each for name, each in job.allocated.items() if name.startswith("gres/")}
        divided = {name: self._divided(name, total, job, nodes) for name, total in totals.items()}
        for name in nodes:
            ledger, held = self._ledgers[name], job.held.get(name, Holding())
            amounts = (
                dict(held.amounts) if held.knows_gres else {key: each[name] for key, each in divided.items()}
            )
            amounts[CPU] = cpus[name]
            amounts[MEMORY] = (
                held.amounts[MEMORY] if MEMORY in held.amounts else self._memory(job, amounts, ledger)
            )
            if amounts.get(GPU) and not gpu_types(amounts):
                for kind in (f"{GPU}:{each}" for each in gpu_types(ledger.node.resources)):
                    amounts[kind] = min(
                        amounts[GPU], ledger.unexplained.get(kind, int(ledger.node.resources[kind]))
                    )
            if job.state == "SUSPENDED":
                amounts[CPU] = 0
            ledger.claim(amounts)
            holdings[name] = amounts
        return holdings

    def _divided(self, name: str, total: int, job: JobRecord, nodes: list[str]) -> dict[str, int]:
        """A job's total over its nodes: evenly, as far as what they report allows."""
        if len(job.nodes) == 1:
            return {nodes[0]: total}
        left = total * len(nodes) // len(job.nodes)
        room = {node: self._ledgers[node].unexplained.get(name, total) for node in nodes}
        if sum(room.values()) < left:
            room = dict.fromkeys(nodes, total)
        parts = {node: room[node] for node in nodes if name == CPU and node in self._alone}
        if sum(parts.values()) + len(nodes) - len(parts) > left:
            parts = {}
        left, nodes = left - sum(parts.values()), [node for node in nodes if node not in parts]
        for index, node in enumerate(sorted(nodes, key=room.__getitem__)):
            parts[node] = min(room[node], left // (len(nodes) - index))
            left -= parts[node]
        return parts

    def _memory(self, job: JobRecord, amounts: Amounts, ledger: Ledger) -> int:
        if not self._rules.counts_memory:
            return 0
        threads = threads_of(ledger.node)
        cpus = amounts[CPU] * min(job.threads_per_core or threads, threads) // threads
        return sizes.memory_each(job, amounts.get(GPU, 0), cpus) or capacity_of(ledger.node).get(MEMORY, 0)

    def _work(self, job: JobRecord, holdings: dict[str, Amounts], is_unsure: bool) -> Work:
        # A request has the resources of its work's first placement, so the largest goes first.
        order = sorted(holdings, key=lambda name: (-holdings[name][CPU], -holdings[name][MEMORY]))
        placements, fits = [], True
        for part, name in enumerate(order):
            named = job.held[name].devices if name in job.held else ()
            placement, is_whole = self._ledgers[name].place(holdings[name], named, part)
            placements.append(placement)
            fits &= is_whole
            if placement.devices != named:
                self.guessed.add(job.name)
        if not fits and job.state in ACTIVE:
            text = "jobs hold more than their nodes have, as with OverSubscribe, and count for what is left"
            self._findings.warn(text, job)
        try:
            rules = self._rules.read(job, running_on=len(placements))
        except InputError as error:
            rules = Rules(nodes=len(placements), unchecked=[error.message])
        is_known = fits and not is_unsure and len(placements) == len(job.nodes)
        why = _why_pinned(job, rules, placements, is_known)
        rules.blocked = why or rules.blocked
        if job.state == "COMPLETING":
            rules.labels[labels.COMPLETING] = labels.YES
        if why:
            self._findings.note(f"A job is pinned if {why}", job.name)
        need = need_held(placements[:1])
        if any(need_held([each]) != need for each in placements):
            need, rules.nodes = need_held(placements), 1
        models = sizes.models_of(sizes.gres_each(job, len(job.nodes)), self._fleet)
        need = tuple(replace(term, models=models) for term in need)
        request = request_of(job, rules, need, {}, self._fleet)
        return Work(job.name, tuple(placements), origin=job.origin, request=request, pinned=bool(why))

    def _unexplained(self) -> Iterator[Work]:
        groups = {ledger.used.group for ledger in self._ledgers.values() if ledger.used.group}
        unknown = {
            (names, busy)
            for names, busy in groups
            if sum(self._ledgers[name].cpus_taken() for name in names if name in self._ledgers) < busy
        }
        for name, record in self._records.nodes.items():
            if not (ledger := self._ledgers.get(name)):
                continue
            if record.used.group in unknown:
                text = "sinfo has grouped nodes with jobs that are not in the dump, so they count as full"
                self._findings.warn(f"{text}; add --Node", record)
            rest = ledger.rest(record.used.group in unknown)
            if rest.get(CPU) and GPU not in ledger.unexplained and ledger.free_gpus():
                text = f"the GPUs of nodes with unknown jobs all count as held; {_DETAILS} node"
                self._findings.warn(text, record)
                rest[GPU] = ledger.free_gpus()
            placement, _ = ledger.place(rest, (), 0)
            if placement.devices or placement.resources:
                work = labels.OTHER_JOBS + name
                self._findings.note("What nodes have allocated to no job of the dump stays held", work)
                why = "it stands for jobs that are not in the dump"
                request = Request(work, need_held([placement]), blocked=why, managed_by=MANAGER)
                yield Work(work, (placement,), origin=record.origin, request=request, pinned=True)


def _why_pinned(job: JobRecord, rules: Rules, placements: list[Placement], is_known: bool) -> str | None:
    first = placements[0]
    is_even = all(
        need_held([each]) == need_held([first])
        and all(count <= first.resources.get(name, 0) for name, count in each.resources.items())
        for each in placements
    )
    causes = {
        "it is suspended or completing": job.state in _LINGERING,
        "Slurm cannot requeue it": not job.requeues,
        "it is heterogeneous": bool(job.het_id),
        "it has rules that cannot be checked": bool(rules.unchecked),
        "the dump does not settle what it holds on each node": not is_known,
        "it holds unlike parts of its nodes": not is_even,
    }
    return next((cause for cause, holds in causes.items() if holds), None)

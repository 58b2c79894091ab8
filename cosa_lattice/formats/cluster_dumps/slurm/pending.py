"""The jobs that wait, as requests: one for each job, and for each task of an array."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.formats.cluster_dumps.findings import Findings, Named
from cosa_lattice.formats.cluster_dumps.slurm import sizes, values
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet
from cosa_lattice.formats.cluster_dumps.slurm.records import MEMORY, WAITING, JobRecord, Records
from cosa_lattice.formats.cluster_dumps.slurm.requests import request_of
from cosa_lattice.formats.cluster_dumps.slurm.rules import RuleReader, Rules

_HELD = re.compile(r"JobHeld(?:User|Admin)|job.requeued.in.held.state|$")
_CANNOT_START = re.compile(
    r"Partition(?:Down|Inactive|NodeLimit|TimeLimit|Config)|Invalid(?:Account|QOS)|(?:Account|QOS)NotAllowed"
    r"|BadConstraints|DependencyNeverSatisfied|JobHoldMaxRequeue|ReservationDeleted|DeadLine|BurstBuffer"
)
_LIMIT = re.compile(r"QOS|Assoc|Max\w+(?:PerAccount|PerAcct|PerLimit)|AccountingPolicy")
_LICENCE = re.compile(r"([^,;:*=]+)(?:[:*=]([0-9]{1,9}))?")


class PendingJobs:
    """Reads the jobs that wait."""

    def __init__(self, records: Records, fleet: Fleet, rules: RuleReader, findings: Findings) -> None:
        self._records, self._fleet, self._rules, self._findings = records, fleet, rules, findings
        jobs = records.jobs.values()
        self._jobs = sorted((job for job in jobs if job.state in WAITING), key=_age)
        self._names = {job.name for job in jobs}
        self._active = Counter(
            job.array_id for job in jobs if job.state in ("RUNNING", "SUSPENDED", "CONFIGURING")
        )

    def requests(self) -> list[Request]:
        """The requests, oldest first."""
        read: list[tuple[JobRecord, Request]] = []
        for job in self._jobs:
            with self._findings.leaving_out("job", job.name, job.origin):
                tasks = [(job, each) for each in self._tasks(job, self._request(job))]
                limits.check(len(read) + len(tasks), limits.REQUESTS, "requests")
                read += tasks
        # A component that is missing would let the others start without it.
        found = {job.id for job, _ in read}
        lost = {job.het_id for job in self._jobs if job.het_id and job.id not in found}
        wanted: Counter[str] = Counter()
        for job, request in read:
            licences, free = _licences(job), self._records.free_licences
            if not request.blocked and all(
                count <= free.get(name, count) for name, count in licences.items()
            ):
                wanted.update(licences)
        return [
            replace(each, blocked="a component of it cannot be read")
            if job.het_id in lost
            else self._with_licences(job, each, wanted)
            for job, each in read
        ]

    def _request(self, job: JobRecord) -> Request:
        rules = self._rules.read(job)
        rules.blocked = self._why_blocked(job) or rules.blocked
        self._add_limits(job, rules)
        amounts, is_rounded = sizes.planned_amounts(job, rules.nodes, rules.kinds, self._fleet)
        if is_rounded:
            text = (
                "Where a job's nodes differ in their threads per core, its CPUs are rounded up for the most"
            )
            self._findings.note(text, job.name)
        if not self._rules.counts_memory:
            amounts[MEMORY] = 0
        elif sizes.wants_all_memory(job):
            self._findings.note(
                "A job with --mem=0, or with no default memory, has its nodes to itself", job.name
            )
        return request_of(
            job, rules, *sizes.need_and_resources(amounts, rules.kinds, self._fleet), self._fleet
        )

    def _why_blocked(self, job: JobRecord) -> str | None:
        if job.dependency:
            return f"it depends on {job.dependency}"
        # A hold hides the reason. Slurm also puts a requeued job off by two minutes, which the script undoes.
        if job.reason == "BeginTime" or (
            job.eligible > self._rules.now + 1 and not job.priority and not job.restarts
        ):
            return "its begin time has not come"
        if _CANNOT_START.match(job.reason) or (not job.priority and not _HELD.match(job.reason)):
            return f"Slurm gives the reason {job.reason}"
        return None

    def _add_limits(self, job: JobRecord, rules: Rules) -> None:
        if _LIMIT.match(job.reason) and not rules.blocked:
            problem = f"it waits on the limit {job.reason}, which no dump shows"
            rules.unchecked.append(f"{problem}; see sacctmgr show qos and sacctmgr show association")
        elif job.account or job.qos not in ("", "normal"):
            self._findings.note(
                "The limits of accounts and QOS are not in a dump, and are not applied", job.name
            )

    def _tasks(self, job: JobRecord, request: Request) -> Iterator[Request]:
        if not job.array_id:
            yield request
            return
        for task in listed_tasks(job.array_tasks, job, self._findings):
            name, blocked = f"{job.array_id}_{task}", request.blocked
            if name != job.name and name in self._names:  # it left the array between two outputs
                continue
            if not blocked and job.array_throttle:
                self._active[job.array_id] += 1
                if self._active[job.array_id] > job.array_throttle:
                    blocked = f"its array runs at most {job.array_throttle} at a time"
            yield replace(request, name=name, blocked=blocked)

    def _with_licences(self, job: JobRecord, request: Request, wanted: Counter[str]) -> Request:
        """A licence is settled if there are enough for all who wait, or too few for this job."""
        for name, count in ({} if request.blocked else _licences(job)).items():
            free = self._records.free_licences.get(name)
            if free is not None and free < count:
                return replace(request, blocked=f"it needs {count} of licence {name}, and {free} are free")
            if free is None or free < wanted[name]:
                problem = "is not counted; add the output of scontrol show licenses"
                problem = problem if free is None else "is wanted by more jobs than can have it"
                request = replace(request, unchecked=(*request.unchecked, f"licence {name} {problem}"))
        return request


def listed_tasks(listed: str, job: Named, findings: Findings) -> list[int]:
    """The numbers in a list of an array's tasks, which Slurm may have cut short."""
    if listed.endswith("..."):
        problem = "the list of an array's tasks is cut short, and the rest are left out"
        findings.warn(f"{problem}; set SLURM_BITSTR_LEN=0", job)
        listed = listed.rpartition(",")[0]
    return values.numbers(listed)


def _age(job: JobRecord) -> tuple[int, int, int]:
    """Ids rise with time. A requeued job has a new submit time, and keeps its id."""
    first = re.match("[0-9]{1,10}", job.array_tasks)
    return job.array_id or job.id, int(first[0]) if first else 0, job.id


def _licences(job: JobRecord) -> dict[str, int]:
    return {name: int(count or 1) for name, count in _LICENCE.findall(job.licences)}

"""The jobs of sacct as requests: one for each run of a job, and for each task of an array."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.batch.affinity import Affinity, Gang
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.cluster_dumps.slurm import labels
from cosa_lattice.formats.cluster_dumps.slurm.nodes import Fleet
from cosa_lattice.formats.cluster_dumps.slurm.pending import listed_tasks
from cosa_lattice.formats.cluster_dumps.slurm.sacct.demand import DemandReader
from cosa_lattice.formats.cluster_dumps.slurm.sacct.record import AccountedJob
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, first_few
from cosa_lattice.formats.common.trace_remarks import QUEUE_LABEL
from cosa_lattice.formats.common.tree import errors_at

_ID = re.compile(r"([0-9]{1,10})(?:[_+]([0-9]{1,10})|_\[([^\]%]++)(?:%[0-9]++)?\])?")


def accounted_requests(
    jobs: Sequence[AccountedJob], parts: Dump, uncounted: Collection[str], remarks: Remarks
) -> list[Request]:
    """The requests for the nodes and queues of `parts`, oldest first, without the `uncounted` resources."""
    findings = Findings(remarks)
    reader = _RequestReader(jobs, parts, uncounted, findings)
    runs = _runs(jobs, findings)
    left, counted = Counter(name for name, _ in runs), Counter[str]()
    running = {work.name for work in parts.running}
    requests = []
    for name, job in runs:
        counted[name] += 1
        is_last = counted[name] == left[name]
        if is_last and name in running and not job.has_ended:
            findings.note("A job that is among the running work is no request", name)
            continue
        if not is_last:
            findings.note("Each run of a job that was requeued or resized is a request", name)
        suffix = "" if is_last and name not in running else f"-run{counted[name]}"
        try:
            requests.append(reader.request(job, name, suffix))
        except InputError as error:
            raise InputError(f"job {name}: {error.message}", job.origin) from None
    _remark_on_all(jobs, requests, parts, remarks)
    findings.finish()
    return requests


def _runs(jobs: Sequence[AccountedJob], findings: Findings) -> list[tuple[str, AccountedJob]]:
    """Each run and each waiting job, by name and oldest first. Outputs may overlap in time."""
    newest: dict[tuple[str, str, datetime], dict[datetime | None, AccountedJob]] = {}
    for job in jobs:
        for name in _names(job, findings):
            starts = newest.setdefault((job.cluster, name, job.submit), {})
            start = job.start if job.has_started else None
            starts[start] = max(
                job, starts.get(start, job), key=lambda each: (each.has_ended, each.length or 0)
            )
        limits.check(len(newest), limits.REQUESTS, "requests", job.origin)
    runs = []
    for (_, name, _), starts in newest.items():
        started = [job for job in starts.values() if job.has_started]
        if not started and starts[None].has_ended:
            findings.note("A job that was cancelled before it started never ran, and is left out", name)
        else:
            runs += [(name, job) for job in started or [starts[None]]]
    return sorted(runs, key=lambda run: _age(*run))


def _names(job: AccountedJob, findings: Findings) -> list[str]:
    """A record's own name, or those of the tasks that wait in it."""
    found = _ID.fullmatch(job.name)
    if not found:
        raise InputError(f"{excerpt(job.name)} is no job id", job.origin)
    tasks = found[3]
    if not tasks or (job.has_ended and not job.has_started):
        return [job.name]
    with errors_at(job.origin):
        return [f"{found[1]}_{task}" for task in listed_tasks(tasks, job, findings)]


def _age(name: str, job: AccountedJob) -> tuple[float, ...]:
    return _seconds(job.submit), *map(int, re.split("[_+]", name)), _seconds(job.start or job.submit)


def _seconds(date: datetime) -> float:
    """A date as a number, for comparison with others of the outputs."""
    return (date if date.tzinfo else date.replace(tzinfo=UTC)).timestamp()


class _RequestReader:
    def __init__(
        self, jobs: Sequence[AccountedJob], parts: Dump, uncounted: Collection[str], findings: Findings
    ) -> None:
        self._demands = DemandReader(Fleet((), parts.nodes), uncounted)
        self._queues = {queue.name for queue in parts.queues}
        self._findings = findings
        self._now = max(_seconds(job.end or job.start or job.submit) for job in jobs)

    def request(self, job: AccountedJob, name: str, suffix: str) -> Request:
        """The request of one run. `suffix` tells it from the later runs of the job."""
        demand = self._demands.read(job)
        for note in demand.notes:
            self._findings.note(note, name)
        queue = next((each for each in (job.account, job.qos) if each in self._queues), None)
        marks = {} if queue or not (job.account or job.qos) else {QUEUE_LABEL: job.account or job.qos}
        fields = self._times(job, name)
        if "+" in name:  # Slurm starts the components together, each on nodes of its own
            whole = name.partition("+")[0] + suffix
            marks[labels.HET_JOB] = whole
            fields["member_of"] = Gang(f"het-job-{whole}")
            fields["away_from"] = (Affinity(Selector({labels.HET_JOB: whole})),)
        return replace(
            demand.request, name=name + suffix, origin=job.origin, queue=queue, labels=marks, **fields
        )

    def _times(self, job: AccountedJob, name: str) -> dict[str, Any]:
        times: dict[str, Any] = {"arrives": job.submit, "time_limit": job.time_limit}
        if not job.has_started:
            return times
        times["lasts"] = job.length
        if job.start and job.start >= job.submit:  # clocks that are put back may reverse them
            times["recorded_wait"] = (job.start - job.submit).total_seconds()
        if not job.has_ended:
            self._findings.note("A job that is still running lasts as long as it has run so far", name)
            if job.length is None and job.start:
                times["lasts"] = self._now - _seconds(job.start)
        return times


def _remark_on_all(
    jobs: Sequence[AccountedJob], requests: Sequence[Request], parts: Dump, remarks: Remarks
) -> None:
    origin = Origin(jobs[0].origin.file)
    remarks.note(f"{origin}: every job is a request of one batch, whatever its times.", batch_only=True)
    if len(clusters := sorted({job.cluster for job in jobs} - {""})) > 1:
        remarks.warn(
            f"jobs of several clusters share the nodes: {first_few(clusters)}; use --clusters", origin
        )
    if requests and not any(each.need for each in requests) and any(node.devices for node in parts.nodes):
        advice = "sacct shows GPUs in ReqTRES and AllocTRES, and only if AccountingStorageTRES has gres/gpu"
        remarks.warn(f"no job asks for a GPU; {advice}", origin)

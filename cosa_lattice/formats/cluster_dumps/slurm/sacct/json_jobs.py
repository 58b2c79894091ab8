"""The jobs in the JSON of sacct, in the layouts of 22.05 and later."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm.json_fields import Entry
from cosa_lattice.formats.cluster_dumps.slurm.json_records import refuse_errors
from cosa_lattice.formats.cluster_dumps.slurm.sacct.record import AccountedJob, from_epoch
from cosa_lattice.formats.common.spelling import excerpt


def is_from_sacct(document: Mapping[str, Any]) -> bool:
    """Whether a document's jobs are sacct's, and not those of squeue or scontrol."""
    first = Entry(document).entries("jobs")[:1]
    return any(each.get("job_state") is None and each.get("state/current") is not None for each in first)


def jobs_in_json(document: Mapping[str, Any], origin: Origin) -> Iterator[AccountedJob]:
    """The job of each record of a document."""
    refuse_errors(Entry(document), origin)
    for entry in Entry(document).entries("jobs"):
        try:
            yield _job(entry, origin)
        except InputError as error:
            raise InputError(f"job {excerpt(entry.get('job_id'))}: {error.message}", origin) from None


def _job(entry: Entry, origin: Origin) -> AccountedJob:
    submit, start, end = (from_epoch(entry.number(f"time/{key}")) for key in ("submission", "start", "end"))
    if submit is None:
        raise InputError("time/submission is missing")
    allocated = _tres(entry, "tres/allocated")
    return AccountedJob(
        name=_name(entry),
        origin=origin,
        cluster=entry.text("cluster"),
        state=entry.needed("state/current").partition(",")[0],
        submit=submit,
        start=start,
        end=end,
        elapsed=None if entry.get("time/elapsed") is None else entry.number("time/elapsed"),
        time_limit=entry.number("time/limit") * 60 or None,
        asked=_tres(entry, "tres/requested"),
        allocated=allocated,
        had_nodes=bool(start and allocated),
        partitions=entry.text("partition"),
        constraints=entry.text("constraints"),
        account=entry.text("account"),
        qos=entry.text("qos"),
    )


def _name(entry: Entry) -> str:
    """The job's id as the text has it."""
    array, tasks = entry.number("array/job_id"), entry.text("array/task")
    if array and tasks:
        return f"{array}_[{_listed(tasks)}]"
    if array:
        return f"{array}_{entry.number('array/task_id')}"
    if entry.number("het/job_id"):
        return f"{entry.number('het/job_id')}+{entry.number('het/job_offset')}"
    entry.needed("job_id")
    return str(entry.number("job_id"))


def _listed(tasks: str) -> str:
    """The tasks that wait. The database keeps them as a mask: `0xA0` is 5 and 7."""
    if not re.fullmatch("0x[0-9A-Fa-f]+", tasks):
        return tasks
    mask = int(tasks, 16)
    limits.check(mask.bit_count(), limits.REQUESTS, "requests")
    return ",".join(str(found.start()) for found in re.finditer("1", f"{mask:b}"[::-1]))


def _tres(entry: Entry, path: str) -> str:
    """A list of TRES as the text has it. Memory is in MiB."""
    return ",".join(
        f"{'/'.join(filter(None, (each.text('type'), each.text('name'))))}={each.number('count')}"
        for each in entry.entries(path)
    )

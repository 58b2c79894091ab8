"""The jobs in the text of sacct, with its fields in any order."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm import values
from cosa_lattice.formats.cluster_dumps.slurm.documents import scontrol_start
from cosa_lattice.formats.cluster_dumps.slurm.sacct.record import NO_NODES, AccountedJob, from_epoch
from cosa_lattice.formats.cluster_dumps.slurm.sacct.rows import Row, job_rows
from cosa_lattice.formats.cluster_dumps.slurm.sacct_header import Header, headers
from cosa_lattice.formats.common import times
from cosa_lattice.formats.common.dates import date_of
from cosa_lattice.formats.common.spelling import excerpt

T = TypeVar("T")

_CPUS, _NODES = ("AllocCPUS", "NCPUS", "ReqCPUS"), ("NNodes", "AllocNodes", "ReqNodes")
_UNSET = ("", "unknown", "none", "n/a", "invalid", "partition+")


def take_jobs(text: str, origin: Origin, jobs: list[AccountedJob]) -> str:
    """Adds the jobs of each output of sacct in a text to `jobs`. The rest is returned, on its own lines."""
    found, rest, position, line = list(headers(text)), list[str](), 0, origin.line or 1
    for header, limit in zip(found, [*(each.start for each in found[1:]), len(text)], strict=False):
        end = scontrol_start(text, header.end, limit)
        line += text.count("\n", position, header.end)
        body = values.without_controls(text[header.end : end])
        jobs += _jobs(header, body, Origin(origin.file, line))
        rest += text[position : header.start], "\n" * text.count("\n", header.start, end)
        position, line = end, line + body.count("\n")
    return "".join([*rest, text[position:]])


def _jobs(header: Header, body: str, origin: Origin) -> Iterator[AccountedJob]:
    """The jobs in the `body` that follows a header. It starts on the header's last line, that of `origin`."""
    _check_fields(set(header.fields), origin)
    for row, place in job_rows(header, body, origin):
        try:
            yield _job(row, place)
        except InputError as error:
            raise error.at(place) from None


def _check_fields(fields: set[str], origin: Origin) -> None:
    needed = {
        "Submit": "Submit" in fields,
        "Elapsed": bool(fields & {"Elapsed", "ElapsedRaw"}) or fields >= {"Start", "End"},
        "ReqTRES,AllocTRES": bool(fields & {"ReqTRES", "AllocTRES", *_CPUS}),
    }
    if absent := [names for names, is_there in needed.items() if not is_there]:
        raise InputError(f"this output of sacct lacks fields; add {','.join(absent)} to its --format", origin)


def _job(row: Row, origin: Origin) -> AccountedJob:
    submit, start, end = (_cell(row, field, _date) for field in ("Submit", "Start", "End"))
    if submit is None:
        raise InputError("the job has no Submit")
    if len({each.tzinfo is None for each in (submit, start, end) if each}) > 1:
        raise InputError("some dates of the job have a zone and some have none; write all alike")
    elapsed = _cell(row, "ElapsedRaw", times.duration)
    time_limit = _cell(row, "TimelimitRaw", lambda cell: times.time_limit(cell, 60))
    return AccountedJob(
        name=row.get("JobID") or row.get("JobIDRaw", ""),
        origin=origin,
        cluster=row.get("Cluster", ""),
        state=row.get("State", "").upper() or _state_by_dates(row, start, end),
        submit=submit,
        start=start,
        end=end,
        elapsed=_cell(row, "Elapsed", _elapsed) if elapsed is None else elapsed,
        time_limit=time_limit or _cell(row, "Timelimit", _time_limit) or None,
        asked=row.get("ReqTRES") or ("" if row.get("AllocTRES") else _tres_of_counts(row)),
        allocated=row.get("AllocTRES", ""),
        had_nodes=_had_nodes(row, start),
        partitions=row.get("Partition", ""),
        constraints=row.get("Constraints", ""),
        account=row.get("Account", ""),
        qos=row.get("QOS", ""),
    )


def _cell(row: Row, field: str, read: Callable[[str], T]) -> T | None:
    cell = row.get(field, "")
    try:
        return None if cell.lower() in _UNSET else read(cell)
    except InputError as error:
        raise InputError(f"{field}: {error.message}") from None


def _date(cell: str) -> datetime | None:
    if cell.isdecimal() and len(cell) <= 10:  # SLURM_TIME_FORMAT=%s
        return from_epoch(int(cell))
    if not (date := date_of(cell)):
        raise InputError(f"{excerpt(cell)} is no date; run sacct with SLURM_TIME_FORMAT=standard")
    return date


def _elapsed(cell: str) -> float:
    """A duration in sacct's form, [DD-[HH:]]MM:SS."""
    return times.duration(f"0:{cell}" if re.fullmatch("[0-9]{2}:[0-9]{2}", cell) else cell)


@lru_cache(1024)
def _time_limit(cell: str) -> float | None:
    """A bare number is minutes, as everywhere in Slurm."""
    return _elapsed(cell) if ":" in cell else times.time_limit(cell, 60)


def _state_by_dates(row: Row, start: datetime | None, end: datetime | None) -> str:
    """The state of a job, as far as it matters, where the output has none."""
    if end or not ("End" in row or ("Start" in row and not start)):
        return "ENDED"
    has_run = start or ("Start" not in row and row.get("ElapsedRaw", row.get("Elapsed", "")).strip("0:"))
    return "RUNNING" if has_run else "PENDING"


def _had_nodes(row: Row, start: datetime | None) -> bool | None:
    if "Start" in row and not start:
        return False
    if "AllocTRES" in row:
        return bool(row["AllocTRES"])
    return not row["NodeList"].startswith(NO_NODES[:5]) if "NodeList" in row else None


def _tres_of_counts(row: Row) -> str:
    """The TRES that the fields of counts give. Before 21.08, ReqMem is for each node or CPU: `4Gn`, `4Gc`."""
    cpus, nodes = (max(_cell(row, each, values.size) or 0 for each in fields) for fields in (_CPUS, _NODES))
    memory = row.get("ReqMem", "").removesuffix("?")
    times_over = {"n": nodes or 1, "c": cpus}.get(memory[-1:], 1)
    mebibytes = values.size(memory.rstrip("nc"), values.MEBIBYTE) * times_over // values.MEBIBYTE
    return f"cpu={cpus},mem={mebibytes},node={nodes}" if cpus else ""

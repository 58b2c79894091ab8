"""Knows Slurm's output by its content, and splits outputs that were joined into one file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm.sacct_header import headers

LISTS = ("nodes", "sinfo", "jobs", "partitions", "reservations", "licenses")
"""The keys under which Slurm's JSON has its records."""
NO_JOBS = "No jobs in the system"

_SNIFFED = 2**14
# slurm.conf has NodeName= and PartitionName= too, and none of the keys that follow them here.
_TEXT = re.compile(
    r"^[ \t]*+(?:JobId=[0-9]++ (?:JobName|ArrayJobId|HetJobId)="
    r"|NodeName=\S++\s[\s\S]{0,300}?\bCPUAlloc="
    r"|PartitionName=\S++\s++AllowGroups=[\s\S]{0,4000}?\bPriorityTier=\d++ RootOnly="
    r"|ReservationName=\S++ StartTime=|LicenseName=\S++\s++Total="
    rf"|{NO_JOBS}|No (?:reservations in the system|licenses configured)|Configuration data as of )",
    re.M,
)
_OPENS_JSON = re.compile(r'\s*+\{\s*+"')
_META = re.compile(r'"[Ss]lurm"\s*+:\s*+\{\s*+"(?:version|release|cluster)"')
_JSON_START = re.compile(rf'^\{{\s*+"(?:meta|errors|warnings|last_\w++|{"|".join(LISTS)})"', re.M)
_LINES_BEFORE = 8


@dataclass(frozen=True)
class Document:
    """One output of a Slurm command: its text, or its parsed JSON."""

    content: str | Mapping[str, Any]
    origin: Origin


def is_dump(text: str) -> bool:
    """Whether a text is the output of Slurm's commands. A few lines, such as a prompt, may come first."""
    head = text[:_SNIFFED]
    if _OPENS_JSON.match(head):
        # Releases differ in whether `meta` comes first or last.
        return bool(
            _JSON_START.match(head.lstrip()) and (_META.search(text) or _TEXT.search(text[-_SNIFFED:]))
        )
    starts = [found.start()] if (found := _TEXT.search(head)) else []
    starts += (header.start for header in headers(head))
    return bool(starts) and head.count("\n", 0, min(starts)) <= _LINES_BEFORE


def is_dump_file(path: Path) -> bool:
    """Whether the two ends of a file look like the output of Slurm's commands."""
    try:
        with path.open("rb") as file:
            ends = file.read(_SNIFFED)
            file.seek(max(len(ends), path.stat().st_size - _SNIFFED))
            ends += file.read(_SNIFFED)
    except OSError:
        return False
    return is_dump(ends.decode("utf-8-sig", "replace"))


def is_parsed_dump(document: Mapping[str, Any]) -> bool:
    """Whether parsed JSON or YAML is Slurm's, also where a filter has dropped its `meta`."""
    meta = document.get("meta")
    if isinstance(meta, Mapping) and ("slurm" in meta or "Slurm" in meta):
        return True
    marks = (("jobs", "job_state"), ("jobs", "tres"), ("nodes", "real_memory"), ("sinfo", "partition"))
    return any(
        isinstance(records := document.get(key), list)
        and any(isinstance(first, Mapping) and mark in first for first in records[:1])
        for key, mark in marks
    )


def scontrol_start(text: str, start: int, end: int) -> int:
    """Where the first output of scontrol starts in a stretch of a text; or else its `end`."""
    found = _TEXT.search(text, start, end)
    return found.start() if found else end


def split(text: str, file: str) -> Iterator[Document]:
    """Each JSON document of a file, and each stretch of text between them."""
    position, line = 0, 1
    text = text.lstrip(" \t")
    while found := _JSON_START.search(text, position):
        yield Document(text[position : found.start()], Origin(file, line))
        line += text.count("\n", position, found.start())
        try:
            content, position = json.JSONDecoder().raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
            raise InputError(problem, Origin(file, error.lineno)) from None
        except (ValueError, RecursionError):
            raise InputError(
                "this JSON has too long a number, or is nested too deeply", Origin(file)
            ) from None
        yield Document(content, Origin(file, line))
        line += text.count("\n", found.start(), position)
        if text.startswith("{", position):  # the last output had no line end
            text, position = text[position:], 0
    yield Document(text[position:], Origin(file, line))

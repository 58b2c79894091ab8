"""Finds the header of sacct's text, and tells it from that of a table of requests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

FIELDS = (
    *("JobID", "JobIDRaw", "Cluster", "State", "Partition", "Constraints", "Account", "QOS", "NodeList"),
    *("Submit", "Start", "End", "Elapsed", "ElapsedRaw", "Timelimit", "TimelimitRaw"),
    *("AllocTRES", "ReqTRES", "AllocCPUS", "NCPUS", "ReqCPUS", "NNodes", "AllocNodes", "ReqNodes", "ReqMem"),
)
"""The fields that are read."""
FREE_TEXT = (
    *("Constraints", "JobName", "Comment", "AdminComment", "SystemComment", "Extra", "SubmitLine", "WorkDir"),
    "Licenses",
)
"""The fields that may hold a bar."""

_SPELLINGS = {name.lower(): name for name in (*FIELDS, *FREE_TEXT)}
_LINE = re.compile(r'^(?=[\w \t|,;"^~@#!:]{10,4000}+$).*jobid.*+(?:\n(-[- ]*+)$)?', re.M | re.I)
_DELIMITER = re.compile(r'[\w" ]++([^\w" ]++)')
_OF_A_TABLE = re.compile(r"name|id|job|pod|request|need|node|host|.*(?:gpu|device).*", re.I)


class Header(NamedTuple):
    """A header, from `start` to `end` of a text. It has a `delimiter`, or else its columns have `widths`."""

    fields: tuple[str, ...]
    delimiter: str
    widths: tuple[int, ...]
    start: int
    end: int


def headers(text: str) -> Iterator[Header]:
    """The header of each output of sacct in a text."""
    for found in _LINE.finditer(text):
        line, widths = found[0].partition("\n")[0], tuple(map(len, (found[1] or "").split()))
        delimiter = "" if widths or not (between := _DELIMITER.match(line)) else between[1]
        names = [name.strip(' "') for name in line.split(delimiter or None)]
        if not (delimiter or len(names) == len(widths)) or any(map(_OF_A_TABLE.fullmatch, names)):
            continue
        fields = tuple(map(_field, names, widths or [0] * len(names)))
        known = set(fields).intersection(_SPELLINGS.values())
        if known & {"JobID", "JobIDRaw"} and len(known) > 2:
            yield Header(fields, delimiter, widths, found.start(), found.end())


def _field(name: str, width: int) -> str:
    """The proper spelling of a name, which sacct cuts to its column's width: `TimelimitR`."""
    whole = [each for lower, each in _SPELLINGS.items() if lower.startswith(name.lower())]
    return _SPELLINGS.get(name.lower()) or (whole[0] if len(whole) == 1 and len(name) == width else name)

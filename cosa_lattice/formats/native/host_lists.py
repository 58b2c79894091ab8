"""Slurm's host lists as the names of nodes: `gpu[01-04,07],login`."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator

from cosa_lattice.allocation.batch.host_lists import HostPattern, host_names, host_patterns
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native.copies import Copies

_MEANT_AS_A_LIST = re.compile(r"\[ ?[0-9]++ ?(?:[-,:.\u2013]|$)|^[^\s,]++(?:,[^\s,]++)++$")
_RANGE_OR_LIST = re.compile(r"\[ ?[0-9]++ ?[-,]")


def is_host_list(name: str) -> bool:
    """Whether a name is a valid host list with a range or a list in brackets, unlike `dgx[0]` or `a,b`."""
    return bool(_patterns(name))


def each_host(
    entries: Iterable[Copies[Node]], remarks: Remarks, in_use: Container[str]
) -> Iterator[Copies[Node]]:
    """The entries, with one for each host in place of a host list. A name that is `in_use` is literal."""
    listed = []
    for entry in entries:
        if entry.name in in_use:
            yield entry
        elif patterns := _patterns(entry.name):
            with errors_at(entry.origin):
                names = host_names(patterns)
                if entry.count not in (None, len(names)):
                    problem = (
                        f"{excerpt(entry.name)} names {len(names):,} nodes, and count is {entry.count:,}"
                    )
                    raise InputError(f"{problem}; leave out count")
            listed.append(f"{excerpt(entry.name)} is {len(names):,} node{'s' * (len(names) != 1)}")
            yield from (Copies(entry.template, name, entry.origin) for name in names)
        else:
            if _MEANT_AS_A_LIST.search(entry.name):
                problem = f"{excerpt(entry.name)} is taken as one name"
                remarks.warn(f"{problem}; a host list has rising ranges, as in gpu[01-04,07]", entry.origin)
            yield entry
    if listed:
        remarks.note(f"As a host list, {first_few(listed)}.")


def _patterns(name: str) -> list[HostPattern]:
    return host_patterns(name) if _RANGE_OR_LIST.search(name) else []

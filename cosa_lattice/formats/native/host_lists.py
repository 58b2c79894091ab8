"""Slurm's host lists as the names of nodes: `gpu[01-04,07],login`."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Container, Iterable, Iterator

from cosa_lattice import limits
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native.copies import Copies

LONGEST_NAME = 253
"""The most characters in a host's name, as in DNS."""
_MEANT_AS_A_LIST = re.compile(r"\[ ?[0-9]++ ?(?:[-,:.\u2013]|$)|^[^\s,]++(?:,[^\s,]++)++$")
_RANGE_OR_LIST = re.compile(r"\[ ?[0-9]++ ?[-,]")
_HOST = r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++"
_HOSTS = re.compile(rf"{_HOST}(?:, ?{_HOST})*+")
_RANGE = re.compile(r" ?([0-9]{1,18})(?:-([0-9]{1,18}))? ?")

_Numbers = list[tuple[range, int]]
"""What stands between one pair of brackets: ranges, each with the width to which its numbers are padded."""
_Pattern = tuple[list[str], list[_Numbers]]
"""The texts of a name, and the numbers between them."""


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
                names = _host_names(patterns)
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


def _patterns(name: str) -> list[_Pattern]:
    """What stands between the commas of a host list; nothing if the name is none."""
    if not _RANGE_OR_LIST.search(name) or not _HOSTS.fullmatch(name):
        return []
    hosts = (re.split(r"[\[\]]", host) for host in re.findall(_HOST, name))
    patterns = [(parts[::2], [_numbers(part) for part in parts[1::2]]) for parts in hosts]
    return patterns if all(all(brackets) for _, brackets in patterns) else []


def _host_names(patterns: list[_Pattern]) -> list[str]:
    """The names in a host list, in its order. They are counted against the limit before any is made."""
    total = 0
    for texts, brackets in patterns:
        digits = sum(max(max(width, len(str(each[-1]))) for each, width in numbers) for numbers in brackets)
        limits.check(sum(map(len, texts)) + digits, LONGEST_NAME, "characters in the name of a host")
        total += math.prod(sum(len(each) for each, _ in numbers) for numbers in brackets)
        limits.check(total, limits.NODES, "nodes")
    return [name for texts, brackets in patterns for name in _names(texts, brackets)]


def _numbers(bracket: str) -> _Numbers:
    """Empty unless each part is a number or a rising range."""
    numbers = []
    for part in bracket.split(","):
        ends = _RANGE.fullmatch(part)
        if not ends or not (each := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            return []
        numbers.append((each, len(ends[1])))
    return numbers


def _names(texts: list[str], brackets: list[_Numbers]) -> Iterator[str]:
    spelt = ([f"{n:0{width}}" for each, width in numbers for n in each] for numbers in brackets)
    for chosen in itertools.product(*spelt):
        yield "".join(text + number for text, number in zip(texts, (*chosen, ""), strict=True))

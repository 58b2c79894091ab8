"""Slurm's host lists as the names of nodes: `gpu[01-04,07],login`."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator

from cosa_lattice import limits
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native.copies import Copies

LONGEST_NAME = 253
"""The most characters in a host's name, as in DNS."""
_MEANT_AS_A_LIST = re.compile(r"\[ ?[0-9]|^[^\s,]++(?:, ?[^\s,]++)++$")
_HOST = r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++"
_HOSTS = re.compile(rf"{_HOST}(?:, ?{_HOST})*+")
_RANGE = re.compile(r" ?([0-9]{1,18})(?:-([0-9]{1,18}))? ?")

_Numbers = list[tuple[range, int]]
"""What stands between one pair of brackets: ranges, each with the width to which its numbers are padded."""


def is_host_list(name: str) -> bool:
    """Whether a name has numbers in brackets, or is single words with commas between."""
    return bool(_MEANT_AS_A_LIST.search(name))


def each_host(entries: Iterable[Copies[Node]]) -> Iterator[Copies[Node]]:
    """The entries, with one for each host in place of an entry whose name is a host list."""
    for entry in entries:
        if not is_host_list(entry.name):
            yield entry
            continue
        with errors_at(entry.origin):
            names = host_names(entry.name)
            if entry.count not in (None, len(names)):
                problem = f"{excerpt(entry.name)} names {len(names):,} nodes, and count is {entry.count:,}"
                raise InputError(f"{problem}; leave out count")
        yield from (Copies(entry.template, name, entry.origin) for name in names)


def host_names(host_list: str) -> list[str]:
    """The names in a host list, in its order. They are counted against the limit before any is made."""
    if not _HOSTS.fullmatch(host_list):
        raise InputError(f"cannot read {excerpt(host_list)} as a host list, such as gpu[01-04,07],login")
    patterns, total = [], 0
    for host in re.finditer(_HOST, host_list):
        parts = re.split(r"[\[\]]", host[0])
        texts, brackets = parts[::2], [_numbers(part) for part in parts[1::2]]
        digits = sum(max(max(width, len(str(each[-1]))) for each, width in numbers) for numbers in brackets)
        limits.check(sum(map(len, texts)) + digits, LONGEST_NAME, "characters in the name of a host")
        total += math.prod(sum(len(each) for each, _ in numbers) for numbers in brackets)
        limits.check(total, limits.NODES, "nodes")
        patterns.append((texts, brackets))
    return [name for texts, brackets in patterns for name in _names(texts, brackets)]


def _numbers(bracket: str) -> _Numbers:
    numbers = []
    for part in bracket.split(","):
        ends = _RANGE.fullmatch(part)
        if not ends or not (each := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise InputError(
                f"{excerpt(part)} in a host list is no number and no rising range, such as 01-04"
            )
        numbers.append((each, len(ends[1])))
    return numbers


def _names(texts: list[str], brackets: list[_Numbers]) -> Iterator[str]:
    spelt = ([f"{n:0{width}}" for each, width in numbers for n in each] for numbers in brackets)
    for chosen in itertools.product(*spelt):
        yield "".join(text + number for text, number in zip(texts, (*chosen, ""), strict=True))

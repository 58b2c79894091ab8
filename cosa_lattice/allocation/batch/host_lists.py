"""The syntax of Slurm's host lists: `gpu[01-04,07],login`."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator

from cosa_lattice import limits

LONGEST_NAME = 253
"""The most characters in a host's name, as in DNS."""
_HOST = r"(?:[^\s,\[\]]++|\[[^\[\]]*+\])++"
_HOSTS = re.compile(rf"{_HOST}(?:, ?{_HOST})*+")
_RANGE = re.compile(r" ?([0-9]{1,18})(?:-([0-9]{1,18}))? ?")

_Numbers = list[tuple[range, int]]
"""What stands between one pair of brackets: ranges, each with the width to which its numbers are padded."""
HostPattern = tuple[list[str], list[_Numbers]]
"""The texts of a name, and the numbers between them."""


def host_patterns(name: str) -> list[HostPattern]:
    """What stands between the commas of a host list; nothing if the name is none."""
    if not _HOSTS.fullmatch(name):
        return []
    hosts = (re.split(r"[\[\]]", host) for host in re.findall(_HOST, name))
    patterns = [(parts[::2], [_numbers(part) for part in parts[1::2]]) for parts in hosts]
    return patterns if all(all(brackets) for _, brackets in patterns) else []


def host_names(patterns: list[HostPattern]) -> list[str]:
    """The names in a host list, in its order. They are counted against the limit before any is made."""
    total = 0
    for texts, brackets in patterns:
        digits = sum(max(max(width, len(str(each[-1]))) for each, width in numbers) for numbers in brackets)
        limits.check(sum(map(len, texts)) + digits, LONGEST_NAME, "characters in the name of a host")
        total += math.prod(sum(len(each) for each, _ in numbers) for numbers in brackets)
        limits.check(total, limits.NODES, "nodes")
    return [name for texts, brackets in patterns for name in _names(texts, brackets)]


def number_ranges(text: str) -> list[range]:
    """The ranges of a text such as `0,2-3`; none unless each part is a number or a rising range."""
    return [each for each, _ in _numbers(text)]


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

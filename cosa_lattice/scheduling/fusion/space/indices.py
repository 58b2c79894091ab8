"""Splits dimensions and axes into the factors that edges tie together one to one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

Interval = tuple[int, int]
"""A factor of an index, by the product of the factors outside it, without and with its own size."""
WHOLE: Interval = (0, 0)
"""A whole index that is taken row by row, and so can be tied to one of another size."""


class Tie(NamedTuple):
    """That a factor of `size` positions is the same in two indices. Each has `outer` positions outside it."""

    first: Hashable
    first_outer: int
    second: Hashable
    second_outer: int
    size: int

    @property
    def reversed(self) -> Tie:
        """The same tie, from its other end."""
        return Tie(self.second, self.second_outer, self.first, self.first_outer, self.size)

    def across(self, boundary: int) -> int | None:
        """Where a boundary between factors of the first index falls in the second, if the tie spans it."""
        within, rest = divmod(boundary, self.first_outer)
        return None if rest or self.size % within else self.second_outer * within


class Factors:
    """The finest factors that some ties call for.

    Where an index is split in ways that do not nest, as 6 is into 2 by 3 and 3 by 2, that part has none.
    """

    def __init__(self, ties: Sequence[Tie]) -> None:
        self._boundaries: defaultdict[Hashable, set[int]] = defaultdict(set)
        leaving = defaultdict(list)
        for tie in (*ties, *(tie.reversed for tie in ties)):
            leaving[tie.first].append(tie)
        waiting = [
            (index, boundary)
            for index, own in leaving.items()
            for tie in own
            for boundary in (tie.first_outer, tie.first_outer * tie.size)
        ]
        while waiting:
            index, boundary = waiting.pop()
            if boundary not in self._boundaries[index]:
                self._boundaries[index].add(boundary)
                waiting += [(tie.second, other) for tie in leaving[index] if (other := tie.across(boundary))]

    def _of(self, index: Hashable) -> list[Interval]:
        boundaries = sorted(self._boundaries[index])
        return [
            (low, high)
            for low, high in pairwise(boundaries)
            if all(low % each == 0 for each in boundaries if each <= low)
            and all(each % high == 0 for each in boundaries if each >= high)
            and high % low == 0
        ]

    def tied(self, tie: Tie) -> Iterator[tuple[Interval, Interval]]:
        """Each factor of the first index that a tie spans, with the same factor in the second."""
        seconds = self._of(tie.second)
        for low, high in self._of(tie.first):
            start, end = tie.across(low), tie.across(high)
            if start and end and (start, end) in seconds:
                yield (low, high), (start, end)

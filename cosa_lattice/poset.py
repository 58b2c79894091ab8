"""Finite orders: the quotient of a preorder, covers, down-sets, Birkhoff's lattice and heights.

A set of elements is an int, whose bit i stands for element i.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


def members(elements: int) -> Iterator[int]:
    """The elements of a set, lowest first."""
    while elements:
        lowest = elements & -elements
        yield lowest.bit_length() - 1
        elements ^= lowest


def closure(below: Sequence[int], *, on_step: Callable[[], None] = lambda: None) -> list[int]:
    """The reflexive and transitive closure of a relation.

    Args:
        below: For each element, the set of those below it.
        on_step: Called before each element is closed. It may raise an exception to stop the work.
    """
    closed = list(below)
    finished = [False] * len(closed)
    for element in sorted(range(len(closed)), key=lambda index: below[index].bit_count()):
        on_step()
        visited = 1 << element
        reached = closed[element] | visited
        while pending := reached & ~visited:
            other = pending.bit_length() - 1
            reached |= closed[other]
            visited |= closed[other] if finished[other] else 1 << other
        closed[element], finished[element] = reached, True
    return closed


@dataclass(frozen=True)
class Poset:
    """The classes of a preorder, each known by its first element."""

    below: tuple[int, ...]
    """For each element, the classes at or below it."""
    class_of: tuple[int, ...]
    """For each element, the first element of its class."""

    @classmethod
    def from_down_sets(cls, below: Sequence[int]) -> Poset:
        """The quotient of a preorder, given as the set at or below each element."""
        first: dict[int, int] = {}
        class_of = tuple(first.setdefault(down_set, element) for element, down_set in enumerate(below))
        classes = sum(1 << element for element in first.values())
        return cls(tuple(down_set & classes for down_set in below), class_of)

    @classmethod
    def from_relation(cls, items: Sequence[T], at_most: Callable[[T, T], bool]) -> Poset:
        """The quotient of the least preorder that holds `at_most`. Elements are indices into `items`."""
        below = [sum(1 << index for index, a in enumerate(items) if at_most(a, b)) for b in items]
        return cls.from_down_sets(closure(below))

    @property
    def classes(self) -> list[int]:
        """The first element of each class."""
        return sorted(set(self.class_of))

    def at_most(self, a: int, b: int) -> bool:
        """Whether element `a` is at or below element `b`."""
        return bool(self.below[b] >> self.class_of[a] & 1)

    def height(self, element: int) -> int:
        """The height of the element's down-set in Birkhoff's lattice, whose bottom has height 1."""
        return self.below[element].bit_count() + 1

    def covers(self, element: int) -> list[int]:
        """The classes directly below `element`."""
        pending = direct = self.below[element] & ~(1 << self.class_of[element])
        while pending:
            other = pending.bit_length() - 1
            direct &= ~self.below[other] | 1 << other
            pending &= ~self.below[other]
        return list(members(direct))

    def lattice(self, most: int = 10_000) -> Lattice | None:
        """The lattice of all down-sets, or None if there are more than `most`."""
        down_sets = [0]
        for element in sorted(self.classes, key=self.height):
            needed = self.below[element] & ~(1 << element)
            down_sets += [down_set | 1 << element for down_set in down_sets if down_set & needed == needed]
            if len(down_sets) > most:
                return None
        return Lattice(tuple(down_sets))


@dataclass(frozen=True)
class Lattice:
    """Birkhoff's distributive lattice: down-sets, ordered by inclusion."""

    down_sets: tuple[int, ...]

    @staticmethod
    def join(a: int, b: int) -> int:
        """The least down-set that holds both: their union."""
        return a | b

    @staticmethod
    def meet(a: int, b: int) -> int:
        """The greatest down-set that both hold: their intersection."""
        return a & b

    @staticmethod
    def height(down_set: int) -> int:
        """A down-set's height in the lattice, whose bottom has height 1."""
        return down_set.bit_count() + 1

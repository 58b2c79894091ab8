"""The few loop orders worth choosing among at a level.

Only the innermost loops of an order matter: the run that leaves a tensor in place, and whether the very
first loop slides a window. Every order that obeys the constraints is matched or beaten by a pattern here.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass
from itertools import combinations, takewhile

from cosa_lattice.stopping import IterationLimit


@dataclass(frozen=True)
class Pattern:
    """A loop order, innermost first, with what it gains.

    It obeys the constraints provided that the `absent` loops have size 1. `free` holds (tensor, dimension)
    for each loop that leaves the tensor in place. `slides` is its first loop, if that slides a window.
    """

    order: tuple[str, ...]
    absent: frozenset[str]
    free: frozenset[tuple[str, str]]
    slides: str | None

    def beats(self, other: Pattern) -> bool:
        """Whether this order is allowed wherever the other is, and gains all that it does."""
        if not (self.absent <= other.absent and other.slides in (None, self.slides)):
            return False
        return all(pair in self.free or pair[1] in other.absent for pair in other.free)


def patterns(
    dimensions: Sequence[str],
    moves: Table[str, frozenset[str]],
    sliding: frozenset[str],
    prescribed: Sequence[tuple[str, ...]],
    iterations: IterationLimit,
) -> list[Pattern]:
    """The orders of a level that no other beats. Raises `SearchLimit` if there are too many to list.

    `moves` gives the dimensions that move each tensor; `sliding`, those that gain from coming first.
    """
    best: list[Pattern] = []
    for start, excluded in _prescribed_starts(dimensions, prescribed, iterations):
        rest = [name for name in dimensions if name not in start and name not in excluded]
        for order, absent in _orders(start, rest, list(moves.values()), sliding, opening=True):
            iterations.take(0.2 + len(best) / 50)
            free = frozenset(
                (tensor, name) for tensor, moving in moves.items() for name in _until(order, moving)
            )
            slides = order[0] if order and order[0] in sliding else None
            pattern = Pattern(order, absent | excluded, free, slides)
            if not any(other.beats(pattern) for other in best):
                best = [other for other in best if not pattern.beats(other)] + [pattern]
    return best


def _until(order: tuple[str, ...], moving: frozenset[str]) -> Iterator[str]:
    return takewhile(lambda name: name not in moving, order)


def _prescribed_starts(
    dimensions: Sequence[str], prescribed: Sequence[tuple[str, ...]], iterations: IterationLimit
) -> Iterator[tuple[list[str], frozenset[str]]]:
    """Each longest run of loops that all the prescriptions agree on, with the loops that must then be absent.

    They agree on some loops just if they agree on each two of them.
    """
    listed = [name for name in dimensions if any(name in order for order in prescribed)]
    clashes: dict[str, set[str]] = {name: set() for name in listed}
    for pair in combinations(listed, 2) if len(prescribed) > 1 else ():
        iterations.take(0)
        if len({next((name for name in order if name in pair), None) for order in prescribed} - {None}) > 1:
            clashes[pair[0]].add(pair[1])
            clashes[pair[1]].add(pair[0])
    for present in _without_clashes(listed, [], clashes, iterations):
        runs = [[name for name in order if name in present] for order in prescribed]
        yield max(runs, key=len, default=[]), frozenset(listed) - present


def _without_clashes(
    names: list[str], passed: list[str], clashes: Table[str, set[str]], iterations: IterationLimit
) -> Iterator[frozenset[str]]:
    """Each set of `names` with no clash, to which no other name and none of `passed` could be added.

    This is Bron and Kerbosch's listing of cliques, with a pivot.
    """
    if not names and not passed:
        yield frozenset()
        return
    pivot = min([*names, *passed], key=lambda name: len(clashes[name].intersection(names)))
    branches = [name for name in names if name == pivot or name in clashes[pivot]]
    iterations.take(len(branches) / 5 if len(branches) > 1 else 0)
    for name in branches:
        names = [other for other in names if other != name]
        agreeing, also = ([other for other in each if other not in clashes[name]] for each in (names, passed))
        yield from (rest | {name} for rest in _without_clashes(agreeing, also, clashes, iterations))
        passed = [*passed, name]


def _orders(
    start: list[str], rest: list[str], unmoved: list[frozenset[str]], sliding: frozenset[str], opening: bool
) -> Iterator[tuple[tuple[str, ...], frozenset[str]]]:
    """Orders that begin with `start`. `unmoved` holds the tensors that no loop has moved yet."""

    def after(name: str) -> Iterator[tuple[tuple[str, ...], frozenset[str]]]:
        still = [moving for moving in unmoved if name not in moving]
        for order, absent in _orders(
            start[1:], [each for each in rest if each != name], still, sliding, False
        ):
            yield (name, *order), absent

    def moved_by(name: str) -> tuple[bool, ...]:
        return tuple(name in moving for moving in unmoved)

    if start:
        yield from after(start[0])
        if unmoved or opening:
            for order, absent in _orders(start[1:], rest, unmoved, sliding, opening):
                yield order, absent | {start[0]}
        return
    harmless = [name for name in rest if not any(moved_by(name))]
    sparing = {moved_by(name): name for name in reversed(rest) if not all(moved_by(name))}
    firsts = [name for name in rest if opening and name in sliding]
    for name in firsts + (harmless[:1] or list(sparing.values())):
        yield from after(name)
    if not sparing:
        yield tuple(rest), frozenset()

"""Lays a level's spatial loops out along the X and Y of its mesh."""

from __future__ import annotations

import math
from collections.abc import Collection
from collections.abc import Mapping as Table
from functools import lru_cache

from cosa_lattice.scheduling.data.constraints import Split
from cosa_lattice.scheduling.data.mapping import Loop
from cosa_lattice.scheduling.mapspace.divisors import largest_divisor, prime_factors
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.stopping import IterationLimit, SearchLimit

MeshLayout = tuple[tuple[Loop, ...], tuple[Loop, ...]]

_MOST_LAYOUTS = 5000


def lay_out(
    space: Mapspace, index: int, unrolled: Table[str, int], chosen_x: Table[str, int] | None = None
) -> MeshLayout | None:
    """A level's spatial loops along X and along Y, or `None` if they cannot fit.

    `chosen_x` says how far each dimension goes along X. Without it, one spans both axes only if it must.
    Raises `TooMany` if there are too many layouts to tell whether one fits.
    """
    size_x, size_y = space.accelerator.levels[index].fanout
    rules = space.splits(index)
    listed = [name for rule in rules for name in rule.order]
    names = [name for name in dict.fromkeys([*listed, *unrolled]) if unrolled.get(name, 1) > 1]
    loops = [Loop(name, unrolled[name]) for name in names]
    if chosen_x is not None:
        return _cut(loops, chosen_x)
    if math.prod(loop.size for loop in loops) > size_x * size_y:
        return None
    try:
        layout = _one_axis_each(tuple(loops), size_x, size_y, tuple(rules), tuple(space.sizes))
    except SearchLimit:
        if not space.may_span(index):
            level = space.accelerator.levels[index].name
            raise TooMany(
                f"the mesh of {level} has over {_MOST_LAYOUTS:,} layouts, too many to try"
            ) from None
        layout = None
    return layout or (_spanning(loops, size_x, size_y) if space.may_span(index) else None)


@lru_cache(maxsize=4096)
def _one_axis_each(
    loops: tuple[Loop, ...], size_x: int, size_y: int, rules: tuple[Split, ...], dimensions: tuple[str, ...]
) -> MeshLayout | None:
    """The layout with the most loops along X, and then the earliest, in which no loop spans both axes."""
    total, tries = math.prod(loop.size for loop in loops), IterationLimit(_MOST_LAYOUTS)

    def complete(along_x: tuple[Loop, ...], along_y: tuple[Loop, ...], more: int) -> MeshLayout | None:
        """The first layout that adds `more` of the remaining loops to X, and the others to Y."""
        tries.take()
        rest = loops[len(along_x) + len(along_y) :]
        sizes, used_x = sorted(loop.size for loop in rest), math.prod(loop.size for loop in along_x)
        if not 0 <= more <= len(rest) or used_x * math.prod(sizes[:more]) > size_x:
            return None
        if used_x * math.prod(sizes[len(rest) - more :]) * size_y < total:
            return None
        if not all(obeys_split(rule, dimensions, (along_x, along_y)) for rule in rules):
            return None
        if not rest:
            return along_x, along_y
        return complete((*along_x, rest[0]), along_y, more - 1) or complete(
            along_x, (*along_y, rest[0]), more
        )

    return next(filter(None, (complete((), (), count) for count in range(len(loops), -1, -1))), None)


def _spanning(loops: list[Loop], size_x: int, size_y: int) -> MeshLayout | None:
    left = largest_divisor([prime for loop in loops for prime in prime_factors(loop.size)], size_x)
    if math.prod(loop.size for loop in loops) // left > size_y:
        return None
    parts = {}
    for dimension, size in loops:
        parts[dimension] = math.gcd(size, left)
        left //= parts[dimension]
    return _cut(loops, parts)


def _cut(loops: list[Loop], along_x: Table[str, int]) -> MeshLayout:
    return (
        tuple(Loop(name, along_x[name]) for name, _ in loops if along_x[name] > 1),
        tuple(Loop(name, size // along_x[name]) for name, size in loops if size > along_x[name]),
    )


def obeys_split(rule: Split, dimensions: Collection[str], layout: MeshLayout) -> bool:
    """Whether the rule's permutation can be completed and split so as to give this layout."""
    along_x, along_y = ({loop.dimension for loop in loops if loop.size > 1} for loops in layout)
    total, listed = len({*dimensions, *rule.order}), len(rule.order)
    unlisted_x, unlisted_y = len(along_x - {*rule.order}), len(along_y - {*rule.order})
    return not along_x & along_y and any(
        along_y.isdisjoint(rule.order[:split])
        and along_x.isdisjoint(rule.order[split:])
        and unlisted_x <= max(0, split - listed)
        and unlisted_y <= total - max(split, listed)
        for split in (range(total + 1) if rule.split is None else [min(rule.split, total)])
    )

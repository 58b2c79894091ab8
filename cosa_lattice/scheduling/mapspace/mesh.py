"""Lays a level's spatial loops out along the X and Y of its mesh."""

from __future__ import annotations

import math
from collections.abc import Collection
from collections.abc import Mapping as Table
from itertools import combinations

from cosa_lattice.scheduling.data.constraints import Split
from cosa_lattice.scheduling.data.mapping import Loop
from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to, prime_factors
from cosa_lattice.scheduling.mapspace.space import Mapspace

MeshLayout = tuple[tuple[Loop, ...], tuple[Loop, ...]]


def lay_out(
    space: Mapspace, index: int, unrolled: Table[str, int], chosen_x: Table[str, int] | None = None
) -> MeshLayout | None:
    """A level's spatial loops along X and along Y, or `None` if they cannot fit.

    `chosen_x` says how far each dimension goes along X. Without it, one spans both axes only if it must.
    """
    size_x, size_y = space.accelerator.levels[index].fanout
    rules = space.splits(index)
    listed = [name for rule in rules for name in rule.order]
    names = [name for name in dict.fromkeys([*listed, *unrolled]) if unrolled.get(name, 1) > 1]
    loops = [Loop(name, unrolled[name]) for name in names]
    if chosen_x is not None:
        return _cut(loops, chosen_x)
    total = math.prod(loop.size for loop in loops)
    if total > size_x * size_y:
        return None
    for count in range(len(loops), -1, -1):
        for along_x in combinations(loops, count):
            used_x = math.prod(loop.size for loop in along_x)
            layout = along_x, tuple(loop for loop in loops if loop not in along_x)
            fits = used_x <= size_x and total // used_x <= size_y
            if fits and all(obeys_split(rule, space.sizes, layout) for rule in rules):
                return layout
    return _spanning(loops, size_x, size_y) if space.may_span(index) else None


def _spanning(loops: list[Loop], size_x: int, size_y: int) -> MeshLayout | None:
    left = divisors_up_to([prime for loop in loops for prime in prime_factors(loop.size)], size_x)[-1]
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

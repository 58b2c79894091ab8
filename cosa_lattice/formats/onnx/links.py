"""Links between the indices of two tensors: those of simple rearrangements, and how they combine.

A link promises that wherever an element of one tensor is made from an element of the other, the two have the
same value of that index.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import mul

from cosa_lattice.scheduling.data.graph import Link

Links = tuple[Link, ...]
Shape = Sequence[int]


def whole(shape: Shape, axes: Iterable[tuple[int, int]]) -> Links:
    """Links of whole axes. Each pair is an axis of the source, which has this shape, and the reader's."""
    return tuple(Link(axis, 1, other, 1, shape[axis]) for axis, other in axes if shape[axis] > 1)


def in_place(shape: Shape, but: Iterable[int] = ()) -> Links:
    """Links of each axis to the same one, but for some."""
    left_out = {axis % len(shape) for axis in but}
    return whole(shape, ((axis, axis) for axis in range(len(shape)) if axis not in left_out))


def transposed(shape: Shape, order: Iterable[int]) -> Links:
    """The links to a tensor whose axes are these of the source."""
    return whole(shape, ((axis, place) for place, axis in enumerate(order)))


def broadcast(shape: Shape, result: Shape) -> Links:
    """The links to a tensor that an operand is broadcast to."""
    added = len(result) - len(shape)
    axes = ((axis, axis + added) for axis in range(max(0, -added), len(shape)))
    return whole(shape, ((axis, other) for axis, other in axes if shape[axis] == result[other]))


def reshaped(shape: Shape, result: Shape) -> Links:
    """The links to the same elements, in the same order, under another shape."""
    if math.prod(shape) != math.prod(result):
        return ()
    return composed(_flattened(shape), inverted(_flattened(result)))


def _flattened(shape: Shape) -> Links:
    outers = accumulate(shape, mul, initial=1)
    return tuple(
        Link(axis, 1, 0, outer, size)
        for axis, (size, outer) in enumerate(zip(shape, outers, strict=False))
        if size > 1
    )


def sliced(axis: int, size: int, kept: range) -> Links:
    """The link along an axis of which some positions are kept: the factor that stays whole, if one does."""
    if kept.step == 1 and (inner := math.gcd(size, kept.start, len(kept))) > 1 and kept:
        return (Link(axis, size // inner, axis, len(kept) // inner, inner),)
    if len(kept) > 1 and len(kept) * kept.step == size:
        return (Link(axis, 1, axis, 1, len(kept)),)
    return ()


def inverted(links: Links) -> Links:
    """The same links from their other end."""
    return tuple(
        Link(each.axis, each.outer, each.source_axis, each.source_outer, each.size) for each in links
    )


def composed(first: Links, second: Links) -> Links:
    """The links from one tensor to a third, by way of a second."""
    links = []
    for one in first:
        for other in second:
            if one.axis == other.source_axis:
                # The factor that lies within both, by place value.
                low = math.lcm(one.outer, other.source_outer)
                high = math.gcd(one.outer * one.size, other.source_outer * other.size)
                if high > low and high % low == 0:
                    start, end = one.source_outer * low // one.outer, other.outer * low // other.source_outer
                    links.append(Link(one.source_axis, start, other.axis, end, high // low))
    return _merged(links)


def common(first: Links, second: Links) -> Links:
    """What two ways from one tensor to another both promise."""
    if first == second:
        return first
    there_and_back = composed(first, inverted(second))
    unmoved = tuple(each for each in there_and_back if each[:2] == each[2:4])
    return composed(unmoved, first)


def is_one_to_one(links: Links, source: Shape, result: Shape) -> bool:
    """Whether the links pair every element of one tensor with one of the other."""
    return math.prod(source) == math.prod(each.size for each in links) == math.prod(result)


def _merged(links: Iterable[Link]) -> Links:
    """The links in order, with those that are neighbours at both ends made one."""
    merged: list[Link] = []
    for link in sorted(links):
        last = merged[-1] if merged else None
        if last and link[:4] == (last[0], last.source_outer * last.size, last.axis, last.outer * last.size):
            merged[-1] = last._replace(size=last.size * link.size)
        else:
            merged.append(link)
    return tuple(merged)

"""How many different positions some loops reach on one axis of a tensor."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from cosa_lattice.scheduling.data.workload import Axis, Tensor
from cosa_lattice.scheduling.mapspace.too_many import TooMany

_MOST_BITS = 2**24
_MOST_SUMS = 2**20

_Loops = tuple[tuple[int, int], ...]


@lru_cache(maxsize=1 << 16)
def distinct_offsets(loops: _Loops) -> int:
    """How many different sums the (step, size) loops reach. Raises `TooMany` if they cannot be counted."""
    if len(loops) > 2:
        loops = _joined(loops)
    if len(loops) < 2:
        return loops[0][1] if loops else 1
    unit = math.gcd(*(step for step, _ in loops))
    loops = tuple((step // unit, size) for step, size in loops)
    if len(loops) == 2:
        (step_a, size_a), (step_b, size_b) = loops
        return size_a * size_b - max(0, size_a - step_b) * max(0, size_b - step_a)
    last_step, last_size = loops[-1]
    if last_step > _span(loops[:-1]):
        return last_size * distinct_offsets(loops[:-1])
    if _span(loops) < min(_MOST_BITS, 1000 * math.prod(size for _, size in loops)):
        return _count_as_bits(loops)
    offsets = {0}
    for step, size in loops:
        if len(offsets) * size > _MOST_SUMS:
            raise TooMany(
                f"the spatial loops on one window reach over {_MOST_SUMS:,} tiles, too many to count"
            )
        offsets = {offset + step * position for offset in offsets for position in range(size)}
    return len(offsets)


def words_reached(tensor: Tensor, sizes: Mapping[str, int]) -> int:
    """The words of a tensor that loops of these sizes use; a lower bound for an axis of over two of them."""
    loops = ([(stride, sizes[name]) for name, stride in axis] for axis in tensor.axes)
    return math.prod(distinct_offsets(tuple(sorted(each, key=lambda loop: loop[1])[-2:])) for each in loops)


def positions_served(axis: Axis, runs: Sequence[Mapping[str, int]]) -> int:
    """How much of an axis one instance needs, under runs of loops that are temporal and spatial in turn.

    `runs` give each dimension's size, innermost first. Gaps count beneath the first that unrolls the axis.
    """
    steps, whole, loops = dict(axis), 1, []
    unrolled = False
    for place, run in enumerate(runs):
        own = [(step, run[name]) for name, step in steps.items()]
        if place % 2:
            unrolled = unrolled or any(size > 1 for _, size in own)
        elif unrolled:
            loops += own
        else:
            whole += _span(tuple(own))
        steps = {name: step * run[name] for name, step in steps.items()}
    return distinct_offsets(((1, whole), *loops))


def _span(loops: _Loops) -> int:
    return sum(step * (size - 1) for step, size in loops)


def _joined(loops: _Loops) -> _Loops:
    """Loops that reach the same sums, by rising step. One that only extends another's run is joined to it."""
    sizes: dict[int, int] = {}
    for step, size in sorted(loop for loop in loops if loop[1] > 1):
        run = next((own for own, length in sizes.items() if step % own == 0 and step <= own * length), step)
        sizes[run] = sizes.get(run, 1) + (size - 1) * step // run
    return tuple(sizes.items())


def _count_as_bits(loops: _Loops) -> int:
    reached = 1
    for step, size in loops:
        covered = 1
        while covered < size:
            more = min(covered, size - covered)
            reached |= reached << step * more
            covered += more
    return reached.bit_count()

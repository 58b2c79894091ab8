"""A layer's dimensions and tensors as the dynamic program indexes them, and the layers that it covers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from cosa_lattice.scheduling.cost.offsets import distinct_offsets
from cosa_lattice.scheduling.data.workload import Tensor, is_plain
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.stopping import IterationLimit

Terms = tuple[tuple[int, int], ...]
"""An axis, as the place and the coefficient of each of its dimensions."""
Numbers = np.ndarray | float
"""A number for each state, or one for all."""

_MOST_DIMENSIONS, _MOST_TENSORS, _MOST_LEVELS, _MOST_EXTENTS = 10, 5, 16, 512
_EXACT_IN_FLOATS = 2**53


def covers(space: Mapspace) -> bool:
    """Whether the dynamic program can search a mapspace.

    The output's axes must be plain, no window may have over two dimensions, and no loop may leave two tensors
    in place. Matrix products and convolutions are so, but not transposed convolutions.
    """
    workload = space.workload
    small = (
        0 < len(space.dimensions) <= _MOST_DIMENSIONS
        and len(workload.tensors) <= _MOST_TENSORS
        and space.depth <= _MOST_LEVELS
        and max(space.most_macs, *map(space.most_words, workload.tensors)) < _EXACT_IN_FLOATS
    )
    free = [{*space.dimensions} - tensor.dimensions for tensor in workload.tensors]
    return (
        small
        and all(map(is_plain, space.axes(workload.output)))
        and all(len(axis) <= 2 for tensor in workload.tensors for axis in space.axes(tensor))
        and all(one.isdisjoint(other) for one, other in combinations(free, 2))
        and all(len(space.extents(name)) <= _MOST_EXTENTS for name in space.dimensions)
    )


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor, with its `place` among the layer's. `free` are the dimensions that do not index it.

    `singles` are its axes of one dimension, with any stride, and `windows` those of two.
    """

    tensor: Tensor
    place: int
    is_output: bool
    home: int
    free: tuple[int, ...]
    singles: tuple[Terms, ...]
    windows: tuple[Terms, ...]
    positions: tuple[int, ...]
    """How many the layer uses of each window, without padding."""

    def tile(self, extent: np.ndarray) -> Numbers:
        """The words of the tiles of some extents."""
        return math.prod(width(axis, extent) for axis in self.singles + self.windows)

    def reached(self, extent: np.ndarray) -> Numbers:
        """The words that loops of some extents use: the tile without its gaps."""
        return math.prod(reached(axis, extent) for axis in self.singles + self.windows)

    def window_along(self, dimension: int) -> Terms | None:
        """Its window that has a dimension, if it has one."""
        return next((axis for axis in self.windows if dimension in dict(axis)), None)

    def reuse(self, loops: np.ndarray) -> Numbers:
        """The product of those of some loops that leave it in place."""
        return math.prod(loops[dimension] for dimension in self.free)

    def least_words(self, extent: np.ndarray, outside: np.ndarray) -> Numbers:
        """The fewest words that bring all of it to a level whose tile has these extents, or larger ones.

        `outside` are the loops that the extents lack. A tile includes the gaps that its stride leaves.
        """
        tiles = (width(axis, extent) * outside[axis[0][0]] for axis in self.singles)
        return math.prod(tiles, start=math.prod(self.positions))

    def most_sharing(self, unrolled: np.ndarray) -> Numbers:
        """The most copies under some spatial loops that there can be for each different tile."""
        sharing = self.reuse(unrolled)
        for (first, _), (second, _) in self.windows:
            one, other = unrolled[first], unrolled[second]
            sharing = sharing * (one * other / (one + other - 1))
        return sharing

    def distinct_tiles(self, extent: np.ndarray, unrolled: np.ndarray) -> Numbers:
        """How many different tiles some spatial loops reach."""
        count: Numbers = math.prod(unrolled[axis[0][0]] for axis in self.singles)
        for axis in self.windows:
            steps = np.array([coefficient * extent[dimension] for dimension, coefficient in axis], np.int64)
            count = count * _distinct_sums(steps[0], unrolled[axis[0][0]], steps[1], unrolled[axis[1][0]])
        return count


def width(axis: Terms, extent: np.ndarray) -> np.ndarray:
    """How many positions an axis spans under some extents, gaps included."""
    (dimension, coefficient), *others = axis
    total = extent[dimension] if coefficient == 1 else coefficient * extent[dimension] - (coefficient - 1)
    for dimension, coefficient in others:
        total = total + coefficient * (extent[dimension] - 1)
    return np.asarray(total)


def reached(axis: Terms, extent: np.ndarray | Sequence[np.ndarray]) -> np.ndarray:
    """How many positions of an axis some extents use."""
    if len(axis) == 1:
        return np.asarray(extent[axis[0][0]])
    (first, step), (second, other_step) = axis
    return _distinct_sums(step, extent[first], other_step, extent[second])


def _distinct_sums(
    step: np.ndarray | int, size: np.ndarray, other_step: np.ndarray | int, other_size: np.ndarray
) -> np.ndarray:
    """`distinct_offsets` of two loops, for many states."""
    unit = np.gcd(step, other_step)
    twice = np.maximum(0, size - other_step // unit) * np.maximum(0, other_size - step // unit)
    return np.asarray(size * other_size - twice)


class Nest:
    """A mapspace with its dimensions by place. `work` counts the states that are made."""

    def __init__(self, space: Mapspace, work: IterationLimit) -> None:
        self.space, self.work = space, work
        self.names = space.dimensions
        self.dimensions = range(len(self.names))
        self.operands = [self._operand(place, tensor) for place, tensor in enumerate(space.workload.tensors)]
        self.extents = [np.array(space.extents(name), dtype=float) for name in self.names]
        highs = [
            [[space.factor_range(name, i, "temporal")[1]] for name in self.names] for i in range(space.depth)
        ]
        self.longest_loops = np.array(highs, dtype=float)
        """By level and dimension, the largest temporal loop that the constraints allow."""
        self.leaks = any(part.leak_pj for part, _ in space.accelerator.priced.parts)
        self._divisors = []
        for extents in self.extents:
            multiple, divisor = (extents[:, None] % extents == 0).nonzero()
            counts = np.bincount(multiple)
            self._divisors.append((counts, counts.cumsum() - counts, extents[divisor]))

    def _operand(self, place: int, tensor: Tensor) -> Operand:
        space = self.space
        axes = [tuple((self.names.index(name), step) for name, step in axis) for axis in space.axes(tensor)]
        positions = (
            distinct_offsets(tuple((step, space.workload.sizes[name]) for name, step in axis))
            for axis in space.axes(tensor)
            if len(axis) > 1
        )
        return Operand(
            tensor,
            place,
            tensor is space.workload.output,
            space.home(tensor),
            tuple(each for each in self.dimensions if self.names[each] not in tensor.dimensions),
            tuple(axis for axis in axes if len(axis) == 1),
            tuple(axis for axis in axes if len(axis) > 1),
            tuple(positions),
        )

    def must_keep(self, operand: Operand, level: int) -> bool:
        """Whether a level keeps a tensor in every mapping."""
        return level == operand.home or self.space.keep_choices(operand.tensor, level) == {True}

    def each_divisor(
        self, states: States, dimension: int, numbers: np.ndarray, *, without_one: bool = False
    ) -> Iterator[tuple[States, np.ndarray]]:
        """A copy of each state for each divisor of its number, which is an extent, with those divisors."""
        counts, starts, divisors = self._divisors[dimension]
        rows = self.extents[dimension].searchsorted(numbers)
        counts, starts = counts[rows] - without_one, starts[rows] + without_one
        ends = counts.cumsum()
        offsets = starts + counts - ends
        first = made = 0
        while len(ends) and made < ends[-1]:
            last = int(ends.searchsorted(made + CHUNK, side="right"))
            parents = np.arange(first, last).repeat(counts[first:last])
            self.work.take(len(parents))
            places = np.arange(made, made + len(parents)) + offsets[parents]
            yield states.at(parents), divisors[places]
            first, made = last, made + len(parents)

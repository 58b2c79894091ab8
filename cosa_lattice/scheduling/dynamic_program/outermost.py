"""The least traffic of the outermost level, given that the tiles of the second must fit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cosa_lattice.scheduling.dynamic_program.levels import LevelFigures
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Numbers, Operand, reached, width
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States


def table_size(nest: Nest, levels: Sequence[LevelFigures]) -> float:
    """The entries of `OutermostTraffic`. It is infinite where that would not hold, or would say nothing."""
    space = nest.space
    if len(levels) < 3 or space.most_instances[1] > 1 or any(len(each) > 1 for each in space.sizes.values()):
        return math.inf
    all_fits = np.all(levels[1].may_fit(np.array([[each[-1]] for each in nest.extents])))
    return math.inf if all_fits else math.prod(map(len, nest.extents))


class OutermostTraffic:
    """Tables of energy and cycles, by the temporal loops that are left to choose the outermost level's from.

    That level's first loop leaves at most one tensor in place, and may slide a window. For every other step
    of its loops, each tensor moves anew. `prices` are those of one word of each tensor.
    """

    def __init__(self, nest: Nest, levels: Sequence[LevelFigures], prices: Sequence[float]) -> None:
        self._nest, self._levels, self._prices = nest, levels, prices
        self._sizes = np.array([[each[-1]] for each in nest.extents])
        self._touched = [each.reached(self._sizes) for each in nest.operands]
        shape = [len(each) for each in nest.extents]
        self._tables = np.full((2, math.prod(shape)), np.inf)
        for start in range(0, math.prod(shape), 4 * CHUNK):
            places = np.arange(start, min(start + 4 * CHUNK, math.prod(shape)))
            nest.work.take(len(places))
            each_dimension = zip(nest.extents, np.unravel_index(places, shape), strict=True)
            loops = np.array([extents[own] for extents, own in each_dimension])
            fitting = np.flatnonzero(levels[1].may_fit(self._sizes / loops))
            self._tables[:, places[fitting]] = self._least_over_orders(loops.take(fitting, axis=1))
        self._least_over_divisors(self._tables.reshape(2, *shape))
        # Where no tile fits, an infinite energy says so, and the cycles stay safe to multiply.
        self._tables[1, self._tables[0] == np.inf] = 0

    def least(self, states: States) -> np.ndarray:
        """For each state, the least energy and cycles of the words that the outermost level serves."""
        places: np.ndarray | int = 0
        for extents, left in zip(self._nest.extents, states.left, strict=True):
            places = places * len(extents) + extents.searchsorted(left)
        figures = self._tables.take(places, axis=1)
        if len(running := (states.run.prod(axis=0) > 1).nonzero()[0]):
            run, left = (each.take(running, axis=1) for each in (states.run, states.left))
            figures[:, running] = np.minimum(figures[:, running], self._after_run(run, left))
        return np.asarray(figures)

    def _after_run(self, run: np.ndarray, left: np.ndarray) -> np.ndarray:
        """The figures if a run goes on into the outermost level, which then has all that is left too."""
        steps, inside = left.prod(axis=0), self._sizes / left
        each_tensor = zip(self._nest.operands, self._touched, strict=True)
        return self._figures(
            [
                np.where(each.reuse(run) > 1, touched, steps * each.reached(inside))
                for each, touched in each_tensor
            ]
        )

    def _least_over_orders(self, loops: np.ndarray) -> np.ndarray:
        """The figures under some loops of the outermost level, with the best of them first."""
        operands, extent = self._nest.operands, self._sizes / loops
        # Dimensions that leave the same tensor in place, and slide nothing, do equally well.
        firsts = {
            tuple((first in each.free, each.window_along(first) and first + 1) for each in operands): first
            for first in self._nest.dimensions
        }
        options = [
            self._figures([self._words(each, extent, loops, first) for each in operands])
            for first in firsts.values()
        ]
        return np.asarray(np.min(options, axis=0))

    def _words(self, operand: Operand, extent: np.ndarray, loops: np.ndarray, first: int) -> Numbers:
        """The least words of a tensor under some loops, of which that over `first` is the innermost."""
        # Only a tile that the second level keeps is sure to bring its gaps along.
        size = width if self._nest.must_keep(operand, 1) else reached
        words = loops.prod(axis=0) / (operand.reuse(loops) if first in operand.free else 1)
        for axis in operand.singles + operand.windows:
            if axis is operand.window_along(first):
                slid = [self._sizes[first] if place == first else own for place, own in enumerate(extent)]
                words = words * reached(axis, slid) / loops[first]
            else:
                words = words * size(axis, extent)
        return np.asarray(words)

    def _figures(self, words: Sequence[Numbers]) -> np.ndarray:
        """The energy and the cycles of so many words of each tensor, in each of a fused group's steps."""
        member, level = self._nest.space.member, self._levels[0]
        energy: Numbers = np.zeros_like(words[0])
        read: Numbers = 0.0
        written: Numbers = 0.0
        for operand in (each for each in self._nest.operands if each.home == 0):
            place = operand.place
            reads = served = member.steps * words[place]
            if operand.is_output:
                reads = served - member.first_steps * self._touched[place]
                written = served * level.bits[place] + reads * (level.read_bits[place] - level.bits[place])
            energy, read = energy + served * self._prices[place], read + reads * level.read_bits[place]
        return np.array(np.broadcast_arrays(energy, level.cycles(read, written)))

    def _least_over_divisors(self, grid: np.ndarray) -> None:
        space = self._nest.space
        for dimension, name in enumerate(self._nest.names):
            places = {extent: place for place, extent in enumerate(space.extents(name))}
            along, primes = np.moveaxis(grid, dimension + 1, 0), space.primes(name)
            for extent, place in places.items():
                for prime in (prime for prime in primes if extent % prime == 0):
                    np.minimum(along[place], along[places[extent // prime]], out=along[place])

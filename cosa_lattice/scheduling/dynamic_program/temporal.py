"""The choice of one level's temporal loops, and of the first loops above it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import starmap

import numpy as np

from cosa_lattice.scheduling.dynamic_program.levels import LevelFigures
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Operand, Terms, width
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States, expanded, gathered

_Step = Callable[..., Iterator[States]]


class TemporalLoops:
    """The temporal loops of the last of `levels`, which are it and all above it."""

    def __init__(self, nest: Nest, levels: Sequence[LevelFigures]) -> None:
        space, index = nest.space, len(levels) - 1
        self._nest, (*self._outer, self._level) = nest, levels
        self._fetching = self._level.fetching
        self._ranges = [space.factor_range(name, index, "temporal") for name in nest.names]
        # Obeying only the first of several orders leaves more mappings, so the bound holds.
        self.prescribed = [nest.names.index(name) for order in space.orders(index)[:1] for name in order]
        self._dimensions = list(dict.fromkeys([*self.prescribed, *nest.dimensions]))
        free_of_rules = [
            not (space.orders(each) or any(space.limits_loop(name, each) for name in nest.names))
            for each in (index, max(0, index - 1))
        ]
        self._is_free, self._may_move_up = free_of_rules[0], all(free_of_rules)
        self._most_others = [
            1 if self._belongs_outermost(each) else high for each, (_, high) in enumerate(self._ranges)
        ]

    def choose(self, states: States) -> Iterator[States]:
        """Each state with each choice of loops: none, a part of its run, or all of that and any others."""
        movable = self._movable(states) & (states.slide == 0)
        has_run = states.run.prod(axis=0) > 1
        passed_on = movable & (self._fetched(states) == 0)
        if all(low == 1 for low, _ in self._ranges):
            yield states.where(has_run | passed_on)
        with_a_part = self._by_dimension(states.where(has_run & ~movable).packed(), self._part_of_run)
        yield from map(_with_some_run, with_a_part)
        yield from self._by_dimension(self._with_run(states.where(~passed_on)).packed(), self._more_than_run)

    def choose_outermost(self, states: States) -> Iterator[States]:
        """The states with all their remaining loops, where the outermost level may have those."""
        states = states.where(self._slide_is_whole(states))
        for dimension in self._dimensions:
            run, left = states.run[dimension].copy(), states.left[dimension].copy()
            states.left[dimension] = 1
            states = self._add_loop(states, dimension, run, left)
        yield states

    def choose_first_above(self, states: States) -> Iterator[States]:
        """Each state with each run and slide that could spare the level some fills, and with neither."""
        for part in self._runs(states):
            for operand in self._fetching:
                for axis in operand.windows:
                    for dimension, coefficient in axis:
                        yield from self._slides(part, operand, axis, dimension, coefficient)
            yield part

    def _by_dimension(self, packed: States, step: _Step) -> Iterator[States]:
        """What a step for each dimension in turn makes of some packed states."""
        parts: Iterable[States] = [packed]
        for dimension in self._dimensions:
            pieces = expanded(partial(States.pieces, size=CHUNK // 2), parts)
            # Each dimension holds its own states while the later ones work, so they wait packed.
            parts = gathered(map(States.packed, expanded(partial(step, dimension=dimension), pieces)))
        return expanded(States.pieces, parts)

    def _belongs_outermost(self, dimension: int) -> bool:
        """Whether a dimension's loops spare no tensor a move, and may all be the outermost of the nest."""
        nest, name = self._nest, self._nest.names[dimension]
        in_windows = (place for each in nest.operands for axis in each.windows for place, _ in axis)
        spares = dimension in in_windows or any(dimension in each.free for each in nest.operands)
        is_limited = any(nest.space.limits_loop(name, index) for index in (0, self._level.index))
        return not (spares or is_limited or nest.space.orders(0))

    def _fetched(self, states: States) -> np.ndarray:
        """How many tensors the level keeps that it fetches from above."""
        return np.asarray(states.keeps[[each.place for each in self._fetching]].sum(axis=0))

    def _movable(self, states: States) -> np.ndarray:
        """Whether the level's last loop can become the first of the level above, with no other effect.

        That is so unless a window is kept here, a window's tiles could coincide above, or the loops of either
        level are constrained.
        """
        movable, above = np.full(len(states), self._may_move_up), states.above
        for operand in self._nest.operands:
            for (first, _), (second, _) in operand.windows:
                movable &= (states.keeps[operand.place] == 0) & ((above[first] == 1) | (above[second] == 1))
        return movable

    def _slide_is_whole(self, states: States) -> np.ndarray:
        """Whether the run has no more of the sliding dimension than the one loop that slides."""
        sliding = states.run[np.maximum(states.slide.astype(int) - 1, 0), np.arange(len(states))]
        return np.asarray((states.slide == 0) | (sliding == states.slide_size))

    def _with_run(self, states: States) -> States:
        """Where no rule speaks of single loops, the run goes in at once, so that more states merge."""
        states = states.where(self._slide_is_whole(states))
        if self._is_free:
            states.extent *= states.run
            states.run[:] = 1
            states.end_slide()
            states = states.where(self._fit(states)).undominated()
        return states

    def _part_of_run(self, states: States, dimension: int) -> Iterator[States]:
        def with_loop(part: States, size: np.ndarray) -> States:
            as_promised = (part.slide != dimension + 1) | (size == part.slide_size)
            return self._add_loop(part, dimension, size, 1.0, as_promised)

        return starmap(with_loop, self._nest.each_divisor(states, dimension, states.run[dimension]))

    def _more_than_run(self, states: States, dimension: int) -> Iterator[States]:
        most = states.left[dimension] if self._most_others[dimension] > 1 else np.ones(len(states))
        for operand in self._fetching:
            if dimension in operand.free:
                # Where it is the only tensor, the same loop does as well in the run above.
                alone = (states.keeps[operand.place] > 0) & (self._fetched(states) == 1)
                most = np.where(alone & self._movable(states), 1, most)
        if self._is_free and most.max() == 1:
            return iter([states])

        def with_loop(part: States, size: np.ndarray) -> States:
            part.left[dimension] /= size
            return self._add_loop(part, dimension, part.run[dimension].copy(), size)

        return starmap(with_loop, self._nest.each_divisor(states, dimension, most))

    def _add_loop(
        self,
        states: States,
        dimension: int,
        of_run: np.ndarray,
        more: np.ndarray | float,
        wanted: np.ndarray | bool = True,
    ) -> States:
        """Gives the level its loop over a dimension, and returns the states in which that is legal."""
        size, (low, high) = of_run * more, self._ranges[dimension]
        states.extent[dimension] *= size
        states.run[dimension] /= of_run
        states.end_slide(states.slide == dimension + 1)
        legal = wanted & (low <= size) & (size <= high) & self._fit(states)
        if dimension in self.prescribed:
            # This loop is inside those that are still to be added, so it must not break a slide or a run.
            same_run = next((each.free for each in self._nest.operands if dimension in each.free), ())
            other_run = states.run[[each not in same_run for each in self._nest.dimensions]].prod(axis=0)
            legal &= (size == 1) | ((states.slide == 0) & (other_run == 1))
        return states.where(legal)

    def _fit(self, states: States) -> np.ndarray:
        fitting = self._level.fits(states)
        for level in self._outer:
            fitting = fitting & level.may_fit(states.extent)
        return np.asarray(fitting)

    def _runs(self, states: States) -> Iterator[States]:
        """A run starts where there is none, and a lone sliding loop may become the start of one."""
        yield from states.pieces()
        steps = states.run.prod(axis=0)
        for operand in self._fetching:
            is_slide = (steps == states.slide_size) & (operand.reuse(states.run) == steps)
            may_start = (states.keeps[operand.place] > 0) & ((steps == 1) | is_slide)
            yield from self._longer_runs(states.where(may_start), operand.free)

    def _longer_runs(self, states: States, dimensions: Sequence[int]) -> Iterator[States]:
        """Each state with each way to move some of what is left of these dimensions into its run."""
        for place, dimension in enumerate(dimensions):
            for part, size in self._nest.each_divisor(
                states, dimension, states.left[dimension], without_one=True
            ):
                part.left[dimension] /= size
                part.run[dimension] *= size
                yield from self._longer_runs(part, dimensions[place + 1 :])
                yield part

    def _slides(
        self, states: States, operand: Operand, axis: Terms, dimension: int, coefficient: int
    ) -> Iterator[States]:
        """Each first loop over a dimension, and each stride, under which the tensor's tiles overlap."""

        def overlaps(part: States, stride: np.ndarray | float) -> np.ndarray:
            return np.asarray(coefficient * part.extent[dimension] * stride < width(axis, part.extent))

        states = states.where((states.keeps[operand.place] > 0) & (states.slide == 0) & overlaps(states, 1.0))
        # A slide is the start of the run, or else all of it.
        sizes = np.where(states.run.prod(axis=0) > 1, states.run[dimension], states.left[dimension])
        for part, size in self._nest.each_divisor(states, dimension, sizes, without_one=True):
            new = np.where(part.run[dimension] == 1, size, 1)
            part.left[dimension] /= new
            part.run[dimension] *= new
            part.slide[:], part.slide_size[:] = dimension + 1, size
            for strided, stride in self._nest.each_divisor(part, dimension, part.above[dimension]):
                strided.slide_stride[:] = stride
                yield strided.where(overlaps(strided, stride))


def _with_some_run(states: States) -> States:
    return states.where(states.run.prod(axis=0) > 1)

"""The spatial loops that a state may choose: of all the fan-outs together, and of the next one."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cosa_lattice.scheduling.dynamic_program.nest import Nest
from cosa_lattice.scheduling.dynamic_program.states import CHUNK, States
from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to, largest_divisor, prime_factors
from cosa_lattice.scheduling.mapspace.mesh import lay_out


class Unrollings:
    """Spatial loops, as arrays with a row for each dimension. `levels` are those that can have any."""

    def __init__(self, nest: Nest) -> None:
        self._nest, self._space = nest, nest.space
        space = nest.space
        sizes = {
            level: [space.loop_sizes(name, level, "spatial") for name in nest.names]
            for level in range(space.depth)
        }
        self._sizes = {
            level: [np.array(each, dtype=float) for each in own]
            for level, own in sizes.items()
            if any(each != [1] for each in own)
        }
        self.levels = list(self._sizes)
        # For each level: the most that is unrolled above it of each dimension, and its possible instances.
        self._most_above, self._instances = [np.ones((len(nest.names), 1))], [np.ones(1)]
        primes = [prime for name in nest.names for prime in space.primes(name).elements()]
        for level in range(space.depth):
            most = np.array([[max(each, default=1)] for each in sizes[level]], dtype=float)
            copies = np.array(divisors_up_to(primes, space.most_unrolled(level)), dtype=float)
            nest.work.take(len(copies) * len(self._instances[-1]))
            self._most_above.append(self._most_above[-1] * most)
            self._instances.append(np.sort(np.outer(self._instances[-1], copies), axis=None))
            counts = self._instances[-1]
            self._instances[-1] = counts[np.concatenate(([True], counts[1:] != counts[:-1]))]

    def above(self, level: int) -> list[int]:
        """The levels above one that can have spatial loops."""
        return [each for each in self.levels if each < level]

    def totals(self, least_macs: float) -> Iterator[np.ndarray]:
        """How far each dimension may be unrolled in all, with so many MACs in use or more."""
        space = self._space
        limits = zip(self._nest.extents, self._most_above[-1], strict=True)
        sizes = [extents[extents <= most] for extents, most in limits]
        least = max(least_macs, space.least_macs_in_use)
        for _, loops in self._products(
            sizes, np.zeros((len(sizes), 1)), np.array([least]), space.most_instances[-1]
        ):
            yield loops[:, self._possible_above(space.depth, loops)]

    def choose_next(self, states: States, level: int) -> Iterator[States]:
        """Each state with each way to take a level's spatial loops from those that are to come."""
        if level == self.levels[0]:
            states.next_unrolled[:], states.unrolled[:] = states.unrolled, 1
            yield states
            return
        least = states.unrolled.prod(axis=0) / self._space.most_instances[level]
        most = self._space.most_unrolled(level)
        for parents, loops in self._products(self._sizes[level], states.unrolled, least, most):
            rest = states.unrolled[:, parents] / loops
            legal = self._is_legal(level, loops) & self._possible_above(level, rest)
            chosen = states.at(parents[legal])
            chosen.next_unrolled[:], chosen.unrolled[:] = loops[:, legal], rest[:, legal]
            yield chosen

    def _products(
        self, sizes: list[np.ndarray], multiples: np.ndarray, least: np.ndarray, most: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The loops that divide a column of `multiples`, with a product from its `least` to `most`.

        Each comes with the place of that column.
        """

        def extend(parents: np.ndarray, loops: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            dimension = len(loops)
            if dimension == len(sizes):
                yield parents, loops
                return
            own, later = sizes[dimension], math.prod(each.max(initial=0) for each in sizes[dimension + 1 :])
            products, parts = loops.prod(axis=0)[:, None] * own, multiples[dimension, parents, None] / own
            fitting = (
                (products <= most) & (products * later >= least[parents, None]) & (parts == parts.round())
            )
            before, chosen = fitting.nonzero()
            self._nest.work.take(len(before) / 10)
            for start in range(0, len(before), CHUNK):
                some = before[start : start + CHUNK]
                yield from extend(
                    parents[some], np.vstack([loops[:, some], own[chosen[start : start + CHUNK]]])
                )

        for start in range(0, len(least), CHUNK):
            parents = np.arange(start, min(start + CHUNK, len(least)))
            yield from extend(parents, np.ones((0, len(parents))))

    def _possible_above(self, level: int, loops: np.ndarray) -> np.ndarray:
        """False for loops that the levels above one cannot share out. It is exact where only one has any."""
        if len(above := self.above(level)) == 1:
            return self._is_legal(above[0], loops)
        within = (loops <= self._most_above[level]).all(axis=0)
        return np.asarray(within & _among(loops.prod(axis=0), self._instances[level]))

    def _is_legal(self, level: int, loops: np.ndarray) -> np.ndarray:
        """Whether some spatial loops of a level obey its constraints and fit its mesh."""
        space, names = self._space, self._nest.names
        copies = loops.prod(axis=0)
        legal = copies <= space.fanout(level)
        for own, sizes in zip(loops, self._sizes[level], strict=True):
            legal &= _among(own, sizes)
        for rule in space.joint_factors:
            if (rule.level, rule.kind) == (space.accelerator.levels[level].name, "spatial"):
                product = loops[[name in rule.dimensions for name in names]].prod(axis=0)
                size = rule.size or 1
                legal &= {"=": product == size, "<=": product <= size, ">=": product >= size}[rule.relation]
        if min(space.accelerator.levels[level].fanout) > 1:
            legal[legal] = self._fit_mesh(level, loops[:, legal])
        if space.splits(level):
            self._nest.work.take(100 * int(legal.sum()))
            each = (dict(zip(names, map(int, column), strict=True)) for column in loops[:, legal].T)
            legal[legal] = [lay_out(space, level, unrolled) is not None for unrolled in each]
        return np.asarray(legal)

    def _fit_mesh(self, level: int, loops: np.ndarray) -> np.ndarray:
        size_x, size_y = self._space.accelerator.levels[level].fanout
        copies = loops.prod(axis=0)
        if self._space.may_span(level):
            counts = sorted({*map(int, copies.tolist())})
            fitting = [n for n in counts if n <= size_y * largest_divisor(prime_factors(n), size_x)]
            return _among(copies, np.array(fitting))
        along_x = np.ones((1, len(copies)))
        for own in loops[(loops > 1).any(axis=1)]:
            along_x = np.vstack([along_x, along_x * own])
        return np.asarray(((along_x <= size_x) & (copies <= size_y * along_x)).any(axis=0))


def _among(numbers: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """`np.isin`, which is slow on short arrays."""
    return np.asarray(rising.searchsorted(numbers, side="right") > rising.searchsorted(numbers))

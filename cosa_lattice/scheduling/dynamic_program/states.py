"""States of the dynamic program, many at a time: the columns of two arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np

CHUNK = 2048
"""The states that a step makes at a time: enough to hide numpy's overhead, and few enough for the cache."""

# The rows of the two arrays. The figures end with `asked`, and the counts with `keeps` and then the loops.
_MARKS, _COSTS = ("bound", "rank", "origin"), ("energy_pj", "cycles", "leak_pj")
_FLAGS = ("unfinished", "slide", "slide_size", "slide_stride")
_LOOP_KINDS = ("extent", "run", "left", "next_unrolled", "unrolled")
_FIGURES, _COUNTS, _LOOPS = len(_MARKS + _COSTS), len(_FLAGS), len(_LOOP_KINDS)
_ROUNDS = 16


class States:
    """The inner parts of some mappings, each with all that the cost of its outer part depends on.

    Each attribute is a view with an entry for each state, and is changed in place. Those of the second group
    have a row for each dimension, and their product is the dimension's size, padded or not.

    Attributes:
        bound: A value of the goal that no completion is below.
        rank: The order in which a beam takes states: the bound, with ties broken.
        origin: The place of its ancestor among the states of the last level that was recorded.
        energy_pj: The energy so far, without leakage.
        cycles: The cycles of the MACs, or of the busiest bandwidth so far.
        leak_pj: What the parts so far leak in a cycle.

        extent: What the loops so far cover.
        run: The temporal loops that are to come next. They leave one tensor in place, or slide its window.
        left: The other temporal loops that are to come.
        next_unrolled: The spatial loops of the next fan-out, once they are chosen.
        unrolled: The other spatial loops that are to come.

        slide: 1 more than the dimension of the next temporal loop if that slides a window, and otherwise 0.
        slide_size: That loop's size.
        slide_stride: The spatial loops over its dimension that are to come before it.

        asked: For each tensor, the words that one instance asks of the next level that keeps it.
        keeps: For each tensor, 1 if the level in hand keeps it.
        unfinished: 1 if that level holds unfinished sums.
    """

    def __init__(self, figures: np.ndarray, counts: np.ndarray) -> None:
        self._figures, self._counts = figures, counts
        self.bound, self.rank, self.origin, self.energy_pj, self.cycles, self.leak_pj = figures[:_FIGURES]
        self.asked = figures[_FIGURES:]
        self.unfinished, self.slide, self.slide_size, self.slide_stride = counts[:_COUNTS]
        self.keeps, loops = counts[_COUNTS : _COUNTS + len(self.asked)], counts[_COUNTS + len(self.asked) :]
        loops = loops.reshape(_LOOPS, len(loops) // _LOOPS, len(self))
        self.extent, self.run, self.left, self.next_unrolled, self.unrolled = loops

    @classmethod
    def new(cls, count: int, dimensions: int = 0, tensors: int = 0) -> States:
        """States with no loop and no cost."""
        counts = np.zeros((_COUNTS + tensors + _LOOPS * dimensions, count))
        counts[_COUNTS + tensors :] = 1
        return cls(np.zeros((_FIGURES + tensors, count)), counts)

    @classmethod
    def joined(cls, parts: Sequence[States]) -> States:
        """The states of one part or more, together."""
        if len(parts) == 1:
            return parts[0]
        figures, counts = zip(*((part._figures, part._counts) for part in parts), strict=True)
        return cls(np.concatenate(figures, axis=1), np.concatenate(counts, axis=1))

    def __len__(self) -> int:
        return int(self._figures.shape[1])

    def at(self, places: np.ndarray) -> States:
        """A copy of the states at some places, which may repeat."""
        return States(self._figures.take(places, axis=1), self._counts.take(places, axis=1))

    def where(self, wanted: np.ndarray) -> States:
        """A copy of the states for which `wanted` is true."""
        return self.at(wanted.nonzero()[0])

    def packed(self) -> States:
        """The states in less memory, with small integers for their loops. `pieces` makes floats of them."""
        return States(
            self._figures, self._counts.astype(np.min_scalar_type(int(self._counts.max(initial=0))))
        )

    def pieces(self, size: int = CHUNK) -> Iterator[States]:
        """Copies of the states, so many at a time."""
        for start in range(0, len(self), size):
            some = np.s_[:, start : start + size]
            yield States(self._figures[some].copy(), self._counts[some].astype(float))

    @property
    def above(self) -> np.ndarray:
        """For each dimension, all the spatial loops that are to come."""
        return np.asarray(self.next_unrolled * self.unrolled)

    def end_slide(self, ended: np.ndarray | slice = slice(None)) -> None:
        """Clears the slide of some states, or of all."""
        for each in (self.slide, self.slide_size, self.slide_stride):
            each[ended] = 0

    def undominated(self) -> States:
        """The states without some of those that another dominates.

        One dominates another that has the same loops and keeps if it is no worse in any cost, and asks for no
        more words. In each round, the cheapest state of such a group leaves it, with all that it dominates.
        """
        if len(self) < 2:
            return self
        hashes = np.concatenate([self._hashes(start) for start in range(0, len(self), CHUNK)])
        kept, order = np.ones(len(self), dtype=bool), hashes.argsort()
        for _ in range(_ROUNDS):
            own, energy = hashes[order], self.energy_pj[order]
            is_first = np.concatenate(([True], own[1:] != own[:-1]))
            if is_first.all():
                break
            starts, groups = is_first.nonzero()[0], is_first.cumsum() - 1
            cheapest = energy == np.minimum.reduceat(energy, starts)[groups]
            best = np.minimum.reduceat(np.where(cheapest, order, len(self)), starts)[groups]
            order, best = order[order != best], best[order != best]
            dominated = self._dominate(best, order)
            kept[order[dominated]] = False
            order = order[~dominated]
        return self if kept.all() else self.where(kept)

    def _dominate(self, better: np.ndarray, worse: np.ndarray) -> np.ndarray:
        """Whether the states at some places dominate those at others. A shared hash does not show that."""
        costs, results = self._figures[len(_MARKS) :], []
        for start in range(0, len(worse), CHUNK):
            one, other = better[start : start + CHUNK], worse[start : start + CHUNK]
            alike = (self._counts.take(one, axis=1) == self._counts.take(other, axis=1)).all(axis=0)
            results.append(alike & (costs.take(one, axis=1) <= costs.take(other, axis=1)).all(axis=0))
        return np.concatenate(results)

    def places_by_unrolling(self) -> np.ndarray:
        """For each state, how many with the same spatial loops to come are before it in rank."""
        loops = np.concatenate([self.next_unrolled, self.unrolled])
        unrollings = _weights(len(loops)) @ loops.astype(np.uint64)
        order = np.lexsort((self.rank, unrollings))
        unrollings, places = unrollings[order], np.empty(len(self))
        places[order] = np.arange(len(self)) - unrollings.searchsorted(unrollings)
        return places

    def _hashes(self, start: int) -> np.ndarray:
        counts = self._counts[:, start : start + CHUNK].astype(np.int64)
        return np.asarray(_weights(len(counts)) @ counts.view(np.uint64))


# A search that goes depth first leaves a chain of these waiting at every stage. A generator would hold on to
# the states that it last worked on, so they are plain iterators. No step may let out a StopIteration: it
# would end them in silence, and the states that were left would be missing from the bound.
def expanded(step: Callable[[States], Iterable[States]], parts: Iterable[States]) -> Iterator[States]:
    """All that a step makes of each of some parts."""
    return chain.from_iterable(map(step, parts))


def in_chunks(parts: Iterable[States]) -> Iterator[States]:
    """The states of some parts, with small parts joined."""
    rest = filter(len, parts)

    def next_chunk() -> States | None:
        waiting: list[States] = []
        for part in rest:
            waiting.append(part)
            if sum(map(len, waiting)) > CHUNK // 2:
                break
        return States.joined(waiting) if waiting else None

    return iter(next_chunk, None)


def gathered(chunks: Iterable[States], most: int = 2 * CHUNK) -> Iterator[States]:
    """The states of some chunks, undominated, in parts of about `most` or fewer."""
    rest = filter(len, chunks)

    def next_part() -> States | None:
        waiting: list[States] = []
        for chunk in rest:
            waiting.append(chunk)
            if sum(map(len, waiting)) > most:
                waiting = [States.joined(waiting).undominated()]
                if len(waiting[0]) > most // 2:
                    return waiting[0]
        return States.joined(waiting).undominated() if waiting else None

    return iter(next_part, None)


@cache
def _weights(count: int) -> np.ndarray:
    return np.array([pow(0x9E3779B97F4A7C15, power + 1, 2**64) for power in range(count)], dtype=np.uint64)

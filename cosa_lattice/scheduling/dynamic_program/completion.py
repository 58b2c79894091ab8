"""Energy and cycles that no completion of a state is below."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosa_lattice.scheduling.dynamic_program.levels import LevelFigures
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Numbers
from cosa_lattice.scheduling.dynamic_program.outermost import OutermostTraffic, table_size
from cosa_lattice.scheduling.dynamic_program.states import States
from cosa_lattice.scheduling.dynamic_program.tensor_bound import Ahead, TensorBound


class Least(NamedTuple):
    """For each state: the least energy, with leakage, and the least cycles."""

    energy_pj: np.ndarray
    cycles: np.ndarray


class Completion:
    """Bounds on whole mappings: what a state has cost so far, and each tensor's least traffic ahead."""

    def __init__(self, nest: Nest, levels: Sequence[LevelFigures]) -> None:
        self._nest, self._levels = nest, levels
        self._tensors = [TensorBound(nest, levels, each) for each in nest.operands]
        self._prices = [each.outermost_pj for each in self._tensors]
        self._outermost: OutermostTraffic | None = None

    def sharpen(self, most_entries: float) -> None:
        """Adds the table of the outermost level's traffic, unless it has more entries than this."""
        if not self._outermost and table_size(self._nest, self._levels) <= most_entries:
            self._outermost = OutermostTraffic(self._nest, self._levels, self._prices)

    def between_levels(self, states: States, ahead: Ahead) -> Least:
        """Of states that have paid for all but the levels ahead."""
        asked = list(states.asked * states.above.prod(axis=0))
        return self._least(states, ahead, states.energy_pj, asked, self._least_words(states))

    def before_fills(self, states: States, ahead: Ahead) -> Least:
        """Of states that have paid for what a level serves, but not for what it is delivered.

        Once it has its loops, only one of its tensors can gain a run. Each is tried, along a first axis.
        """
        level, above, least_words = self._levels[ahead.levels], states.above, self._least_words(states)
        asked = list(states.asked * above.prod(axis=0))
        energy: Numbers = states.energy_pj
        for operand in level.fetching:
            place, kept = operand.place, states.keeps[operand.place]
            delivered = once = least_words[place] * operand.reuse(above)
            if ahead.loop_levels == ahead.levels and len(level.fetching) > 1:
                has_run = np.array([[each is operand] for each in level.fetching])
                delivered = np.where(has_run, once, once * operand.reuse(states.left))
            energy = energy + kept * self._tensors[place].fill_pj(level.index, delivered, once)
            asked[place] = np.where(kept, delivered, asked[place])
        least = self._least(states, ahead, energy, asked, least_words)
        return Least(*(each.min(axis=0) if each.ndim > 1 else each for each in least))

    def _least_words(self, states: States) -> list[Numbers]:
        outside = states.run * states.left * states.above
        return [each.least_words(states, outside) for each in self._tensors]

    def _least(
        self,
        states: States,
        ahead: Ahead,
        energy: Numbers,
        asked: Sequence[np.ndarray],
        least_words: Sequence[Numbers],
    ) -> Least:
        each_tensor = zip(self._tensors, asked, least_words, strict=True)
        traffic = [tensor.traffic(states, ahead, words, once) for tensor, words, once in each_tensor]
        energy = sum((each.energy_pj for each in traffic), start=energy)
        cycles: Numbers = states.cycles
        for level in self._levels[: ahead.levels]:
            if level.bandwidths:
                most: Numbers = self._nest.space.most_instances[level.index]
                most = np.minimum(states.above.prod(axis=0), most) if most != 1 else 1
                bits = [each.bits[level.index] for each in traffic if level.index in each.bits]
                read, written = (sum(each[side] for each in bits) / most for side in range(2))
                cycles = np.maximum(cycles, level.cycles(read, written))
        if self._outermost and ahead.levels > 1:
            least_pj, least_cycles = self._outermost.least(states)
            paid = sum(pj * each.outermost_words for pj, each in zip(self._prices, traffic, strict=True))
            energy, cycles = energy + np.maximum(0, least_pj - paid), np.maximum(cycles, least_cycles)
        if self._nest.leaks:
            leak = states.leak_pj + sum(level.gated_pj for level in self._levels[: ahead.levels])
            energy = energy + leak * cycles
        return Least(np.asarray(energy), np.asarray(cycles))

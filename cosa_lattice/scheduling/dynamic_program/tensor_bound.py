"""The least that one tensor costs in the levels ahead of a state. Words are counted over all instances."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from cosa_lattice.scheduling.cost.roofline import charged_fraction
from cosa_lattice.scheduling.dynamic_program.levels import LevelFigures
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Numbers, Operand, reached
from cosa_lattice.scheduling.dynamic_program.states import States


class Ahead(NamedTuple):
    """What lies ahead of some states: the outermost `levels`, and the temporal loops of `loop_levels`.

    `fan_outs` are those of the levels that can have spatial loops. `is_chosen` says that `next_unrolled`
    holds those of the last.
    """

    levels: int
    loop_levels: int
    fan_outs: Sequence[int]
    is_chosen: bool


class Traffic(NamedTuple):
    """The least energy of a tensor, and the least bits that some levels read and are written with.

    `outermost_words` is the most of the outermost level's words that the energy has paid for.
    """

    energy_pj: Numbers
    bits: dict[int, tuple[Numbers, Numbers]]
    outermost_words: Numbers


class _Keeper(NamedTuple):
    """If a level is the next keeper: the least energy ahead, and the least words that the level moves."""

    energy_pj: Numbers
    served: Numbers
    reads: Numbers
    delivered: Numbers


class _Prices(NamedTuple):
    """The least pJ of a word that a level reads, is updated with, or is filled with."""

    read: float
    update: float
    fill: float


class TensorBound:
    """The roofline of one tensor, from its next keeper outward.

    That keeper serves what is asked, with the most multicast that the spatial loops allow. From there on
    every word moves once, unless a run keeps the tensor from its reuse.
    """

    def __init__(self, nest: Nest, levels: Sequence[LevelFigures], operand: Operand) -> None:
        space = nest.space
        self._nest, self._levels, self._operand = nest, levels, operand
        # The output's first visits are neither read nor filled.
        self._first = operand.is_output * space.member.first_steps / space.member.steps
        self._prices = [self._prices_at(level) for level in levels]
        self._keepers = [self._next_keepers(level) for level in range(space.depth + 1)]
        self._pj_above: list[float] = []
        """For each level: the least pJ above it for each word that it is delivered, if each comes once."""
        for keepers in self._keepers[:-1]:
            self._pj_above.append(min(map(self._once_pj, keepers), default=0.0))

    @property
    def outermost_pj(self) -> float:
        """What each further word that the outermost level serves adds at least."""
        if self._operand.home or len(self._levels) < 2:
            return 0.0
        outermost, second = self._prices[:2]
        return outermost.read + outermost.update + second.fill * self._nest.must_keep(self._operand, 1)

    def least_words(self, states: States, outside: np.ndarray) -> Numbers:
        """The words that bring all of the tensor once to a level ahead. `outside` are the loops to come."""
        return self._nest.space.member.steps * self._operand.least_words(states.extent, outside)

    def fill_pj(self, level: int, delivered: Numbers, once: Numbers) -> Numbers:
        """The least energy of a level's fills, where `once` would bring each instance its words once."""
        return (delivered - self._first * once) * self._prices[level].fill

    def traffic(self, states: States, ahead: Ahead, asked: np.ndarray, once: Numbers) -> Traffic:
        """The least traffic ahead, where `asked` is asked of the next keeper and `once` is `least_words`."""
        keepers = self._keepers[ahead.levels]
        if not keepers:
            return Traffic(0.0, {}, 0.0)
        options = [self._if_next(states, ahead, keeper, asked, once) for keeper in keepers]
        outermost = once
        for keeper, option in zip(keepers, options, strict=True):
            if keeper == 0:
                outermost = np.maximum(outermost, option.served)
            elif 0 in self._keepers[keeper]:
                outermost = np.maximum(outermost, option.delivered)
        # The last of them must keep the tensor, but another may come first and ask it for less.
        _, served, reads, delivered = options[-1]
        if len(keepers) > 1:
            served, reads = np.minimum(served, once), np.minimum(reads, once * (1 - self._first))
        bits = self._bits(keepers[-1], served, reads, delivered, once)
        return Traffic(reduce(np.minimum, (option.energy_pj for option in options)), bits, outermost)

    def _if_next(
        self, states: States, ahead: Ahead, keeper: int, asked: np.ndarray, once: Numbers
    ) -> _Keeper:
        """The least energy ahead, and a level's least words, if it is the next to keep the tensor."""
        prices, sharing = self._prices[keeper], self._most_sharing(states, ahead, keeper)
        served = reads = asked / sharing
        copies = self._operand.reuse(states.above) / sharing
        if self._operand.is_output:
            reads = served - self._first * once * copies
        pj = reads * prices.read + served * prices.update
        if keeper == self._operand.home:
            return _Keeper(pj, served, reads, once)
        delivered, fill_pj = (
            self._least_delivered(states, ahead, keeper, once),
            prices.fill * np.maximum(copies, 1),
        )
        parent_pj = min(self._prices[each].read + self._prices[each].update for each in self._keepers[keeper])
        pj = pj + once * (fill_pj * (1 - self._first) + self._pj_above[keeper])
        return _Keeper(pj + (delivered - once) * (fill_pj + parent_pj), served, reads, delivered)

    def _least_delivered(self, states: States, ahead: Ahead, keeper: int, once: Numbers) -> Numbers:
        """The least words that are served to a keeper's instances."""
        words, between = once, sum(level >= keeper for level in ahead.fan_outs)
        knows_loops_above = between == 0 or (between == 1 and ahead.is_chosen)
        if self._operand.windows and len(ahead.fan_outs) > between and knows_loops_above:
            words = once * self._halo(states, states.unrolled if between else states.above)
        if (states.run > 1).any():
            blocked = self._is_blocked(states, ahead, keeper)
            words = np.maximum(words, blocked * self._blocked_words(states, once))
        return words

    def _halo(self, states: States, unrolled: np.ndarray) -> Numbers:
        """How many times over a keeper is served at least, as the spatial loops above cut the windows."""
        sizes, times = states.extent * states.run * states.left * states.above, np.ones(1)
        for axis, positions in zip(self._operand.windows, self._operand.positions, strict=True):
            # Two sets of numbers have at least as many sums as members, less one.
            tiles = sum(unrolled[dimension] for dimension, _ in axis) - 1
            each = sum(sizes[dimension] / unrolled[dimension] for dimension, _ in axis) - 1
            times = times * np.maximum(1, tiles * each / positions)
        return times

    def _most_sharing(self, states: States, ahead: Ahead, keeper: int) -> Numbers:
        """The most instances that one word from a keeper can reach."""
        between = [level for level in ahead.fan_outs if level >= keeper]
        sharing: Numbers = 1.0
        if between and ahead.is_chosen:
            sharing, between = self._operand.most_sharing(states.next_unrolled), between[:-1]
        if between:
            copies = math.prod(map(self._nest.space.most_unrolled, between))
            sharing = sharing * np.minimum(self._operand.most_sharing(states.unrolled), copies)
        return sharing

    def _is_blocked(self, states: States, ahead: Ahead, keeper: int) -> np.ndarray:
        """Whether a run that moves the tensor cannot end beneath a keeper. All that is left is outside it."""
        ends = self._levels[keeper].may_fit(states.extent * states.run, self._operand)
        ends = ends & (states.run <= self._nest.longest_loops[keeper : ahead.loop_levels].prod(axis=0)).all(
            axis=0
        )
        return np.asarray(~ends & (self._operand.reuse(states.run) == 1))

    def _blocked_words(self, states: States, once: Numbers) -> Numbers:
        """The least words where every step of the loops that are left brings its own anew."""
        operand, above = self._operand, states.above
        words = once * operand.reuse(states.left)
        if not operand.windows:
            return words
        inside = states.extent * states.run * above
        anew = self._nest.space.member.steps * states.left.prod(axis=0)
        anew = anew * math.prod(reached(axis, inside) for axis in operand.singles)
        for axis in operand.windows:
            (one, _), (other, _) = axis
            # A loop that is left may lie beneath a fan-out, and change its step so that more tiles coincide.
            may_coincide = (above[one] > 1) & (above[other] > 1) & (states.left[one] * states.left[other] > 1)
            anew = anew * np.where(may_coincide, inside[one] + inside[other] - 1, reached(axis, inside))
        return np.asarray(np.maximum(words, anew))

    def _bits(
        self, keeper: int, served: Numbers, reads: Numbers, delivered: Numbers, once: Numbers
    ) -> dict[int, tuple[Numbers, Numbers]]:
        """The bits of each level that has a bandwidth and must keep the tensor, from `keeper` outward.

        That one serves `served` words, of which it reads `reads`, and is delivered `delivered`.
        """
        operand, moved = self._operand, {}
        while True:
            level, parents = self._levels[keeper], self._keepers[keeper]
            if level.bandwidths:
                bits, wide = level.bits[operand.place], level.read_bits[operand.place]
                written = (delivered - self._first * once) * wide if parents else 0.0
                if operand.is_output:
                    written = written + served * bits + reads * (wide - bits)
                moved[keeper] = reads * wide, written
            if not parents:
                return moved
            keeper, served, delivered = parents[-1], delivered if len(parents) == 1 else once, once
            reads = served - self._first * once if operand.is_output else served

    def _prices_at(self, level: LevelFigures) -> _Prices:
        bits, wide = level.bits[self._operand.place], level.read_bits[self._operand.place]
        per_bit = charged_fraction(self._nest.space, level.index) / level.access_bits
        # Each read of the output follows an update that was unfinished, and so had the wider word.
        read = wide * level.read_pj + (wide - bits) * level.update_pj
        update = bits * level.update_pj * self._operand.is_output
        return _Prices(read * per_bit, update * per_bit, wide * level.fill_pj * per_bit)

    def _next_keepers(self, level: int) -> list[int]:
        """The levels that may be the next above one to keep the tensor, nearest first."""
        keepers = []
        for above in reversed(range(self._operand.home, level)):
            keepers += [above] * (self._operand in self._levels[above].may_keep)
            if self._nest.must_keep(self._operand, above):
                break
        return keepers

    def _once_pj(self, keeper: int) -> float:
        """The least pJ, at a keeper and above it, of a word that moves once."""
        prices = self._prices[keeper]
        moving = prices.read + prices.fill * (keeper > self._operand.home)
        return prices.update + moving * (1 - self._first) + self._pj_above[keeper]

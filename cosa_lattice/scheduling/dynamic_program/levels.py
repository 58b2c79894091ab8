"""What a level holds and what it costs, for many states at a time. The rules are those of `cost/model.py`."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.scheduling.cost.leakage import gated_leaks
from cosa_lattice.scheduling.cost.model import clusters
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.dynamic_program.nest import Nest, Numbers, Operand, width
from cosa_lattice.scheduling.dynamic_program.states import States

# Floats can be a little above the number that they stand for, which must not make a cost or a tile larger.
_ROUNDING = 1 - 1e-14


def round_up(counts: Numbers) -> np.ndarray:
    """The next whole numbers, and never more than those of the exact counts."""
    return np.asarray(np.ceil(counts * _ROUNDING))


class LevelFigures:
    """One level's room, prices and bandwidths.

    Attributes:
        may_keep: The tensors that it keeps in some mapping.
        fetching: Those of them that it fetches from above, as it is not their home.
        bits: For each tensor, the width of an element.
        read_bits: The same when it is read or filled. The output is then an unfinished sum.
        fills_take_cycles: Whether it has a bandwidth that its fills use.
    """

    def __init__(self, nest: Nest, index: int) -> None:
        space, design = nest.space, nest.space.accelerator.priced
        self._nest, self._member, self.index = nest, space.member, index
        self._level = level = design.levels[index]
        self.may_keep = [each for each in nest.operands if space.may_keep(each.tensor, index)]
        self.fetching = [each for each in self.may_keep if each.home < index]
        self.bits = [float(exact(space.bits(each.tensor, index))) for each in nest.operands]
        self.read_bits = [*self.bits[:-1], float(exact(space.widths.unfinished[index]))]
        self.bandwidths = {kind: words * level.word_bits for kind, words in level.bandwidths.items()}
        self.fills_take_cycles = any(kind != "read" for kind in self.bandwidths)
        self.read_pj, self.fill_pj, self.update_pj = level.access_pj
        self.access_bits = level.block * level.word_bits
        self.gated_pj = gated_leaks(design).get(index, 0.0)
        self._clusters = clusters(design, index)
        self._transfers = space.member.transfers[index] if index < len(space.member.transfers) else (0, 0)
        self._room = space.room(index)
        self._in_room = [each for each in self.may_keep if space.takes_room(each.tensor, index)]

    def cycles(self, read_bits: Numbers, written_bits: Numbers) -> Numbers:
        """The cycles that one instance's traffic takes on the busiest bandwidth, with a fused group's."""
        read_bits, written_bits = read_bits + self._transfers[0], written_bits + self._transfers[1]
        moved = {"read": read_bits, "write": written_bits, "shared": read_bits + written_bits}
        most: Numbers = 0.0
        for kind, bits in self.bandwidths.items():
            most = np.maximum(most, moved[kind] / bits)
        return round_up(most)

    def fits(self, states: States) -> np.ndarray:
        """Whether the tiles that each state keeps here fit."""
        space, fitting = self._nest.space, np.ones(len(states), dtype=bool)
        if self._room is None:
            return fitting
        used: Numbers = 0.0
        for operand in self._in_room:
            at_home = 0 < self.index == operand.home
            words = _words_at_home(operand, states) if at_home else operand.tile(states.extent)
            bits: Numbers = self.bits[operand.place]
            if operand.is_output and self.read_bits[-1] > bits:
                bits = np.where(states.unfinished, self.read_bits[-1], bits)
            bits = words * bits * states.keeps[operand.place]
            if share := space.share(operand.tensor, self.index):
                fitting &= bits * _ROUNDING <= share * (self._level.usable_bits or math.inf) + 1e-9
            used = used + bits
        return fitting & (used * _ROUNDING <= self._room)

    def may_fit(self, extent: np.ndarray, also: Operand | None = None) -> np.ndarray | bool:
        """Whether tiles of some extents fit, of the tensors that the level must keep and of `also`."""
        kept = [each for each in self._in_room if each is also or self._nest.must_keep(each, self.index)]
        if self._room is None or not kept:
            return True
        return np.asarray(
            sum(each.tile(extent) * self.bits[each.place] for each in kept) * _ROUNDING <= self._room
        )

    def charge_service(self, states: States) -> None:
        """Adds the energy of the reads and updates of the tensors that each state keeps."""
        instances = states.above.prod(axis=0)
        pj: Numbers = 0.0
        for operand in self.may_keep:
            read, *updated = self._served_bits(operand, states)
            pj = pj + self._pj(read, self.read_pj) + sum(self._pj(bits, self.update_pj) for bits in updated)
        states.energy_pj += pj * np.minimum(instances, self._clusters)
        states.leak_pj += self.gated_pj * instances

    def charge_fills(self, states: States, delivered: dict[Operand, np.ndarray]) -> Numbers:
        """Adds the energy of the fills, and returns their bits. `delivered` is 0 where it is not kept."""
        pj: Numbers = 0.0
        filled: Numbers = 0.0
        for operand, words in delivered.items():
            if operand.is_output:
                words = self._revisits(operand, states, words)
            bits = words * self.read_bits[operand.place]
            pj, filled = pj + self._pj(bits, self.fill_pj), filled + bits
        states.energy_pj += pj * np.minimum(states.above.prod(axis=0), self._clusters)
        return filled

    def charge_cycles(self, states: States, filled_bits: Numbers = 0.0) -> None:
        """Raises the cycles to those of the level's bandwidths. `asked` is what it serves."""
        if self.bandwidths:
            served = [self._served_bits(operand, states) for operand in self.may_keep]
            read, updated = sum(each[0] for each in served), sum(sum(each[1:]) for each in served)
            states.cycles[:] = np.maximum(states.cycles, self.cycles(read, updated + filled_bits))

    def holds_unfinished_sums(self, states: States) -> np.ndarray | bool:
        """Whether each state keeps sums here that are still to be added to, where those are the wider."""
        output = self._nest.operands[-1]
        if self.read_bits[-1] == self.bits[-1]:
            return False
        revisited = self._revisits(output, states, states.asked[-1]) > 0
        return np.asarray((states.keeps[-1] > 0) & (revisited | (output.reuse(states.above) > 1)))

    def _served_bits(self, operand: Operand, states: States) -> list[np.ndarray]:
        """The bits that are read, and for the output those of the updates and of their unfinished part."""
        words = states.asked[operand.place] * states.keeps[operand.place]
        bits, wide = self.bits[operand.place], self.read_bits[operand.place]
        if not operand.is_output:
            return [words * bits]
        reads = self._revisits(operand, states, words)
        if wide == bits:
            return [reads * wide, words * bits]
        unfinished = np.where(operand.reuse(states.above) > 1, words, reads)
        return [reads * wide, words * bits, unfinished * (wide - bits)]

    def _revisits(self, output: Operand, states: States, visits: np.ndarray) -> np.ndarray:
        """The visits to one instance's words of the output that are not the first."""
        first = self._member.first_steps * output.tile(states.extent * states.run * states.left)
        # Each word is visited a whole number of times, so this is safe from rounding.
        return np.where(visits > 1.5 * first, visits - first, 0)

    def _pj(self, bits: np.ndarray, price: float) -> np.ndarray:
        return np.asarray(round_up(bits / self.access_bits) * price)


def _words_at_home(operand: Operand, states: States) -> Numbers:
    """What an instance of its home holds of a tensor. Where an axis is unrolled above, gaps are left out."""
    own, above = states.extent * states.run * states.left, states.above
    words: Numbers = 1.0
    for axis in operand.singles + operand.windows:
        is_whole = math.prod(above[dimension] for dimension, _ in axis) == 1
        without_gaps = width(tuple((dimension, 1) for dimension, _ in axis), own)
        words = words * np.where(is_whole, width(axis, own), without_gaps)
    return words

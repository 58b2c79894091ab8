"""Bounds that need no solver: every word must move at least once, and only so many MACs can work."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cosa_lattice.scheduling.cost.model import clusters
from cosa_lattice.scheduling.cost.offsets import words_reached
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace


@dataclass(frozen=True)
class Figures:
    """Energy and cycles: a cost, or a bound or a limit on one."""

    energy_pj: float = math.inf
    cycles: float = math.inf

    @property
    def edp(self) -> float:
        """The energy-delay product."""
        return self.energy_pj * self.cycles


def words_touched(space: Mapspace, tensor: Tensor) -> int:
    """A lower bound on the words that a level which keeps the tensor serves, over all its instances."""
    return words_reached(tensor, space.workload.sizes)


def charged_fraction(space: Mapspace, index: int) -> float:
    """The least part of a level's accesses that the cap on clusters leaves to be paid for."""
    return min(1.0, clusters(space.accelerator, index) / space.most_instances[index])


def roofline(space: Mapspace) -> Figures:
    """An energy and a number of cycles that no mapping of the mapspace is below."""
    accelerator, workload = space.accelerator, space.workload
    runs = space.member.steps
    steps = runs * -(-workload.macs // space.most_instances[-1])
    energy = runs * workload.macs * accelerator.mac.operation_pj
    cycles = float(steps * accelerator.mac.cycles)
    for index, level in enumerate(accelerator.levels):
        read = written = 0.0
        read_pj, fill_pj, update_pj = level.access_pj
        for tensor in workload.tensors:
            if space.keep_choices(tensor, index) != {True}:
                continue
            words = runs * words_touched(space, tensor) * space.bits(tensor, index) / level.word_bits
            if tensor is workload.output:
                written, word_pj = written + words, update_pj
            else:
                filled = index > space.home(tensor)
                read, written = read + words, written + words * filled
                word_pj = read_pj + fill_pj * filled
            energy += words / level.block * word_pj * charged_fraction(space, index)
        moved = {"read": read, "write": written, "shared": read + written}
        for kind, bandwidth in level.bandwidths.items():
            transferred = space.member.transferred(index)[kind] / level.word_bits
            cycles = max(cycles, (moved[kind] / space.most_instances[index] + transferred) / bandwidth)
    return Figures(energy, math.ceil(cycles * (1 - 1e-12)))

"""Bounds that need no solver: every word must move at least once, and only so many MACs can work."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from cosa_lattice.scheduling.cost.cycles import Flow, level_cycles, total_cycles, transfer_flows
from cosa_lattice.scheduling.cost.leakage import gated_leaks, ungated_leak_pj
from cosa_lattice.scheduling.cost.model import clusters
from cosa_lattice.scheduling.cost.offsets import words_reached
from cosa_lattice.scheduling.data.widths import exact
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
    design, workload, runs = space.accelerator.priced, space.workload, space.member.steps
    energy = runs * workload.macs * design.mac.operation_pj
    flows = list(transfer_flows(design, space.member))
    for index, level in enumerate(design.levels):
        read_pj, fill_pj, update_pj = level.access_pj
        for tensor in (each for each in workload.tensors if space.keep_choices(each, index) == {True}):
            bits = runs * words_touched(space, tensor) * exact(space.bits(tensor, index))
            own, receiver = Fraction(bits, space.most_instances[index]), _receiver(space, tensor, index)
            if tensor is workload.output:
                access_pj = update_pj
                flows.append(Flow(index, receiver, 0, own))
            else:
                filled = index > space.home(tensor)
                access_pj = read_pj + fill_pj * filled
                flows += [Flow(index, receiver, own, 0), Flow(index, index, 0, own * filled)]
            energy += bits / level.word_bits / level.block * access_pj * charged_fraction(space, index)
    steps = runs * -(-workload.macs // space.most_instances[-1])
    busiest = max(steps * design.mac.cycles, space.member.vector_cycles)
    cycles = total_cycles(busiest, level_cycles(design, flows))
    return Figures(energy + _least_leakage(space, cycles), cycles)


def least_instance_cycles(space: Mapspace, index: int, cycles: float) -> float:
    """The least product of a level's instances in use and the cycles, which are at least `cycles`."""
    beneath = math.prod(space.most_unrolled(below) for below in range(index, space.depth))
    return max(cycles, space.member.steps * space.workload.macs * space.accelerator.mac.cycles / beneath)


def _least_leakage(space: Mapspace, cycles: int) -> float:
    gated = gated_leaks(space.accelerator).items()
    return ungated_leak_pj(space.accelerator) * cycles + sum(
        pj * least_instance_cycles(space, index, cycles) for index, pj in gated
    )


def _receiver(space: Mapspace, tensor: Tensor, index: int) -> int:
    """The level that a keeper of the tensor serves. Where mappings differ in that, the MACs stand for it."""
    below = next((i for i in range(index + 1, space.depth) if space.may_keep(tensor, i)), space.depth)
    return below if below < space.depth and space.keep_choices(tensor, below) == {True} else space.depth

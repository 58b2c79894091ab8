"""The cost of a layer that has no mapping, since it only moves tensors and uses the vector unit."""

from __future__ import annotations

from cosa_lattice.scheduling.cost.cycles import level_cycles, transfer_flows
from cosa_lattice.scheduling.cost.leakage import leaks
from cosa_lattice.scheduling.cost.model import Cost, LevelCost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.member import Member


def unmapped_cost(accelerator: Accelerator, member: Member) -> Cost:
    """The cycles of a member's transfers and operations, and what leaks in them.

    The MACs, and the levels beneath the buffer, are idle.
    """
    depth = len(accelerator.levels)
    moved = [*member.transfers, *[(0, 0)] * (depth - len(member.transfers))]
    cycles = level_cycles(accelerator, transfer_flows(accelerator, member))
    levels = (
        LevelCost(level.name, 1, {}, 0, 0 if level.usable_bits else None, own.bandwidths, *bits, own.stall)
        for level, bits, own in zip(accelerator.levels, moved, cycles, strict=True)
    )
    in_use = [int(index <= (member.buffer or 0)) for index in range(depth + 1)]
    return Cost(
        tuple(levels), 0.0, 0, 0.0, leak_pj=leaks(accelerator, in_use), vector_cycles=member.vector_cycles
    )

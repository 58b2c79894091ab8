"""What a layer costs with the transfers and the vector operations that count against it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cosa_lattice.scheduling.cost.model import Cost, LevelCost, TensorCost
from cosa_lattice.scheduling.cost.vector import vector_energy_pj
from cosa_lattice.scheduling.fusion.space.buffer import Buffer, Transfer


def with_energy(buffer: Buffer, cost: Cost, transfers: Sequence[Transfer], operations: int) -> Cost:
    """A cost that has the cycles of some transfers and operations already, with their counts and energy."""
    levels = (_with_transfers(buffer, index, level, transfers) for index, level in enumerate(cost.levels))
    return replace(
        cost, levels=tuple(levels), vector_energy_pj=vector_energy_pj(buffer.accelerator, operations)
    )


def _with_transfers(buffer: Buffer, index: int, level: LevelCost, transfers: Sequence[Transfer]) -> LevelCost:
    tensors = dict(level.tensors)
    for transfer in (each for each in transfers if each.level == index):
        counts = tensors.get(transfer.tensor, TensorCost(0, 0, 0, 0, 0.0))
        words = {transfer.kind: getattr(counts, transfer.kind) + transfer.words}
        tensors[transfer.tensor] = replace(
            counts, energy_pj=counts.energy_pj + buffer.energy_pj([transfer]), **words
        )
    return replace(level, tensors=tensors)

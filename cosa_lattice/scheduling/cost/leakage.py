"""What a design leaks in each cycle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cosa_lattice.scheduling.data.accelerator import Accelerator, VectorUnit


def leaks(accelerator: Accelerator, in_use: Sequence[int]) -> dict[str, float]:
    """The pJ a cycle of each part that leaks, by name. `in_use` counts each level's copies, and the MACs."""
    by_name: dict[str, float] = {}
    gated = gated_leaks(accelerator)
    for index, (part, count) in enumerate(accelerator.parts):
        if part.leak_pj:
            leaking = in_use[index] if index in gated else count
            by_name[part.name] = by_name.get(part.name, 0.0) + leaking * part.leak_pj
    return by_name


def ungated_leak_pj(accelerator: Accelerator) -> float:
    """The pJ a cycle that leak under every mapping."""
    gated, parts = gated_leaks(accelerator), enumerate(accelerator.parts)
    return sum(count * part.leak_pj for index, (part, count) in parts if part.leak_pj and index not in gated)


def gated_leaks(accelerator: Accelerator) -> dict[int, float]:
    """The pJ a cycle of one instance in use of each gated part, by its place. The MACs follow the levels."""
    return {
        index: part.leak_pj
        for index, (part, _) in enumerate(accelerator.parts)
        if part.leak_pj and not isinstance(part, VectorUnit) and part.gated
    }


def steady_leak_pj(accelerator: Accelerator) -> float:
    """The pJ a cycle that no mapping changes: those of ungated parts, and of parts with one instance."""
    alone = (pj for index, pj in gated_leaks(accelerator).items() if accelerator.instances(index) == 1)
    return ungated_leak_pj(accelerator) + sum(alone)


def without_steady_leak(accelerator: Accelerator) -> Accelerator:
    """The priced design, in which only what `steady_leak_pj` leaves out still leaks."""
    design = accelerator.priced
    left = {index: pj for index, pj in gated_leaks(design).items() if design.instances(index) > 1}
    return replace(
        design,
        levels=tuple(replace(level, leak_pj=left.get(index)) for index, level in enumerate(design.levels)),
        mac=replace(design.mac, leak_pj=left.get(len(design.levels))),
        vector=design.vector and replace(design.vector, leak_pj=None),
    )

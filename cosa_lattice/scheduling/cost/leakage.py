"""What a design leaks in each cycle."""

from __future__ import annotations

from collections.abc import Sequence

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

"""A result's leakage, stalls and vector arithmetic, summed over its layers."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.results import LayerSchedule, Schedule


@dataclass(frozen=True)
class Breakdown:
    """The parts of a result's energy and cycles that only some designs have.

    Attributes:
        leakage_pj: The energy that each part leaks, by its name, if it leaks.
        stall_cycles: The stalls of each level, by its name, if it does not overlap.
        vector_energy_pj: The energy of the vector unit's operations.
        vector_cycles: The cycles for which the vector unit works.
    """

    leakage_pj: dict[str, float]
    stall_cycles: dict[str, int]
    vector_energy_pj: float
    vector_cycles: int


def counted_costs(result: Schedule | LayerSchedule) -> list[tuple[int, Cost]]:
    """Each cost in a result's figures, and how often it counts. A layer's figures are for one occurrence."""
    if isinstance(result, LayerSchedule):
        return [(1, result.cost)] if result.cost else []
    return [(layer.workload.count, layer.cost) for layer in result.layers if layer.cost]


def breakdown_of(result: Schedule | LayerSchedule) -> Breakdown:
    """The sums over a schedule's layers by count, or the figures of one occurrence of a layer."""
    costs = counted_costs(result)
    leakage: dict[str, float] = {}
    for count, cost in costs:
        for name, pj in cost.leak_pj.items():
            leakage[name] = leakage.get(name, 0.0) + count * pj * cost.cycles
    stalls = {
        level.name: sum(count * cost.levels[index].stall_cycles for count, cost in costs)
        for index, level in enumerate(result.accelerator.levels)
        if not level.overlap
    }
    return Breakdown(
        leakage,
        stalls,
        float(sum(count * cost.vector_energy_pj for count, cost in costs)),
        sum(count * cost.vector_cycles for count, cost in costs),
    )

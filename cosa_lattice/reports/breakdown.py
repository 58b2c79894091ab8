"""What a report says of area, leakage, stalls and the vector unit, for a design that has them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from collections.abc import Mapping as Table

from cosa_lattice.formats.results.breakdown import breakdown_of, counted_costs
from cosa_lattice.reports.formatting import counted, energy, number, percent
from cosa_lattice.scheduling.cost.cycles import bandwidth_cycles
from cosa_lattice.scheduling.cost.model import LevelCost
from cosa_lattice.scheduling.data.accelerator import Level
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

MACS, LEAKAGE = "MACs", "Leakage"


def shares(parts: Iterable[tuple[str, float]]) -> str:
    """Each part's share of their sum, largest first, as in `DRAM 70%, MACs 30%`."""
    ordered = sorted(parts, key=lambda part: -part[1])
    total = sum(amount for _, amount in ordered)
    return ", ".join(f"{name} {percent(amount / total, 0)}" for name, amount in ordered if amount)


def other_energies(result: Schedule | LayerSchedule) -> list[tuple[str, float]]:
    """All the energy that is no level's accesses: the MACs', and any vector unit's and leakage."""
    design, breakdown = result.accelerator, breakdown_of(result)
    parts = [(MACS, sum(count * cost.mac_energy_pj for count, cost in counted_costs(result)))]
    if design.vector:
        parts.append((design.vector.name, breakdown.vector_energy_pj))
    if any(part.leak_pj for part, _ in design.parts):
        parts.append((LEAKAGE, sum(breakdown.leakage_pj.values())))
    return parts


def busy_cycles(level: Level, cost: LevelCost) -> Table[str, int]:
    """The cycles of all a level's traffic on each bandwidth, also of what is part of its stall."""
    return cost.cycles if level.overlap else bandwidth_cycles(level, cost.read_bits, cost.written_bits)


def breakdown_lines(result: Schedule | LayerSchedule) -> Iterator[str]:
    """A line each for the stalls, the vector unit, the leakage and the area, if there are any."""
    design, breakdown = result.accelerator, breakdown_of(result)
    if stalled := sum(breakdown.stall_cycles.values()):
        yield f"Stalls: {counted(stalled, 'cycle')}, waiting for {shares(breakdown.stall_cycles.items())}"
    if design.vector and breakdown.vector_cycles:
        work = f"{counted(breakdown.vector_cycles, 'cycle')} on {counted(design.vector.lanes, 'lane')}"
        yield f"Vector unit: {work}, {energy(breakdown.vector_energy_pj)}"
    if leaked := sum(breakdown.leakage_pj.values()):
        yield f"Leakage: {energy(leaked)}, in {shares(breakdown.leakage_pj.items())}"
    if design.area_mm2:
        areas = [(part.name, count * (part.area_um2 or 0)) for part, count in design.parts]
        yield f"Area: {number(design.area_mm2)} mm2, in {shares(areas)}"

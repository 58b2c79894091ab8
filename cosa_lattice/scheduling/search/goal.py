"""What one search minimises, and within which budgets."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from cosa_lattice.scheduling.cost.model import Cost, cost_of
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace

# Energies that are equal can differ in their last digits, having been summed in another order.
_DIGITS = 12


@dataclass(frozen=True)
class Candidate:
    """A mapping with its cost. `workload` is the layer that it covers, perhaps padded."""

    workload: Workload
    mapping: Mapping
    cost: Cost

    @classmethod
    def of(cls, space: Mapspace, mapping: Mapping) -> Candidate:
        sizes = mapping.extents(0, tuple(space.sizes))
        workload = space.workload if sizes == space.workload.sizes else replace(space.workload, sizes=sizes)
        return cls(workload, mapping, cost_of(space.accelerator, workload, mapping))


@dataclass(frozen=True)
class Goal:
    objective: Objective
    limits: Figures = field(default_factory=Figures)

    def value(self, cost: Cost | Figures) -> float:
        if self.objective == "energy":
            return cost.energy_pj
        return cost.cycles if self.objective == "latency" else cost.edp

    def admits(self, cost: Cost | Figures) -> bool:
        return cost.cycles <= self.limits.cycles and cost.energy_pj <= self.limits.energy_pj * (
            1 + 10**-_DIGITS
        )

    def rank(self, cost: Cost) -> tuple[bool, float, float, float]:
        """Least for the best mapping: within the budgets, then by value, then by what breaks ties."""
        return not self.admits(cost), float(f"{self.value(cost):.{_DIGITS}g}"), cost.cycles, cost.energy_pj

    def ceiling(self, best: Cost | None, floor: Figures) -> Figures:
        """Energy and cycles that no mapping passes if it is within the budgets and as good as `best`."""
        energy, cycles = self.limits.energy_pj, self.limits.cycles
        if best and self.objective != "latency":
            energy = min(energy, best.edp / floor.cycles if self.objective == "edp" else best.energy_pj)
        if best and self.objective == "latency":
            cycles = min(cycles, best.cycles)
        if best and self.objective == "edp":
            cycles = min(cycles, best.edp / floor.energy_pj if floor.energy_pj else math.inf)
        return Figures(energy, cycles)

    def tie_break(self, best: Cost) -> Goal | None:
        """The search among mappings that tie with `best`."""
        if self.objective == "energy":
            return Goal("latency", Figures(best.energy_pj, best.cycles))
        return Goal("energy", Figures(best.energy_pj, best.cycles)) if self.objective == "latency" else None

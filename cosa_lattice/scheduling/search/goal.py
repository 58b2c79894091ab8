"""What one search minimises, and within which budgets."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from cosa_lattice.scheduling.cost.legality import covered_layer
from cosa_lattice.scheduling.cost.model import Cost, cost_of
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace

if TYPE_CHECKING:
    import numpy as np

# Energies that are equal can differ in their last digits, having been summed in another order.
_DIGITS = 12
_Figure = TypeVar("_Figure", float, "np.ndarray")


@dataclass(frozen=True)
class Candidate:
    """A mapping with its cost. `workload` is the layer that it covers, perhaps padded."""

    workload: Workload
    mapping: Mapping
    cost: Cost

    @classmethod
    def of(cls, space: Mapspace, mapping: Mapping) -> Candidate:
        """Costs a mapping."""
        workload = covered_layer(space, mapping)
        return cls(
            workload, mapping, cost_of(space.accelerator, workload, mapping, space.widths, space.member)
        )


@dataclass(frozen=True)
class Goal:
    """An objective, and the most energy and cycles that a mapping may take.

    Under `energy`, each cycle counts as `cycle_pj` more of it. Such a goal has no limit on energy.
    """

    objective: Objective
    limits: Figures = field(default_factory=Figures)
    cycle_pj: float = 0.0

    @classmethod
    def of(cls, options: Options) -> Goal:
        """The goal that a user's options ask for."""
        return cls(options.objective, Figures(options.max_energy or math.inf, options.max_cycles or math.inf))

    def budgets(self) -> list[str]:
        """Each limit that there is, in words."""
        limits = [(self.limits.cycles, "cycles"), (self.limits.energy_pj, "pJ")]
        return [f"the budget of {limit:,} {unit}" for limit, unit in limits if limit < math.inf]

    def value(self, cost: Cost | Figures) -> float:
        """The figure of a cost that is minimised."""
        return self.value_of(cost.energy_pj, cost.cycles)

    def value_of(self, energy_pj: _Figure, cycles: _Figure) -> _Figure:
        """That figure for an energy and cycles, or for arrays of them."""
        if self.objective == "energy":
            value: _Figure = energy_pj + self.cycle_pj * cycles
        else:
            value = cycles if self.objective == "latency" else energy_pj * cycles
        return value

    def admits(self, cost: Cost | Figures) -> bool:
        """Whether a cost is within the limits."""
        return cost.cycles <= self.limits.cycles and cost.energy_pj <= self.limits.energy_pj * (
            1 + 10**-_DIGITS
        )

    def rank(self, cost: Cost) -> tuple[float, ...]:
        """A sort key, best first: within the budgets, then by value, then by what breaks ties."""
        return not self.admits(cost), float(f"{self.value(cost):.{_DIGITS}g}"), cost.cycles, cost.energy_pj

    def best_of(self, candidates: Iterable[Candidate | None]) -> Candidate | None:
        """The best of the candidates that are within the limits."""
        admitted = [each for each in candidates if each and self.admits(each.cost)]
        return min(admitted, key=lambda each: self.rank(each.cost), default=None)

    def ceiling(self, best: Cost | None, floor: Figures) -> Figures:
        """Energy and cycles that no mapping passes if it is within the budgets and as good as `best`."""
        energy, cycles = self.limits.energy_pj, self.limits.cycles
        if best and self.objective != "latency":
            energy = min(energy, best.edp / floor.cycles if self.objective == "edp" else self.value(best))
        if best and self.cycle_pj:
            cycles = min(cycles, self.value(best) / self.cycle_pj)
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

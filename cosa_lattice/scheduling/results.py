"""What scheduling returns."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.status import Status


@dataclass(frozen=True)
class LayerResult:
    """One layer's mapping and cost, or in `reason` why it has none.

    `bound` is proved over every legal mapping, or `None`. With padding, `mapping` and `cost` are those of
    `padded`. `front` holds the energy-latency front, fastest first; each point's bound is on the energy of
    any mapping that is no slower.
    """

    workload: Workload
    status: Status
    mapping: Mapping | None = None
    cost: Cost | None = None
    objective_value: float | None = None
    bound: float | None = None
    seconds: float = 0.0
    reason: str | None = None
    padded: Workload | None = None
    front: tuple[LayerResult, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def gap(self) -> float | None:
        """How far the value may be above the optimum, as a fraction of the value."""
        if self.objective_value is None or self.bound is None:
            return None
        excess = self.objective_value - self.bound
        return excess / max(abs(self.objective_value), abs(self.bound)) if excess > 0 else 0.0

    @property
    def mapped_workload(self) -> Workload:
        """The layer that `mapping` covers."""
        return self.padded or self.workload


@dataclass(frozen=True)
class Schedule:
    """One result for each distinct shape. Totals weigh by count, over the layers that have a mapping."""

    accelerator: Accelerator
    objective: Objective
    layers: tuple[LayerResult, ...]
    notes: tuple[str, ...] = ()
    interrupted: bool = False

    @property
    def complete(self) -> bool:
        return all(layer.cost for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.workload.count * layer.workload.macs for layer in self.layers if layer.cost)

    @property
    def cycles(self) -> int:
        return sum(layer.workload.count * layer.cost.cycles for layer in self.layers if layer.cost)

    @property
    def energy_pj(self) -> float:
        return sum(layer.workload.count * layer.cost.energy_pj for layer in self.layers if layer.cost)

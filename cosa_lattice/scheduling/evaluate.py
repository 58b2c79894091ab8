"""The cost of a given mapping, or why it is illegal."""

from __future__ import annotations

from functools import partial

from cosa_lattice.scheduling.cost.legality import disobeyed, faults
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule


def evaluate_layer(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> LayerSchedule:
    """Like timeloop-model, this costs a mapping that breaks a dataflow constraint; a note says which."""
    space = Mapspace(accelerator, workload)
    result = partial(LayerSchedule, accelerator=accelerator, objective="edp")
    if found := faults(space, mapping):
        return result(workload, "infeasible", reason="Illegal mapping: " + "; ".join(found) + ".")
    cost = cost_of(accelerator, workload, mapping)
    notes = tuple(f"The mapping does not obey this constraint: {rule}." for rule in disobeyed(space, mapping))
    return result(workload, "feasible", mapping, cost, objective_value=cost.edp, notes=notes)

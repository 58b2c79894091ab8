"""The cost of a given mapping, or why it is illegal."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from cosa_lattice.scheduling.cost.legality import away_from_home, disobeyed_notes, faults
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule


def evaluate_shape(accelerator: Accelerator, shape: Shape, mapping: Mapping, pad: bool) -> LayerSchedule:
    """The mapping's cost, or why it is illegal. With `pad`, what it covers beyond the layer is padding."""
    layer = padded = shape.workload
    if pad:
        covered = mapping.extents(0, tuple(layer.sizes))
        padded = replace(layer, sizes={name: max(size, covered[name]) for name, size in layer.sizes.items()})
    result = evaluate_layer(accelerator, padded, mapping)
    is_padded = result.cost and padded != layer
    return replace(result, workload=layer, padded=padded if is_padded else None, names=shape.names)


def evaluate_layer(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> LayerSchedule:
    """The cost of a mapping of one layer, or why it is illegal.

    Like timeloop-model, this costs a mapping that breaks a dataflow constraint; a note says which.
    """
    space = Mapspace(accelerator, workload)
    result = partial(LayerSchedule, accelerator=accelerator, objective="edp")
    if found := faults(space, mapping):
        return result(workload, "infeasible", reason="Illegal mapping: " + "; ".join(found) + ".")
    cost = cost_of(accelerator, workload, mapping)
    notes = disobeyed_notes(space, mapping) + tuple(
        f"The mapping has {tensor.name} {'end' if tensor is workload.output else 'start'} at "
        f"{mapping.levels[mapping.home(tensor.name)].level}, and counts no move of it further out."
        for tensor in away_from_home(space, mapping)
    )
    return result(workload, "feasible", mapping, cost, objective_value=cost.edp, notes=notes)

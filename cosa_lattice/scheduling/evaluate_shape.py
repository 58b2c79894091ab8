"""Costs a given mapping for all the layers of one shape."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.evaluate import evaluate_layer
from cosa_lattice.scheduling.results import LayerSchedule


def evaluate_shape(accelerator: Accelerator, shape: Shape, mapping: Mapping, pad: bool) -> LayerSchedule:
    """The mapping's cost, or why it is illegal. With `pad`, what it covers beyond the layer is padding."""
    layer = padded = shape.workload
    if pad:
        covered = mapping.extents(0, tuple(layer.sizes))
        padded = replace(layer, sizes={name: max(size, covered[name]) for name, size in layer.sizes.items()})
    result = evaluate_layer(accelerator, padded, mapping)
    result = replace(result, workload=layer, padded=padded if result.cost and padded != layer else None)
    return replace(result, names=shape.names)

"""The arithmetic that is no product's: how many operations a layer has, and what the vector unit takes."""

from __future__ import annotations

import math

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.workload import Workload

_ONLY_MOVE = ("concat", "dispatch")
# A softmax: compare, subtract, exponential, sum and scale. A norm: sum, subtract, square, sum and scale.
_TO_NORMALISE = 5


def vector_operations(layer: Workload, added: int = 0) -> int:
    """The operations of an elementwise layer, and of the tensors that are `added` to any layer's output."""
    own = 0
    if isinstance(layer, Elementwise):
        elements = max(math.prod(layer.sizes[name] for name in each.dimensions) for each in layer.tensors)
        own = elements * _for_each_element(layer)
    return own + added * layer.output.words(layer.sizes)


def _for_each_element(layer: Elementwise) -> int:
    if layer.operation in _ONLY_MOVE:
        return 0
    if layer.across or layer.operation == "softmax":
        return _TO_NORMALISE
    sums = any(layer.sizes[name] > 1 for name in layer.summed)
    return max(1, len(layer.inputs) - 1 + sums)


def vector_cycles(accelerator: Accelerator, operations: int) -> int:
    """The cycles of some operations. With no vector unit they take none."""
    return -(-operations // accelerator.vector.lanes) if accelerator.vector else 0


def vector_energy_pj(accelerator: Accelerator, operations: int) -> float:
    """The energy of some operations. With no vector unit, or one with no price, they take none."""
    unit = accelerator.priced.vector
    return operations * unit.energy_pj if unit and unit.energy_pj else 0.0

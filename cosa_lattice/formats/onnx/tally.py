"""Sorts a graph's nodes into layers, nodes without MACs, and nodes whose MACs are not counted."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.nodes import Node
from cosa_lattice.formats.onnx.products import is_product, layers_of, may_compute
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.scheduling.data.workload import Workload

_NOT_MODELLED = {
    "com.microsoft.nchwc": "its channels are padded for one CPU; give the model as it was before "
    "ONNX Runtime optimised its layout"
}


@dataclass
class Tally:
    """What the nodes of a graph come to.

    Attributes:
        steps: The nodes that run, in order, with their layers.
        skipped: How many nodes of each operator gave no layer.
        uncounted: The name of each skipped node that may compute, with a sentence on why it was skipped.
        empty: The names of the products of empty tensors.
    """

    steps: list[Step] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    uncounted: list[tuple[str, str]] = field(default_factory=list)
    empty: list[str] = field(default_factory=list)

    @property
    def computes(self) -> bool:
        """Whether any node has MACs, or may have."""
        return bool(self.uncounted) or any(step.layers for step in self.steps)

    def layers_of(self, node: Node) -> tuple[Workload, ...]:
        """The layers of a node that holds no graph. If it has none, it is counted as skipped."""
        if not is_product(node):
            why = _NOT_MODELLED.get(node.domain, "the operator is not modelled")
            self.skip(node, why if may_compute(node) else None)
            return ()
        try:
            layers = layers_of(node)
        except InputError as error:
            self.skip(node, error.message)
            return ()
        if not layers:
            self.skip(node)
            self.empty.append(node.name)
        return tuple(layers)

    def skip(self, node: Node, why_uncounted: str | None = None) -> None:
        """Adds a node that gives no layer. If it may compute, `why_uncounted` is the reason."""
        self.skipped[node.operator] += 1
        if why_uncounted:
            why = f"{node.full_name} is skipped, and its MACs are not counted: {why_uncounted}"
            self.uncounted.append((node.name, why))

    def include(self, inner: Tally, times: int = 1) -> None:
        """Adds the nodes of a branch or of a loop's body, which runs so many times."""
        if times:
            self.steps += inner.steps if times == 1 else (_repeated(step, times) for step in inner.steps)
            self.skipped += inner.skipped
            self.uncounted += inner.uncounted
            self.empty += inner.empty


def _repeated(step: Step, times: int) -> Step:
    layers = tuple(replace(layer, count=layer.count * times) for layer in step.layers)
    return replace(step, layers=layers, count=step.count * times)

"""Builds a graph node by node, and links its edges by the labels of their indices."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cosa_lattice.formats.common import layers
from cosa_lattice.formats.common.network import Network
from cosa_lattice.scheduling.data.graph import Edge, Elementwise, Factors, Graph, GraphNode, links_by_label
from cosa_lattice.scheduling.data.workload import Tensor, Workload

Index = tuple[tuple[str, int], ...]
"""A dimension as the label and the size of each of its factors, outermost first."""


@dataclass(frozen=True)
class Value:
    """The output of a node, or an input of the network, with the factors of each of its axes."""

    name: str
    axes: Factors

    def relabelled(self, **labels: str) -> Value:
        """The same tensor, for a reader that knows some of its factors by other labels."""
        axes = [[(labels.get(str(label), label), size) for label, size in axis] for axis in self.axes]
        return Value(self.name, axes)

    def mixed(self, label: str) -> Value:
        """The tensor after a norm or a rotation over one factor, which no reader can then be linked by."""
        return self.relabelled(**{label: f"mixed {label}"})


Reads = Sequence[tuple[str, Value]]
"""What a node reads: the name of each of its tensors that has an edge, with the source."""


class Builder:
    """A graph that grows. The name of each new node begins with `prefix`."""

    def __init__(self) -> None:
        self.prefix = ""
        self._nodes: list[GraphNode] = []
        self._inputs: dict[str, tuple[int, ...]] = {}

    def input(self, name: str, *axes: Index) -> Value:
        """Adds an input of the network."""
        self._inputs[name] = tuple(map(size_of, axes))
        return Value(name, axes)

    def product(
        self,
        name: str,
        layer: str,
        indices: Mapping[str, Index],
        reads: Reads,
        cached: tuple[str, ...] = (),
        stride: Sequence[int] = (1, 1),
        weight_bits: int | None = None,
    ) -> Value:
        """Adds a node whose layer, called `layer`, is a convolution with these dimensions."""
        workload = layers.check_limits(layers.conv(layer, _sizes(indices), stride))
        workload = layers.with_each(workload, "bits", {"Weights": weight_bits}) if weight_bits else workload
        return self._add(GraphNode(name, workload, stored="Outputs" in cached, cached=cached), indices, reads)

    def elementwise(
        self,
        name: str,
        operation: str,
        indices: Mapping[str, Index],
        tensors: Mapping[str, str],
        reads: Reads,
        across: tuple[str, ...] = (),
    ) -> Value:
        """Adds a node that multiplies nothing. `tensors` has the dimensions of each, the output's last."""
        *inputs, output = (Tensor(tensor, layers.plain_axes(axes)) for tensor, axes in tensors.items())
        layer = Elementwise(name, _sizes(indices), tuple(inputs), output, operation=operation, across=across)
        return self._add(GraphNode(name, layer), indices, reads)

    def network(self, tokens: int | None, batch: int) -> Network:
        """The graph, and its products with their counts in the order in which they first run."""
        return Network.of_graph(Graph(tuple(self._nodes), self._inputs, tokens, batch))

    def _add(self, node: GraphNode, indices: Mapping[str, Index], reads: Reads) -> Value:
        factors = _factors(node.layer, indices)
        edges = tuple(
            Edge(source.name, tensor, links_by_label(source.axes, factors[tensor]))
            for tensor, source in reads
        )
        self._nodes.append(replace(node, name=self.prefix + node.name, edges=edges))
        return Value(self._nodes[-1].name, factors[node.layer.output.name])


def size_of(index: Index) -> int:
    """The size of a dimension."""
    return math.prod(size for _, size in index)


def _sizes(indices: Mapping[str, Index]) -> dict[str, int]:
    return {dimension: size_of(index) for dimension, index in indices.items()}


def _factors(layer: Workload, indices: Mapping[str, Index]) -> dict[str, Factors]:
    """The factors of each tensor's axes. A window has none, and so is not linked."""
    return {
        tensor.name: [indices.get(axis[0][0], ()) if len(axis) == 1 else () for axis in tensor.axes]
        for tensor in layer.tensors
    }

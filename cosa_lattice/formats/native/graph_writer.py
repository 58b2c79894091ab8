"""A graph as the `graph` key of a native file, with every edge written out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from cosa_lattice.formats.native import layer as native_layer
from cosa_lattice.scheduling.data.graph import Edge, Graph, GraphNode
from cosa_lattice.scheduling.data.workload import Workload


def to_native(graph: Graph, layers: Sequence[Workload]) -> dict[str, Any]:
    """The graph as it is written beside `layers`, which its nodes name wherever they can."""
    uses = Counter(layer.name for layer in layers)
    listed = {layer.name: layer for layer in layers if uses[layer.name] == 1}
    data: dict[str, Any] = {} if graph.tokens is None else {"tokens": graph.tokens}
    if graph.batch != 1:
        data["batch"] = graph.batch
    inputs = [{"name": name, "input": list(shape)} for name, shape in graph.inputs.items()]
    return data | {"nodes": [*inputs, *(_node(node, listed) for node in graph.nodes)]}


def _node(node: GraphNode, listed: Mapping[str, Workload]) -> dict[str, Any]:
    layer = node.layer
    data: dict[str, Any] = {"name": node.name}
    if layer.name in listed and listed[layer.name].shape == layer.shape:
        data |= {"layer": layer.name} | ({"count": layer.count} if layer.count > 1 else {})
    elif layer.name == node.name:
        data |= native_layer.to_native(layer)
    else:
        data["layer"] = native_layer.to_native(layer)
    if node.edges:
        data["edges"] = list(map(_edge, node.edges))
    if node.cached:
        data["cached"] = list(node.cached)
    if node.weights:
        data["weights"] = list(node.weights)
    if node.stored != (layer.output.name in node.cached):
        data["stored"] = node.stored
    return data


def _edge(edge: Edge) -> dict[str, Any]:
    links = {"links": list(map(list, edge.links))} if edge.links else {}
    return {"source": edge.source, "tensor": edge.tensor} | links

"""The edges that tensors' names give: what one einsum writes, a later one reads under the same name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.links import Extent, extents_of, links_by_position, shape_text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.scheduling.data.graph import Edge, Graph, GraphNode, shape_of
from cosa_lattice.scheduling.data.workload import ROLES, Tensor


class Place(NamedTuple):
    """Where a node was written.

    Attributes:
        origin: Its file and line.
        block: The prefix of its round of a repeated block. Each round has weights of its own.
    """

    origin: Origin | None = None
    block: str = ""


Readers = list[tuple[GraphNode, Tensor]]


def with_named_edges(graph: Graph, places: Mapping[str, Place], remarks: Remarks) -> Graph | InputError:
    """The graph with the edges among the nodes in `places`, or the error if their shapes do not meet."""
    edges: defaultdict[str, list[Edge]] = defaultdict(list)
    writers: dict[str, GraphNode] = {}
    unwritten: defaultdict[tuple[str, str], Readers] = defaultdict(list)
    try:
        for node in graph.nodes:
            if (place := places.get(node.name)) is None:
                continue
            stated = {edge.tensor for edge in node.edges}
            for tensor in node.layer.inputs:
                if tensor.name in writers and tensor.name not in stated:
                    edges[node.name].append(_edge(writers[tensor.name], node, tensor, place.origin))
                elif tensor.name.title() not in ROLES and tensor.name not in stated:
                    unwritten[place.block, tensor.name].append((node, tensor))
            writers[node.layer.output.name] = node
    except InputError as error:
        return error
    if early := list(dict.fromkeys(name for block, name in unwritten if name in writers and not block)):
        remarks.note(f"What is read before any layer writes it is an input: {first_few(early)}.")
    inputs = dict(graph.inputs)
    for name, shape, readers in _shared(graph, unwritten, remarks):
        inputs[name] = shape
        source = [Extent((part,)) for part in enumerate(shape)]
        for node, tensor in readers:
            links = links_by_position(source, extents_of(node.layer, tensor))
            edges[node.name].append(Edge(name, tensor.name, links or ()))
    if not edges:
        return graph
    nodes = (replace(node, edges=(*edges.get(node.name, ()), *node.edges)) for node in graph.nodes)
    return replace(graph, nodes=tuple(nodes), inputs=inputs)


def _edge(writer: GraphNode, reader: GraphNode, tensor: Tensor, origin: Origin | None) -> Edge:
    written, read = extents_of(writer.layer, writer.layer.output), extents_of(reader.layer, tensor)
    links = links_by_position(written, read)
    if links is None:
        raise InputError(
            f"the shapes do not meet: {writer.name} writes {tensor.name} as {shape_text(written)}, and "
            f"{reader.name} reads it as {shape_text(read, as_reader=True)}; correct the sizes, or rename one",
            origin,
        )
    if writer.layer.count != reader.layer.count:
        raise InputError(
            f"{writer.name} writes {tensor.name} with count {writer.layer.count}, and {reader.name} reads it "
            f"with count {reader.layer.count}; give them one count, or rename one tensor",
            origin,
        )
    return Edge(writer.name, tensor.name, links)


def _shared(
    graph: Graph, unwritten: Mapping[tuple[str, str], Readers], remarks: Remarks
) -> Iterator[tuple[str, tuple[int, ...], Readers]]:
    """Each tensor that several nodes read with one shape and count, under a name that nothing else has."""
    taken = {*graph.inputs, *(node.name for node in graph.nodes)}
    shared: dict[str, None] = {}
    for (block, tensor_name), readers in unwritten.items():
        kinds = {(shape_of(node.layer, tensor), node.layer.count) for node, tensor in readers}
        if len(readers) > 1 and len(kinds) == 1:
            name = block + tensor_name
            while name in taken:
                name += ".input"
            taken.add(name)
            shared[tensor_name] = None
            yield name, kinds.pop()[0], readers
    if shared:
        remarks.note(f"Layers that read one name with one shape share one tensor: {first_few([*shared])}.")

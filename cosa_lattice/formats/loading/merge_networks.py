"""One network from the layers and the graphs of all inputs, and the part of it that `--layer` picks."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import one_of
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.named_edges import Place, with_named_edges
from cosa_lattice.formats.common.network import Network, products
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.loading.sections import Section, Sections
from cosa_lattice.formats.native import graph as native_graph
from cosa_lattice.scheduling.data.graph import Elementwise, Graph, GraphNode, shape_of
from cosa_lattice.scheduling.data.workload import Workload

Part = tuple[Network, Mapping[str, Place]]
"""One input's network, and those of its nodes that the names of tensors may still connect."""


def network(sections: Sections) -> Network:
    """The networks of all inputs, one after another: in the order given, and then Timeloop's layers."""
    parts: list[Part] = []
    layers: list[Workload] = []
    for section in sections.native["layers"]:
        with errors_at(section.origin):
            parts.append(_part(section, sections.remarks))
            layers += parts[-1][0].layers
            limits.check(len(layers), limits.LAYERS, "layers")
    if sections.timeloop or sections.layer_counts:
        from cosa_lattice.formats.loading.layer_counts import LayerCounts
        from cosa_lattice.formats.timeloop.reader import read_layers

        problems = tuple(read_layers(sections.timeloop, LayerCounts(sections).of, sections.remarks))
        parts.append((Network(problems, Graph.unconnected(problems)), {}))
        layers += problems
    return Network(tuple(layers), _joined(parts, sections.remarks))


def _part(section: Section, remarks: Remarks) -> Part:
    value = section.value
    if isinstance(value, Network):
        return value, {}
    if isinstance(value, Workload):
        alone = Network(products([check_limits(value)]), Graph.unconnected([value]))
        return alone, {value.name: Place(section.origin)}
    if isinstance(value, Graph):
        for node in value.nodes:
            check_limits(node.layer)
        return Network.of_graph(value), {}
    if isinstance(value, tuple):  # the rows of a table, already read
        return Network(value, Graph.unconnected(value)), {}
    return native_graph.read(value, remarks)


def _joined(parts: Sequence[Part], remarks: Remarks) -> Graph | InputError:
    """The parts' graphs as one, in which a name that is taken gets a number."""
    nodes: list[GraphNode] = []
    inputs: dict[str, tuple[int, ...]] = {}
    places: dict[str, Place] = {}
    taken: set[str] = set()
    graphs = []
    for part, own_places in parts:
        if isinstance(graph := part.graph, InputError):
            return graph
        graphs += [graph] if graph.nodes or len(parts) == 1 else []
        names = dict(_free_names(graph, taken, len(nodes)))
        inputs |= {names[name]: shape for name, shape in graph.inputs.items()}
        places |= {names[name]: place for name, place in own_places.items()}
        is_renamed = any(old != new for old, new in names.items())
        nodes += (_renamed(node, names) if is_renamed else node for node in graph.nodes)
    if len(graphs) == 1:
        return with_named_edges(graphs[0], places, remarks)
    batches = {graph.batch for graph in graphs}
    whole = Graph(tuple(nodes), inputs, batch=batches.pop() if len(batches) == 1 else 1)
    return with_named_edges(whole, places, remarks)


def _free_names(graph: Graph, taken: set[str], before: int) -> Iterator[tuple[str, str]]:
    """Each name of a graph, with one that it takes from those not yet `taken`."""
    numbered = [(node.name, place) for place, node in enumerate(graph.nodes, before + 1)]
    for old, place in (*numbered, *((name, before + 1) for name in graph.inputs)):
        new = old
        while new in taken:
            new = f"{new}.{place}"
        taken.add(new)
        yield old, new


def _renamed(node: GraphNode, names: Mapping[str, str]) -> GraphNode:
    edges = tuple(replace(edge, source=names[edge.source]) for edge in node.edges)
    return replace(node, name=names[node.name], edges=edges)


def picked(whole: Network, names: Collection[str]) -> Network:
    """The layers of these names with what lies between them, or the whole if there are no names."""
    if not names:
        return whole
    known = dict.fromkeys(layer.name for layer in whole.layers)
    chosen = {one_of(name, known, "layer") for name in names}
    layers = tuple(layer for layer in whole.layers if layer.name in chosen)
    if isinstance(graph := whole.graph, InputError):
        return Network(layers, graph)
    # A node that no layer is named for is counted under another of its shape.
    shapes = {layer.shape for layer in layers}
    kept = {
        node.name
        for node in graph.nodes
        if not isinstance(node.layer, Elementwise)
        and (node.layer.name in chosen if node.layer.name in known else node.layer.shape in shapes)
    }
    return Network(layers, _subgraph(graph, kept | _steps_between(graph, kept)))


def _steps_between(graph: Graph, kept: set[str]) -> set[str]:
    """The elementwise nodes on the paths from one kept node to another that pass no other product."""
    after = set(kept)
    for node in graph.nodes:
        if isinstance(node.layer, Elementwise) and any(edge.source in after for edge in node.edges):
            after.add(node.name)
    before = set(kept)
    for node in reversed(graph.nodes):
        if node.name in before:
            before.update(edge.source for edge in node.edges if edge.source in after)
    return before - kept


def _subgraph(graph: Graph, kept: set[str]) -> Graph:
    """What the kept nodes read from others is an input, and what others read from them is stored."""
    shapes = {**graph.inputs, **{node.name: shape_of(node.layer, node.layer.output) for node in graph.nodes}}
    inside, outside = (
        dict.fromkeys(
            edge.source for node in graph.nodes if (node.name in kept) == side for edge in node.edges
        )
        for side in (True, False)
    )
    nodes = (
        replace(node, stored=True) if node.name in inside and node.name in outside else node
        for node in graph.nodes
        if node.name in kept
    )
    return Graph(tuple(nodes), {name: shapes[name] for name in inside if name not in kept}, batch=graph.batch)

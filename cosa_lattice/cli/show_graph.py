"""What `show` prints of a network's graph. A long one is cut short."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn
from cosa_lattice.reports.formatting import NOTHING, counted
from cosa_lattice.scheduling.data.graph import Elementwise, Graph, GraphNode, shape_of

_MOST_NODES = 60


def blocks(graph: Graph) -> Iterator[Block]:
    """The graph's inputs and nodes, unless it says no more than the layers do."""
    edges = sum(len(node.edges) for node in graph.nodes)
    steps = sum(isinstance(node.layer, Elementwise) for node in graph.nodes)
    if not edges and not steps:
        return
    yield Heading(f"Graph of {counted(len(graph.nodes), 'node')} and {counted(edges, 'edge')}")
    rows = [[name, "input", _shape(shape), NOTHING, NOTHING] for name, shape in graph.inputs.items()]
    rows = rows[:_MOST_NODES] + list(map(_row, graph.nodes[:_MOST_NODES]))
    yield Table([TableColumn(title) for title in ("Node", "Runs", "Output", "Reads", "Adds")], rows)
    if (more := len(graph.inputs) + len(graph.nodes) - len(rows)) > 0:
        yield f"And {more:,} more; --native lists them all."


def _row(node: GraphNode) -> list[str]:
    layer = node.layer
    reads, adds = (
        ", ".join(edge.source for edge in node.edges if (edge.tensor == layer.output.name) == is_added)
        for is_added in (False, True)
    )
    runs = layer.operation if isinstance(layer, Elementwise) else layer.name
    return [node.name, runs, _shape(shape_of(layer, layer.output)), reads or NOTHING, adds or NOTHING]


def _shape(widths: Iterable[int]) -> str:
    return "x".join(map(str, widths)) or "1"

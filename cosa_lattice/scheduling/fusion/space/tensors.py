"""The tensors of a network that the buffer could hold, and each layer's access to them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Edge, Elementwise, Graph, GraphNode, Link, shape_of
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload, axis_width
from cosa_lattice.scheduling.fusion.space.buffer import Buffer
from cosa_lattice.scheduling.fusion.space.indices import WHOLE, Factors, Interval, Tie
from cosa_lattice.scheduling.fusion.space.layers import LayerShape
from cosa_lattice.scheduling.mapspace.space import Mapspace


class Window(NamedTuple):
    """How a reader's output row `p` uses its input: from row `stride * p - before`, for `span` rows.

    Its strides cover `covered` rows in all. Without padding, the input has more.
    """

    stride: int
    span: int
    before: int
    covered: int


@dataclass(eq=False)
class GraphTensor:
    """A tensor that the buffer could hold.

    Attributes:
        name: That of the node that writes it or of the network's input, or else `node.tensor`.
        shape: The size of each axis.
        padded: The same, with the most padding that any reader adds.
        bits: The widest that any access has an element in the buffer.
        stored: Whether it must reach the outermost level, whoever else reads it from the buffer.
        writer: The access that writes it, unless it starts at the outermost level.
        readers: The accesses that read it, in order.
    """

    name: str
    shape: tuple[int, ...]
    padded: list[int]
    bits: float = 0
    stored: bool = False
    writer: Access | None = None
    readers: list[Access] = field(default_factory=list)


@dataclass(eq=False)
class Access:
    """That the node at place `node` writes or reads `array`, as its own `tensor`.

    One that is `added` is read into the finished output, which is then its `tensor`. `factors` takes each
    factor of a dimension to the same factor of an axis, and `windows` has the dimensions that slide.
    """

    node: int
    array: GraphTensor
    tensor: Tensor
    added: bool = False
    factors: dict[tuple[str, Interval], tuple[int, Interval]] = field(default_factory=dict)
    axes: dict[str, set[int]] = field(default_factory=dict)
    windows: dict[str, Window] = field(default_factory=dict)

    @property
    def writes(self) -> bool:
        """Whether it is the writer's."""
        return self is self.array.writer

    def is_uneven(self, dimension: str) -> bool:
        """Whether a dimension's window reads an axis that has other rows than its strides cover."""
        window = self.windows.get(dimension)
        return window is not None and any(self.array.shape[a] != window.covered for a in self.axes[dimension])

    @property
    def kind(self) -> Hashable:
        """A key that is equal for the same access in a repeated block."""
        indices = repr((self.factors, self.axes, self.windows, self.array.shape, self.array.padded))
        return self.tensor.name, self.added, self.writes, self.array.bits, indices


class FusionGraph:
    """A network's graph on one design: its buffer, and for each node its shape and accesses.

    An edge that cannot pass through the buffer gives no access. Its source is `stored`, and is among the
    reader's `after`, the nodes that must have ended before it starts. So is a neighbour of another `count`.
    """

    def __init__(self, accelerator: Accelerator, graph: Graph, online_softmax: bool = False) -> None:
        self.graph, self.nodes, self.online_softmax = graph, graph.nodes, online_softmax
        layers = {node.layer.shape: node.layer for node in reversed(self.nodes)}
        spaces = {
            key: Mapspace(accelerator, layer)
            for key, layer in layers.items()
            if not isinstance(layer, Elementwise)
        }
        self.buffer = Buffer.of(accelerator, [space.workload for space in spaces.values()])
        shapes = {key: LayerShape(layer, spaces.get(key), self.buffer) for key, layer in layers.items()}
        self.shapes = [shapes[node.layer.shape] for node in self.nodes]
        self.places = {node.name: place for place, node in enumerate(self.nodes)}
        self.tensors: dict[str, GraphTensor] = {}
        self.accesses: list[list[Access]] = [[] for _ in self.nodes]
        self.after: list[set[int]] = [set() for _ in self.nodes]
        self._sources: dict[str, GraphTensor] = {}
        self._reads = Counter(edge.source for node in self.nodes for edge in node.edges)
        self._wholes: list[tuple[Access, str, int]] = []
        self._ties: list[tuple[Access, str, int, Tie]] = []
        for place, node in enumerate(self.nodes):
            if place and self.nodes[place - 1].layer.count != node.layer.count:
                self.after[place].add(place - 1)
            self._add_reads(place, node)
            self._add_output(place, node)
        for array in self.tensors.values():
            # A layer that only adds a tensor has no width of its own for it.
            accesses = list(filter(None, (array.writer, *array.readers)))
            own = [each for each in accesses if not each.added] or accesses
            widths = (self.shapes[each.node].bits(each.tensor, self.buffer.index or 0) for each in own)
            array.bits = max(widths, default=0)
        factors = Factors([tie for *_, tie in self._ties])
        for access, dimension, axis, tie in self._ties:
            access.factors |= {(dimension, own): (axis, its) for own, its in factors.tied(tie)}
        if any(access.is_uneven(dimension) for access, dimension, _ in self._wholes):
            for access, dimension, axis in self._wholes:
                access.factors[dimension, WHOLE] = axis, WHOLE

    def _new(self, name: str, shape: tuple[int, ...]) -> GraphTensor:
        while name in self.tensors:
            name += "'"
        self.tensors[name] = GraphTensor(name, shape, list(shape))
        return self.tensors[name]

    def _add_reads(self, place: int, node: GraphNode) -> None:
        shape = self.shapes[place]
        for tensor in shape.layer.tensors:
            edges = [edge for edge in node.edges if edge.tensor == tensor.name]
            added = tensor is shape.layer.output
            own = all(edge.source in self.graph.inputs and self._reads[edge.source] == 1 for edge in edges)
            pinnable = tensor.name in shape.pinnable
            if not added and own and pinnable:
                sizes = tuple(self._covered(shape, axis) for axis in tensor.axes)
                name = edges[0].source if len(edges) == 1 else f"{node.name}.{tensor.name}"
                self._access(place, self._new(name, sizes), tensor, _same_axes(sizes))
                continue
            for edge in edges:
                direct = added or (pinnable and len(edges) == 1 and not self.exceeds_source(node, edge))
                if direct:
                    self._access(place, self._source(edge.source), tensor, edge.links, added)
                if edge.source in self.places:
                    source = self._source(edge.source)
                    if not (direct and source.writer):
                        source.stored = True
                        self.after[place].add(self.places[edge.source])

    def exceeds_source(self, node: GraphNode, edge: Edge) -> bool:
        """Whether a reader's tensor has more words than an edge's source, even without its windows' padding.

        The graph does not say where the others come from, so the source cannot stand in for the tensor.
        """
        tensor = node.tensor(edge)
        widths = list(shape_of(node.layer, tensor))
        for link in edge.links:
            if _plain_dimension(node.layer, tensor.axes[link.axis], link) is None:
                widths[link.axis] = min(widths[link.axis], link.size)
        source = self._sources.get(edge.source)
        return math.prod(widths) > math.prod(source.shape if source else self.graph.inputs[edge.source])

    def _source(self, name: str) -> GraphTensor:
        if name not in self._sources:
            self._sources[name] = self._new(name, self.graph.inputs[name])
        return self._sources[name]

    def _add_output(self, place: int, node: GraphNode) -> None:
        shape, output = self.shapes[place], self.shapes[place].layer.output
        self._sources[node.name] = array = self._new(node.name, shape_of(shape.layer, output))
        array.stored = node.stored or not self._reads[node.name]
        if output.name in shape.pinnable:
            array.writer = self._access(place, array, output, _same_axes(array.shape))
            array.readers.clear()

    def _access(
        self, place: int, array: GraphTensor, tensor: Tensor, links: tuple[Link, ...], added: bool = False
    ) -> Access:
        access = Access(place, array, tensor, added)
        self.accesses[place].append(access)
        array.readers.append(access)
        for link in links:
            self._link(access, link)
        return access

    def _link(self, access: Access, link: Link) -> None:
        layer, array = self.shapes[access.node].layer, access.array
        axis, size = access.tensor.axes[link.axis], link.size
        dimension = _plain_dimension(layer, axis, link)
        if dimension is None:
            width = axis_width(axis, layer.sizes)
            array.padded[link.source_axis] = max(array.padded[link.source_axis], width)
            positions = [term for term in axis if layer.sizes[term[0]] > 1 and term[0] not in layer.summed]
            if len(positions) != 1 or size != array.shape[link.source_axis]:
                return
            (dimension, stride), size = positions[0], layer.sizes[positions[0][0]]
            before = max(0, math.ceil((width - link.size) / 2))
            access.windows[dimension] = Window(stride, width - stride * (size - 1), before, stride * size)
        access.axes.setdefault(dimension, set()).add(link.source_axis)
        if size == layer.sizes[dimension] and link.size == array.shape[link.source_axis]:
            self._wholes.append((access, dimension, link.source_axis))
        if access.is_uneven(dimension):
            return
        own: Hashable = access.node, dimension
        tie = Tie(own, link.outer, (array, link.source_axis), link.source_outer, size)
        self._ties.append((access, dimension, link.source_axis, tie))

    @staticmethod
    def _covered(shape: LayerShape, axis: Axis) -> int:
        """The width of an axis with no edge, less what a window reaches beyond its strides."""
        layer = shape.layer
        positions = [
            (name, step) for name, step in axis if name not in layer.summed and layer.sizes[name] > 1
        ]
        if len(positions) == 1:
            return positions[0][1] * layer.sizes[positions[0][0]]
        return axis_width(axis, layer.sizes)


def _plain_dimension(layer: Workload, axis: Axis, link: Link) -> str | None:
    """The dimension that a link is a factor of, unless the axis is a window or has a stride."""
    looped = [term for term in axis if layer.sizes[term[0]] > 1]
    if len(looped) == 1 and looped[0][1] == 1 and layer.sizes[looped[0][0]] % (link.outer * link.size) == 0:
        return looped[0][0]
    return None


def _same_axes(shape: tuple[int, ...]) -> tuple[Link, ...]:
    return tuple(Link(axis, 1, axis, 1, size) for axis, size in enumerate(shape) if size > 1)

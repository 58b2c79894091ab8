"""A network as a graph: its layers in the order in which they run, and the tensors that pass between them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.field_types import check_field_types
from cosa_lattice.scheduling.data.workload import Tensor, Workload, axis_width


@dataclass(frozen=True)
class Elementwise(Workload):
    """A layer that multiplies nothing, such as a pooling, a softmax or a sum of two tensors.

    It reads each word of its inputs once, and writes each word of its output once.

    Args:
        name: What results call it.
        sizes: The size of each dimension, in their order.
        inputs: The tensors that it reads.
        output: The tensor that it writes.
        count: How many times it occurs in the network.
        operation: What it does: `pool`, `softmax`, or any other word.
        across: The dimensions that it normalises over, as a softmax or a layer norm does.
    """

    operation: str = field(default="elementwise", kw_only=True)
    across: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [dimension for dimension in self.across if dimension not in self.sizes]:
            raise InputError(f"layer {self.name} is across {', '.join(unknown)}, and has no such dimension")

    @property
    def macs(self) -> int:
        """It has no multiply-accumulates."""
        return 0

    @property
    def shape(self) -> Hashable:
        """A key that is equal for layers that differ only in name and count."""
        return super().shape, self.operation, self.across


class Link(NamedTuple):
    """An index that both ends of an edge have: an axis at each end, or a factor of one.

    An axis of 8 heads by 64 channels has two factors. The heads have `outer` 1 and `size` 8, and the channels
    `outer` 8 and `size` 64. Where the reader's axis is a window, the link is the whole of both axes, `size`
    is the source's, and what the window covers beyond that is padding.

    Attributes:
        source_axis: The place of the axis among those of the tensor that is read, as its source has them.
        source_outer: The product of the factors outside this one in that axis.
        axis: The place of the axis among those of the reader's tensor.
        outer: The product of the factors outside this one in that axis.
        size: The number of positions.
    """

    source_axis: int
    source_outer: int
    axis: int
    outer: int
    size: int


@dataclass(frozen=True)
class Edge:
    """That a layer reads the output of an earlier one, or an input of the network.

    A tensor with several edges is their concatenation. One that is smaller than its source is a slice of it.

    Args:
        source: The name of a node, or of one of the graph's `inputs`.
        tensor: The name of the reader's input. The name of its output means that the source is added to the
            finished result, or combined with it word by word in some other way.
        links: The indices that the two ends share. No loop can be shared over any other.
    """

    source: str
    tensor: str
    links: tuple[Link, ...] = ()

    def __post_init__(self) -> None:
        check_field_types(self)


@dataclass(frozen=True)
class GraphNode:
    """One place in a network at which a layer runs.

    Args:
        name: What edges and results call it. Several nodes may have layers of one name.
        layer: What it computes. With a `count`, it runs that often, as all that it has edges with must.
        edges: What it reads. An input with no edge is its own, as weights are.
        stored: Whether its output must reach the outermost level although a later node reads it, as keys for
            a cache must. An output that no node reads always does.
        cached: The names of its tensors that are keys or values of a cache.
        weights: The names of its inputs that are weights. By default that is a product's `Weights`, unless
            they are cached or an edge leads to them.
    """

    name: str
    layer: Workload
    edges: tuple[Edge, ...] = ()
    stored: bool = False
    cached: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_field_types(self)
        for name in self.cached:
            if all(tensor.name != name for tensor in self.layer.tensors):
                raise InputError(f"{self.name} has {name} in a cache, and has no such tensor")
        for name in self.weights:
            if all(tensor.name != name for tensor in self.layer.inputs):
                raise InputError(f"{self.name} has {name} as weights, and has no such input")

    def tensor(self, edge: Edge) -> Tensor:
        """The layer's tensor that an edge leads to."""
        return next(tensor for tensor in self.layer.tensors if tensor.name == edge.tensor)

    @property
    def _added(self) -> int:
        """How many tensors are added to its output."""
        return sum(edge.tensor == self.layer.output.name for edge in self.edges)


class NodeKind(NamedTuple):
    """Nodes of one shape, with as many tensors `added` to each. `layer` has their total count."""

    layer: Workload
    added: int
    names: tuple[str, ...]


@dataclass(frozen=True)
class Graph:
    """A network's nodes, in the order in which they run.

    Args:
        nodes: Each comes after those that it reads.
        inputs: The shapes of the network's inputs that edges name.
        tokens: For a language model, the tokens that one run takes in, over the whole batch.
        batch: The inferences of one run.
    """

    nodes: tuple[GraphNode, ...] = ()
    inputs: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    tokens: int | None = None
    batch: int = 1

    def __post_init__(self) -> None:
        check_field_types(self)
        widths = (width for shape in self.inputs.values() for width in shape)
        if min(self.batch, 1 if self.tokens is None else self.tokens, *widths) < 1:
            raise InputError("a graph's batch, its tokens and the widths of its inputs are 1 or more")
        shapes, earlier = dict(self.inputs), dict[str, GraphNode]()
        for node in self.nodes:
            check_node(node, shapes, earlier)
            shapes[node.name], earlier[node.name] = shape_of(node.layer, node.layer.output), node

    @classmethod
    def unconnected(cls, layers: Iterable[Workload]) -> Graph:
        """Layers with no edges between them. A name that is taken gets a number."""
        nodes: dict[str, GraphNode] = {}
        for place, layer in enumerate(layers, 1):
            name = layer.name
            while name in nodes:
                name = f"{name}.{place}"
            nodes[name] = GraphNode(name, layer)
        return cls(tuple(nodes.values()))

    @cached_property
    def _kinds(self) -> tuple[NodeKind, ...]:
        alike: dict[tuple[Hashable, int], list[GraphNode]] = {}
        for node in self.nodes:
            alike.setdefault((node.layer.shape, node._added), []).append(node)
        return tuple(
            NodeKind(
                replace(nodes[0].layer, name=nodes[0].name, count=sum(node.layer.count for node in nodes)),
                added,
                tuple(node.name for node in nodes),
            )
            for (_, added), nodes in alike.items()
        )


def shape_of(layer: Workload, tensor: Tensor) -> tuple[int, ...]:
    """The width of each axis of one of a layer's tensors, with any padding."""
    return tuple(axis_width(axis, layer.sizes) for axis in tensor.axes)


Factors = Sequence[Sequence[tuple[Hashable, int]]]
"""For each axis of a tensor, the label and the size of each of its factors, outermost first."""


def links_by_label(source: Factors, reader: Factors) -> tuple[Link, ...]:
    """The links between the factors that have one label at both ends of an edge."""

    def places(axes: Factors) -> dict[Hashable, tuple[int, int, int]]:
        return {
            label: (place, math.prod(size for _, size in axis[:depth]), size)
            for place, axis in enumerate(axes)
            for depth, (label, size) in enumerate(axis)
            if size > 1
        }

    ends = places(reader)
    return tuple(
        Link(axis, outer, *ends[label][:2], size)
        for label, (axis, outer, size) in places(source).items()
        if label in ends
    )


def check_node(
    node: GraphNode, shapes: Mapping[str, tuple[int, ...]], earlier: Mapping[str, GraphNode]
) -> None:
    """Refuses a node that cannot follow the `earlier` ones. `shapes` has their outputs', and the inputs'."""
    if node.name in shapes:
        raise InputError(f"the graph has two nodes or inputs named {node.name}; rename one")
    for edge in node.edges:
        _check_edge(node, edge, shapes)
        if edge.source in earlier and (count := earlier[edge.source].layer.count) != node.layer.count:
            raise InputError(
                f"{node.name} has count {node.layer.count} and reads {edge.source}, which has count {count}; "
                "give them one count, or repeat a block of them"
            )


def _check_edge(node: GraphNode, edge: Edge, shapes: Mapping[str, tuple[int, ...]]) -> None:
    if edge.source not in shapes:
        raise InputError(f"{node.name} reads {edge.source}, which is no input and no earlier node")
    if edge.tensor not in [tensor.name for tensor in node.layer.tensors]:
        raise InputError(f"{node.name} reads {edge.source} as {edge.tensor}, and has no such tensor")
    source, tensor = shapes[edge.source], node.tensor(edge)
    own = shape_of(node.layer, tensor)
    for link in edge.links:
        fits = 0 <= link.source_axis < len(source) and 0 <= link.axis < len(own)
        fits = fits and min(link.source_outer, link.outer, link.size) >= 1
        if fits and source[link.source_axis] % (link.source_outer * link.size) == 0:
            axis = tensor.axes[link.axis]
            is_window = len(axis) > 1 or any(stride > 1 for _, stride in axis)
            whole = link.outer == link.source_outer == 1 and link.size == source[link.source_axis]
            if (is_window and whole) or own[link.axis] % (link.outer * link.size) == 0:
                continue
        raise InputError(
            f"{node.name} reads {edge.source}, of shape {list(source)}, as {edge.tensor}, of shape "
            f"{list(own)}, and the link {list(link)} does not fit them"
        )
    source_ends = [(link.source_axis, link.source_outer, link.size) for link in edge.links]
    if _overlap(source_ends) or _overlap([(link.axis, link.outer, link.size) for link in edge.links]):
        raise InputError(f"{node.name} reads {edge.source} by two links that share an index; keep one")


def _overlap(factors: Sequence[tuple[int, int, int]]) -> bool:
    """Whether two factors, each an axis, what is outside it and its size, are not apart by place value."""
    ordered = sorted(factor for factor in factors if factor[2] > 1)
    return any(a[0] == b[0] and b[1] % (a[1] * a[2]) for a, b in pairwise(ordered))

"""The nodes and inputs of a graph that is being made, and where a tensor's elements come from."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import TensorShape
from cosa_lattice.scheduling.data.graph import shape_of
from cosa_lattice.scheduling.data.workload import Workload


@dataclass(eq=False)
class Source:
    """A node of the graph, or one of its inputs.

    Attributes:
        name: What it is called, which another may be too.
        shape: The shape of the input, or of the layer's output.
        layer: What a node computes; None for an input.
        reads: Its edges.
        windows: For each axis of `Inputs` that is a window, the size of what it covers, less padding.
        is_join: Whether it combines tensors word by word, so that their producer may do it instead.
        is_lookup: Whether it is an input that is looked up in a table, as an embedding is.
        is_constant: Whether it is an input that the model stores.
        is_table: Whether it is a node that makes the table of a rotary embedding.
        is_multiplied: Whether a product has read it so far.
        statistic_of: If it is a mean or the like, which a norm would use, the sources that it is of, each
            with its links to the result.
        stored: Whether its output must reach the outermost level.
        named_as_cache: Whether the model calls it, or an output made from it, a past, a present or a cache.
        cached: The names of its tensors that are keys or values of a cache.
        weights: The names of its inputs that are known to be weights.
    """

    name: str
    shape: TensorShape
    layer: Workload | None = None
    reads: list[Read] = field(default_factory=list)
    windows: Mapping[int, int] = field(default_factory=dict)
    is_join: bool = False
    is_lookup: bool = False
    is_constant: bool = False
    is_table: bool = False
    is_multiplied: bool = False
    statistic_of: Flow = field(default_factory=dict)
    stored: bool = False
    named_as_cache: bool = False
    cached: tuple[str, ...] = ()
    weights: tuple[str, ...] = ()

    @classmethod
    def of(cls, layer: Workload) -> Source:
        """The node of a layer, with no edges yet."""
        return cls(layer.name, shape_of(layer, layer.output), layer)

    @property
    def is_fresh(self) -> bool:
        """Whether it is an input that no product has read yet."""
        return self.layer is None and not self.is_multiplied

    def read(self, tensor: str, flow: Flow) -> None:
        """Adds an edge from each source of a flow to one of its tensors."""
        self.reads += (Read(tensor, source, each) for source, each in flow.items())


class Read(NamedTuple):
    """An edge, to the reader's `tensor`."""

    tensor: str
    source: Source
    links: Links


Flow = Mapping[Source, Links]
"""The sources that a tensor is made from, each with its links to the tensor. Weights and masks have none."""


def through(flow: Flow, onward: Links) -> Flow:
    """The flow of a tensor that has these links from one of `flow`."""
    return {source: links.composed(each, onward) for source, each in flow.items()}


def united(flows: Iterable[Flow]) -> Flow:
    """The flow of a tensor that is made from all of these. A source keeps the links common to its ways."""
    union: dict[Source, Links] = {}
    for flow in flows:
        for source, each in flow.items():
            union[source] = links.common(union[source], each) if source in union else each
    return union


def behind_statistics(flow: Flow) -> Flow:
    """A flow with each statistic replaced by the sources that it is of."""
    return united(
        through(source.statistic_of, each) if source.statistic_of else {source: each}
        for source, each in flow.items()
    )


def with_statistics_folded(flows: Mapping[int, Flow]) -> dict[int, Flow]:
    """The operands less any mean or variance of the others, which keep only the links that it keeps."""
    plain = {each for flow in flows.values() for each in flow if not each.statistic_of}
    folded = {
        place: behind_statistics(flow)
        for place, flow in flows.items()
        if all(each.statistic_of and each.statistic_of.keys() <= plain for each in flow)
    }
    kept = united(folded.values())
    return {
        place: {source: links.common(each, kept.get(source, each)) for source, each in flow.items()}
        for place, flow in flows.items()
        if place not in folded
    }

"""Finds the shapes that a file states and that `--dim` may have outdated."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping

from onnx import GraphProto, ValueInfoProto

from cosa_lattice.formats.onnx.input_sizes import open_axes

_Axes = frozenset[tuple[str, int]]
"""Axes of the model's inputs, each as its name and its place in its input."""


def stale_shapes(graph: GraphProto, dims: Mapping[str, int]) -> dict[str, set[str]]:
    """For each tensor, the names in `dims` on which it depends and which its stated shape does not follow.

    The inputs' axes must still be open.
    """
    resized: dict[str, _Axes] = {}
    for name, axes in open_axes(graph).items():
        for axis in axes:
            given = {(each, axis.index) for each in dims if _mentions(name, each)}
            resized[axis.input] = resized.get(axis.input, frozenset()) | given
    return {
        stated.name: names
        for stated, axes in _stated(graph, ChainMap(resized))
        if (names := {name for name, index in axes if not _follows(stated, name, index, dims[name])})
    }


def _stated(graph: GraphProto, resized: ChainMap[str, _Axes]) -> Iterator[tuple[ValueInfoProto, _Axes]]:
    """Each stated shape, in subgraphs too, with the resized axes that reach its tensor."""
    none: _Axes = frozenset()
    for node in graph.node:
        axes = none.union(*(resized.get(name, none) for name in node.input))
        for inner in (each.g for each in node.attribute if each.HasField("g")):
            scope = resized.new_child({each.name: axes for each in inner.input})
            yield from _stated(inner, scope)
            axes = axes.union(*(scope.get(each.name, none) for each in inner.output))
        resized.update(dict.fromkeys(filter(None, node.output), axes))
    yield from ((each, resized.get(each.name, none)) for each in (*graph.value_info, *graph.output))


def _follows(stated: ValueInfoProto, name: str, index: int, size: int) -> bool:
    """Whether a shape has an input's axis by name, or has its size in the same place."""
    return any(
        _mentions(str(axis.dim_param), name) or (place == index and axis.dim_value == size)
        for place, axis in enumerate(stated.type.tensor_type.shape.dim)
    )


def _mentions(size: str, name: str) -> bool:
    return name == size or name in map(str.strip, re.split("[+*]", size))

"""One entry of a list of layers as a node: what it computes, and its edges."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described, one_of
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.native import edges, elementwise
from cosa_lattice.formats.native import layer as native_layer
from cosa_lattice.formats.native.edges import Find
from cosa_lattice.formats.native.layouts import Kind, Layout
from cosa_lattice.scheduling.data.graph import GraphNode
from cosa_lattice.scheduling.data.workload import Workload

_STEP_KEYS = ("elementwise", "across")
_NODE_KEYS = ("pool", *_STEP_KEYS, *edges.KEYS, "stored", "cached", "weights", "layer")
KEYS = (*native_layer.KEYS, *_NODE_KEYS)

Defined = tuple[Kind, Workload]
"""A layer, with the key that it was written under."""


def read(
    fields: Fields, name: str, defined: Defined | None, find: Find, remarks: Remarks
) -> tuple[GraphNode, Layout]:
    """An entry's node, and the layout of its output. `defined` is the layer that its key `layer` gives."""
    _check_keys(fields, name)
    if defined or any(kind in fields for kind in native_layer.KINDS):
        if defined:
            kind, layer = defined[0], native_layer.with_options(defined[1], fields)
        else:
            kind, layer = _defined(fields, name, remarks)
        read, heads = edges.read_edges(fields, edges.operands_of(fields, kind, layer, find))
        layout = replace(Layout.of(kind, layer, layer.output), heads=heads)
    else:
        if not (sources := edges.sources_under(fields, "reads", find)):
            raise InputError(f"layer {name} takes its shape from what it reads; add reads")
        make = elementwise.pool if "pool" in fields else elementwise.like_sources
        step, layout, read = make(fields, name, sources)
        layer = native_layer.with_options(step, fields)
    read += edges.added_edges(fields, layer.output, layout, find)
    read += edges.stated_edges(fields, find)
    with errors_at(fields.at("cached")):
        tensors = [tensor.name for tensor in layer.tensors]
        cached = tuple(one_of(each, tensors, "tensor") for each in fields.names("cached", ()))
    with errors_at(fields.at("weights")):
        weights = tuple(one_of(each, tensors[:-1], "input tensor") for each in fields.names("weights", ()))
    stored = fields.flag("stored", layer.output.name in cached)
    return GraphNode(name, layer, tuple(read), stored, cached, weights), layout


def read_layer(entry: LocatedDict, default_name: str, remarks: Remarks) -> Defined:
    """A layer that is written out under a node's `layer`."""
    fields = Fields(entry, described("layer", entry), entry.origin, (*native_layer.KEYS, *_STEP_KEYS))
    with errors_at(entry.origin):
        _check_keys(fields, default_name)
        return _defined(fields, fields.text("name", default_name), remarks)


def read_listed(entry: Any, origin: Origin, default_name: str, remarks: Remarks) -> Defined:
    """One of the `layers` beside a graph, which leave their edges to its nodes."""
    fields = Fields(entry, described("layer", entry), origin, (*KEYS, "input", "repeat", "layers"))
    for key in fields.entries:
        if key not in native_layer.KEYS:
            raise InputError(f"{fields.what} has {key}; move that to the graph's nodes", fields.at(key))
    with errors_at(origin):
        return _defined(fields, fields.text("name", default_name), remarks)


def _defined(fields: Fields, name: str, remarks: Remarks) -> Defined:
    layer = native_layer.from_fields(fields, name, remarks)
    kind: Kind = "conv" if "conv" in fields else "gemm" if "gemm" in fields else "einsum"
    return kind, elementwise.of_einsum(fields, layer) if "elementwise" in fields else layer


def _check_keys(fields: Fields, name: str) -> None:
    kinds = [key for key in (*native_layer.KINDS, "pool", "elementwise", "layer") if key in fields]
    if len(kinds) != 1 and kinds != ["einsum", "elementwise"]:
        raise InputError(
            f"layer {name} needs exactly one of conv, gemm and einsum, or of pool and elementwise"
        )
    for key, kind in (("across", "elementwise"), ("sizes", "einsum")):
        if key in fields and kind not in fields:
            remove = "remove them" if key == "sizes" else "remove it"
            raise InputError(f"layer {name} has {key}, which only an {kind} takes; {remove}", fields.at(key))

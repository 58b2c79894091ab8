"""Parses an ONNX file's bytes into a model with its local functions inlined."""

from __future__ import annotations

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin


def parse(data: bytes, origin: Origin) -> onnx.ModelProto:
    """The model in a file's bytes, with its local functions inlined and no external weights read."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError("this is not an ONNX model, or it is cut short; export or download it again", origin)
    limits.check(len(model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin)
    if model.functions:
        _check_inlined_size(model, origin)
        try:
            return onnx.inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise InputError(f"the model's functions cannot be expanded: {error}", origin) from None
    return model


def _check_inlined_size(model: onnx.ModelProto, origin: Origin) -> None:
    bodies = {(function.domain, function.name): function.node for function in model.functions}
    sizes: dict[tuple[str, str], int] = {}

    def size(node: onnx.NodeProto, depth: int) -> int:
        limits.check(depth, limits.NESTING, "levels of nested functions", origin)
        key = node.domain, node.op_type
        if key in bodies and key not in sizes:
            sizes[key] = sum(size(each, depth + 1) for each in bodies[key])
        return sizes.get(key, 1) + sum(size(each, depth + 1) for each in subgraph_nodes(node))

    limits.check(
        sum(size(node, 0) for node in model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin
    )


def subgraph_nodes(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """The nodes directly inside a node's branches or loop body."""
    return [inner for each in node.attribute for graph in (each.g, *each.graphs) for inner in graph.node]

"""Parses an ONNX file's bytes into a model of a size that can be read."""

from __future__ import annotations

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin

FunctionKey = tuple[str, str, str]
"""What tells a model's functions apart: domain, name and overload."""


def parse(data: bytes, origin: Origin) -> onnx.ModelProto:
    """The model in a file's bytes, with no external weights read."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError("this is not an ONNX model, or it is cut short; export or download it again", origin)
    limits.check(len(model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin)
    if model.functions:
        _check_expanded_size(model, origin)
    return model


def functions_of(model: onnx.ModelProto) -> dict[FunctionKey, onnx.FunctionProto]:
    """The functions that a model defines."""
    return {(each.domain, each.name, each.overload): each for each in model.functions}


def called(node: onnx.NodeProto) -> FunctionKey:
    """The key of the function that a node calls, if the model has one under it."""
    return node.domain, node.op_type, node.overload


def _check_expanded_size(model: onnx.ModelProto, origin: Origin) -> None:
    functions = functions_of(model)
    sizes: dict[FunctionKey, int] = {}

    def size(node: onnx.NodeProto, depth: int) -> int:
        limits.check(depth, limits.NESTING, "levels of nested functions", origin)
        key = called(node)
        if key in functions and key not in sizes:
            sizes[key] = max(1, sum(size(each, depth + 1) for each in functions[key].node))
        inner = (inner for each in node.attribute for graph in (each.g, *each.graphs) for inner in graph.node)
        return sizes.get(key, 1) + sum(size(each, depth + 1) for each in inner)

    limits.check(
        sum(size(node, 0) for node in model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin
    )

"""The shape of every tensor of a graph.

Exports with dynamic axes compute their shapes inside the graph, in more ways than ONNX's own inference
follows. So nodes are inferred one by one, and small integer results are worked out on the way.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TensorShape = tuple[int, ...]

_SMALL = 4096
_FOLDED = frozenset(
    (
        *("Add", "Sub", "Mul", "Div", "Mod", "Neg", "Min", "Max", "Sqrt", "Reciprocal", "Ceil", "Floor"),
        *("Equal", "Greater", "Less", "Not", "Where", "Cast", "Identity", "ReduceProd"),
        *("ConstantOfShape", "Range", "Concat", "Gather", "Slice", "Split"),
        *("Expand", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Transpose"),
    )
)
# Operators of ONNX Runtime, which ONNX cannot infer, as a standard operator on some of their inputs.
_STANDARD_EQUIVALENTS = {
    "FusedConv": ("Conv", (0, 1)),
    "FusedGemm": ("Gemm", (0, 1)),
    "QGemm": ("Gemm", (0, 3)),
    "DynamicQuantizeMatMul": ("MatMul", (0, 1)),
    "MatMulIntegerToFloat": ("MatMul", (0, 1)),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", (0,)),
    "QLinearAveragePool": ("AveragePool", (0,)),
    **dict.fromkeys(("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "RotaryEmbedding"), ("Identity", (0,))),
    **dict.fromkeys(("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"), ("Identity", (0,))),
    **dict.fromkeys(("LayerNormalization", "SkipLayerNormalization"), ("Identity", (0,))),
    **dict.fromkeys(("SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization"), ("Identity", (0,))),
}


def is_standard(node: onnx.NodeProto) -> bool:
    """Whether a node's operator is one of ONNX's own."""
    return node.domain in ("", "ai.onnx")


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """A node's attributes by name."""
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


class ShapeInference:
    """The shapes of a graph's tensors, inferred node by node. `failures` says where that failed."""

    def __init__(self, model: onnx.ModelProto, dims: Mapping[str, int]) -> None:
        graph = model.graph
        self._opset = max(
            (each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=1
        )
        self._declared = {
            each.name: _with_dims(each.type, dims) for each in (*graph.value_info, *graph.output)
        }
        self._types = {each.name: each.type for each in graph.input}
        self._values: dict[str, TensorProto] = {}
        self.failures: list[str] = []
        for tensor in graph.initializer:
            self._set(tensor.name, tensor)
        for sparse in graph.sparse_initializer:
            self._types[sparse.values.name] = helper.make_tensor_type_proto(
                sparse.values.data_type, sparse.dims
            )
        for node in graph.node:
            self._visit(node)

    def of(self, name: str) -> TensorShape | None:
        """A tensor's shape; None if any of its sizes is unknown."""
        return _shape(self._types.get(name))

    def _set(self, name: str, tensor: TensorProto) -> None:
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if math.prod(tensor.dims) <= _SMALL and tensor.data_location != TensorProto.EXTERNAL:
            self._values[name] = tensor

    def _visit(self, node: onnx.NodeProto) -> None:
        try:
            self._types.update(self._inferred(node))
        except Exception as error:  # ONNX raises many kinds; the layers that needed this shape are reported
            if all(self.of(name) is not None for name in node.input if name):
                self.failures.append(f"{node.op_type} {node.name}: {str(error).strip().splitlines()[0]}")
        else:
            with suppress(Exception):
                self._fold(node)
        for name in node.output:
            if self.of(name) is None and _shape(self._declared.get(name)) is not None:
                self._types[name] = self._declared[name]

    def _inferred(self, node: onnx.NodeProto) -> dict[str, onnx.TypeProto]:
        types = {name: self._types[name] for name in node.input if name}
        if is_standard(node) and onnx.defs.has(node.op_type, self._opset):
            if any(each.HasField("g") for each in node.attribute):  # a branch may use any earlier tensor
                types = self._types
            return self._infer(node, types, self._opset)
        if node.op_type == "MatMulNBits":
            shape = [*(self.of(node.input[0]) or ())[:-1], attributes(node)["N"]]
        else:
            operator, operands = _STANDARD_EQUIVALENTS[node.op_type]
            names = [node.input[index] for index in operands]
            equivalent = helper.make_node(operator, names, ["result"])
            allowed = onnx.defs.get_schema(operator).attributes
            equivalent.attribute.extend(each for each in node.attribute if each.name in allowed)
            floats = {name: helper.make_tensor_type_proto(TensorProto.FLOAT, self.of(name)) for name in names}
            inferred = self._infer(equivalent, floats, onnx.defs.onnx_opset_version())["result"]
            shape = [each.dim_value or None for each in inferred.tensor_type.shape.dim]
        element = (
            TensorProto.FLOAT
            if node.op_type.endswith("ToFloat")
            else types[node.input[0]].tensor_type.elem_type
        )
        outputs = node.output[::3] if node.op_type.startswith("Skip") else node.output[:1]
        return dict.fromkeys(outputs, helper.make_tensor_type_proto(element, shape))

    def _infer(
        self, node: onnx.NodeProto, types: dict[str, onnx.TypeProto], opset: int
    ) -> dict[str, onnx.TypeProto]:
        values = {name: self._values[name] for name in node.input if name in self._values}
        schema, imports = onnx.defs.get_schema(node.op_type, opset), [helper.make_opsetid("", opset)]
        return onnx.shape_inference.infer_node_outputs(schema, node, types, values, opset_imports=imports)

    def _fold(self, node: onnx.NodeProto) -> None:
        sizes = [self.of(name) for name in node.output]
        if not is_standard(node):
            return
        if node.op_type in ("Shape", "Size") and (shape := self.of(node.input[0])) is not None:
            span = slice(*map(attributes(node).get, ("start", "end")))
            results = [np.array(shape[span] if node.op_type == "Shape" else math.prod(shape), np.int64)]
        elif node.op_type == "Constant" and node.attribute[0].name == "value":
            self._set(node.output[0], node.attribute[0].t)
            return
        elif node.op_type == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            results = [np.array(value, np.int64 if "int" in node.attribute[0].name else np.float32)]
        elif node.op_type in _FOLDED and all(size is not None and math.prod(size) <= 64 for size in sizes):
            results = self._evaluated(node)
        else:
            return
        for name, result in zip(node.output, results, strict=True):
            self._set(name, numpy_helper.from_array(np.asarray(result)))

    def _evaluated(self, node: onnx.NodeProto) -> list[Any]:
        feeds = {name: numpy_helper.to_array(self._values[name]) for name in node.input if name}
        from onnx.reference import ReferenceEvaluator

        inputs, outputs = (
            [helper.make_empty_tensor_value_info(name) for name in names] for names in (feeds, node.output)
        )
        graph = helper.make_graph([node], "one node", inputs, outputs)
        with np.errstate(all="ignore"):
            return list(ReferenceEvaluator(graph, opsets={"": self._opset}).run(None, feeds))


def _shape(kind: onnx.TypeProto | None) -> TensorShape | None:
    if kind is None or not kind.tensor_type.HasField("shape"):
        return None
    dims = kind.tensor_type.shape.dim
    known = all(each.HasField("dim_value") and each.dim_value >= 0 for each in dims)
    return tuple(each.dim_value for each in dims) if known else None


def _with_dims(kind: onnx.TypeProto, dims: Mapping[str, int]) -> onnx.TypeProto:
    for each in kind.tensor_type.shape.dim:
        if each.dim_param in dims:
            each.dim_value = dims[each.dim_param]
    return kind

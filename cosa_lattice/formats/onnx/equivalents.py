"""Quantised, fused and channels-last operators, each as the plain ONNX operator that has its shapes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import onnx
from onnx import TensorProto, helper

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.nodes import Node, TensorShape, Value

_CHANNELS_LAST_DOMAIN = "com.ms.internal.nhwc"


def _like(index: int, otherwise: int = TensorProto.FLOAT) -> Callable[[Node], int]:
    return lambda node: value.element if (value := node.given(index)) else otherwise


def _always(element: int) -> Callable[[Node], int]:
    return lambda node: element


def _inputs(*indices: int) -> Callable[[Node], list[TensorShape]]:
    return lambda node: [node.shape(index) for index in indices]


_FIRST_INPUT, _LIKE_FIRST_INPUT = _inputs(0), _like(0)


@dataclass(frozen=True)
class Equivalent:
    """How to put a plain operator in the place of another.

    Attributes:
        operator: The plain operator.
        operands: Gives the shapes of its inputs, from the node that it stands for.
        element: Gives the type of that node's output.
        channels_last: Whether that node has its channels last, unless an attribute says otherwise.
        opset: The version of the plain operator that takes the same attributes; by default the newest.
    """

    operator: str
    operands: Callable[[Node], list[TensorShape]] = _FIRST_INPUT
    element: Callable[[Node], int] = _LIKE_FIRST_INPUT
    channels_last: bool = False
    opset: int | None = None

    def plain(self, node: Node) -> Node:
        """The node of the plain operator, on tensors of floats with their channels first."""
        first, *rest = self.operands(node)
        shapes = [_channels_first(first) if self._has_channels_last(node) else first, *rest]
        opset = self.opset or onnx.defs.onnx_opset_version()
        allowed = onnx.defs.get_schema(self.operator, opset).attributes
        attributes = {name: each for name, each in node.attributes.items() if name in allowed}
        if node.operator == "ConvTransposeWithDynamicPads" and node.given(2):
            attributes["pads"] = helper.make_attribute("pads", _constant(node, 2))
        return Node(node.name, "", self.operator, opset, attributes, tuple(map(Value.of_shape, shapes)))

    def output(self, node: Node, shape: TensorShape) -> Value:
        """The node's output, where that of the plain operator has this shape."""
        if self._has_channels_last(node):
            shape = (shape[0], *shape[2:], shape[1])
        return Value.of_shape(shape, self.element(node))

    def _has_channels_last(self, node: Node) -> bool:
        return bool(node.get("channels_last", self.channels_last))


def _channels_first(shape: TensorShape) -> TensorShape:
    return (shape[0], shape[-1], *shape[1:-1])


def _constant(node: Node, index: int) -> TensorShape:
    if (numbers := node.input(index).numbers) is None:
        raise InputError("its shapes depend on data")
    return tuple(numbers)


def _transposed_operands(node: Node) -> list[TensorShape]:
    """`transBatch` moves the first axis behind the batch axes, and then `trans` swaps the last two."""
    shapes = []
    for index, letter in enumerate("AB"):
        shape = node.shape(index)
        if len(shape) > 1 and node.get(f"transBatch{letter}"):
            shape = (*shape[1:-1], shape[0], shape[-1])
        if len(shape) > 1 and node.get(f"trans{letter}"):
            shape = (*shape[:-2], shape[-1], shape[-2])
        shapes.append(shape)
    return shapes


def _packed_operands(node: Node) -> list[TensorShape]:
    """The weights are packed into bytes, and attributes give their shape."""
    weights = (node.get("K"), node.get("N"))
    if None in weights:
        raise InputError("its attribute K or N is missing")
    return [node.shape(0), weights if node.get("transB", 1) else weights[::-1]]


def _in(domain: str, equivalents: dict[str, Equivalent]) -> dict[str, Equivalent]:
    """The same by full names. A key may list several operators."""
    return {
        f"{domain}.{name}".lstrip("."): each for names, each in equivalents.items() for name in names.split()
    }


_SAME_SHAPE = Equivalent("Identity")
_CONV = Equivalent("Conv", _inputs(0, 1))
_QUANTISED_CONV = Equivalent("Conv", _inputs(0, 3), _like(7))
_CONV_TRANSPOSE = Equivalent("ConvTranspose", _inputs(0, 1))
_INTEGER_MATMUL = Equivalent("MatMul", _inputs(0, 1), _always(TensorProto.INT32))

_ONNX = {
    "ConvInteger": replace(_CONV, element=_always(TensorProto.INT32)),
    "QLinearConv": _QUANTISED_CONV,
    "DeformConv": _CONV,
    "MatMulInteger": _INTEGER_MATMUL,
    "QLinearMatMul": Equivalent("MatMul", _inputs(0, 3), _like(7)),
    # ONNX Runtime adds these to ONNX's own domain.
    "MemcpyFromHost MemcpyToHost SimplifiedLayerNormalization": _SAME_SHAPE,
    # ONNX had these as experiments, and old models still hold them.
    "Affine ImageScaler ParametricSoftplus Scale ScaledTanh": _SAME_SHAPE,
}
_RUNTIME = {
    "FusedConv": _CONV,
    "NhwcFusedConv": replace(_CONV, channels_last=True),
    "NhwcConv": Equivalent(
        "Conv", lambda node: [node.shape(0), _channels_first(node.shape(1))], channels_last=True
    ),
    "QLinearConv": _QUANTISED_CONV,
    "ConvTransposeWithDynamicPads": _CONV_TRANSPOSE,
    "FusedGemm": Equivalent("Gemm", _inputs(0, 1)),
    "GemmFloat8": Equivalent("Gemm", _inputs(0, 1), lambda node: node.get("dtype", TensorProto.FLOAT)),
    "QGemm": Equivalent("Gemm", _inputs(0, 3), _like(8)),
    "DynamicQuantizeMatMul GemmFastGelu": Equivalent("MatMul", _inputs(0, 1)),
    "FusedMatMul FusedMatMulActivation TransposeMatMul": Equivalent("MatMul", _transposed_operands),
    "MatMulInteger16": _INTEGER_MATMUL,
    "MatMulIntegerToFloat": Equivalent("MatMul", _inputs(0, 1), _like(2)),
    "MatMulNBits MatMulBnb4 MatMulPacked": Equivalent("MatMul", _packed_operands),
    "MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight": Equivalent(
        "MatMul", lambda node: [node.shape(0), (node.shape(0)[-1], node.shape(1)[0])]
    ),
    "MatMulFpQ4": Equivalent("MatMul", lambda node: [node.shape(0), _constant(node, 2)]),
    "QuantizeLinear": Equivalent("Identity", element=_like(2, TensorProto.UINT8)),
    "DequantizeLinear": Equivalent("Identity", element=_like(1)),
    "QLinearAdd QLinearMul": Equivalent("Add", _inputs(0, 3)),
    "MulInteger": Equivalent("Add", _inputs(0, 2), _always(TensorProto.INT32)),
    "ComplexMul ComplexMulConj": Equivalent("Add", _inputs(0, 1)),
    "QLinearWhere": Equivalent("Sum", _inputs(0, 1, 4), _like(1)),
    "QLinearConcat": Equivalent(
        "Concat", lambda node: [node.shape(index) for index in range(2, len(node.inputs), 3)], _like(1)
    ),
    "QLinearGlobalAveragePool": Equivalent("GlobalAveragePool"),
    "QLinearAveragePool": Equivalent("AveragePool"),
    "MaxpoolWithMask": Equivalent("MaxPool"),
    "NhwcMaxPool": Equivalent("MaxPool", channels_last=True),
    "QLinearReduceMean": Equivalent("ReduceMean", opset=13),
    "ReduceSumInteger": Equivalent("ReduceMean", element=_always(TensorProto.INT32), opset=13),
    "GridSample": Equivalent("GridSample", _inputs(0, 1), opset=16),
    "Gelu FastGelu BiasGelu QuickGelu BiasAdd BiasSoftmax BiasDropout Trilu": _SAME_SHAPE,
    "QLinearSigmoid QLinearLeakyRelu QLinearSoftmax": _SAME_SHAPE,
    "GroupNorm GatedRMSNorm ScaledSiLU RotaryEmbedding MRotaryEmbedding": _SAME_SHAPE,
}
_POOLS = ("AveragePool", "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool", "LpPool", "MaxPool")
_CHANNELS_LAST = {
    "Conv": _CONV,
    "QLinearConv": _QUANTISED_CONV,
    "ConvTranspose": _CONV_TRANSPOSE,
    "QLinearConvTranspose": Equivalent("ConvTranspose", _inputs(0, 3), _like(7)),
    "QLinearAveragePool": Equivalent("AveragePool"),
    "BatchNormalization InstanceNormalization LRN": _SAME_SHAPE,
    **{name: Equivalent(name) for name in (*_POOLS, "DepthToSpace", "SpaceToDepth")},
}

EQUIVALENTS = (
    _in("", _ONNX)
    | _in("com.microsoft", _RUNTIME)
    | _in(
        _CHANNELS_LAST_DOMAIN,
        {names: replace(each, channels_last=True) for names, each in _CHANNELS_LAST.items()},
    )
)
"""The equivalent of each operator that has one, by its full name."""

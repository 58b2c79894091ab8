"""Quantised, fused and channels-last operators, each as the plain ONNX operator that has its shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import onnx
from onnx import TensorProto, helper

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.nodes import Node, TensorShape, Value

_CHANNELS_LAST_DOMAIN = "com.ms.internal.nhwc"


class Operand(NamedTuple):
    """An input of a plain operator.

    Attributes:
        place: Which input it is of the node that the operator stands for.
        shape: Its shape.
        order: For each of its axes, that of the node's input; None if they are the same, and none at all if
            that input is packed.
    """

    place: int
    shape: TensorShape
    order: tuple[int, ...] | None = None

    def transposed(self, order: Sequence[int]) -> Operand:
        """The operand with its axes in this order."""
        before = self.order or range(len(self.shape))
        return Operand(self.place, *(tuple(each[axis] for axis in order) for each in (self.shape, before)))

    def linked(self, onward: links.Links | None) -> links.Links:
        """The links from the node's input, given those from this operand; with None, to this operand."""
        if self.order is None:
            return links.in_place(self.shape) if onward is None else onward
        own = links.inverted(links.whole(self.shape, enumerate(self.order)))
        return own if onward is None else links.composed(own, onward)


def _like(index: int, otherwise: int = TensorProto.FLOAT) -> Callable[[Node], int]:
    return lambda node: value.element if (value := node.given(index)) else otherwise


def _always(element: int) -> Callable[[Node], int]:
    return lambda node: element


def _operands(node: Node, indices: Iterable[int]) -> list[Operand]:
    return [Operand(index, node.shape(index)) for index in indices]


def _inputs(*indices: int) -> Callable[[Node], list[Operand]]:
    return lambda node: _operands(node, indices)


def _packed(shape: Callable[[Node], TensorShape]) -> Callable[[Node], list[Operand]]:
    return lambda node: [Operand(0, node.shape(0)), Operand(1, shape(node), ())]


_FIRST_INPUT, _LIKE_FIRST_INPUT = _inputs(0), _like(0)


@dataclass(frozen=True)
class Equivalent:
    """How to put a plain operator in the place of another.

    Attributes:
        operator: The plain operator.
        operands: Gives its inputs, from the node that it stands for.
        element: Gives the type of that node's output.
        channels_last: Whether that node has its channels last, unless an attribute says otherwise.
        opset: The version of the plain operator that takes the same attributes; by default the newest.
    """

    operator: str
    operands: Callable[[Node], list[Operand]] = _FIRST_INPUT
    element: Callable[[Node], int] = _LIKE_FIRST_INPUT
    channels_last: bool = False
    opset: int | None = None

    def plain_operands(self, node: Node) -> list[Operand]:
        """The inputs of the plain operator."""
        first, *rest = self.operands(node)
        return [_channels_first(first) if self._has_channels_last(node) else first, *rest]

    def plain(self, node: Node) -> Node:
        """The node of the plain operator, on tensors of floats with their channels first."""
        shapes = [operand.shape for operand in self.plain_operands(node)]
        opset = self.opset or onnx.defs.onnx_opset_version()
        allowed = onnx.defs.get_schema(self.operator, opset).attributes
        attributes = {name: each for name, each in node.attributes.items() if name in allowed}
        if node.operator == "ConvTransposeWithDynamicPads" and node.given(2):
            attributes["pads"] = helper.make_attribute("pads", _constant(node, 2))
        return Node(node.name, "", self.operator, opset, attributes, tuple(map(Value.of_shape, shapes)))

    def output(self, node: Node, shape: TensorShape) -> Value:
        """The node's output, where that of the plain operator has this shape."""
        order = self.output_order(node, len(shape)) or range(len(shape))
        return Value.of_shape([shape[axis] for axis in order], self.element(node))

    def output_order(self, node: Node, rank: int) -> tuple[int, ...] | None:
        """For each axis of the node's output, that of the plain operator's; None if they are the same."""
        return (0, *range(2, rank), 1) if self._has_channels_last(node) else None

    def _has_channels_last(self, node: Node) -> bool:
        return bool(node.get("channels_last", self.channels_last))


def _channels_first(operand: Operand) -> Operand:
    last = len(operand.shape) - 1
    return operand.transposed((0, last, *range(1, last)))


def _constant(node: Node, index: int) -> TensorShape:
    if (numbers := node.input(index).numbers) is None:
        raise InputError("its shapes depend on data")
    return tuple(numbers)


def _transposed_operands(node: Node) -> list[Operand]:
    """`transBatch` moves the first axis behind the batch axes, and then `trans` swaps the last two."""
    operands = []
    for operand, letter in zip(_operands(node, (0, 1)), "AB", strict=True):
        order = list(range(len(operand.shape)))
        if len(order) > 1 and node.get(f"transBatch{letter}"):
            order = [*order[1:-1], order[0], order[-1]]
        if len(order) > 1 and node.get(f"trans{letter}"):
            order = [*order[:-2], order[-1], order[-2]]
        operands.append(operand.transposed(order))
    return operands


def _stated_weights(node: Node) -> TensorShape:
    """The weights are packed into bytes, and attributes give their shape."""
    weights = (node.get("K"), node.get("N"))
    if None in weights:
        raise InputError("its attribute K or N is missing")
    return weights if node.get("transB", 1) else weights[::-1]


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
    # ONNX infers no shape for these, or not in every version.
    "GroupNormalization MeanVarianceNormalization": _SAME_SHAPE,
    # ONNX Runtime adds these to ONNX's own domain.
    "MemcpyFromHost MemcpyToHost SimplifiedLayerNormalization": _SAME_SHAPE,
    # ONNX had these as experiments, and old models still hold them.
    "Affine ImageScaler ParametricSoftplus Scale ScaledTanh": _SAME_SHAPE,
}
_RUNTIME = {
    "FusedConv": _CONV,
    "NhwcFusedConv": replace(_CONV, channels_last=True),
    "NhwcConv": Equivalent(
        "Conv",
        lambda node: [Operand(0, node.shape(0)), _channels_first(Operand(1, node.shape(1)))],
        channels_last=True,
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
    "MatMulNBits MatMulBnb4 MatMulPacked": Equivalent("MatMul", _packed(_stated_weights)),
    "MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight": Equivalent(
        "MatMul", _packed(lambda node: (node.shape(0)[-1], node.shape(1)[0]))
    ),
    "MatMulFpQ4": Equivalent("MatMul", _packed(lambda node: _constant(node, 2))),
    "QuantizeLinear": Equivalent("Identity", element=_like(2, TensorProto.UINT8)),
    "DequantizeLinear": Equivalent("Identity", element=_like(1)),
    "QLinearAdd QLinearMul": Equivalent("Add", _inputs(0, 3)),
    "MulInteger": Equivalent("Add", _inputs(0, 2), _always(TensorProto.INT32)),
    "ComplexMul ComplexMulConj": Equivalent("Add", _inputs(0, 1)),
    "QLinearWhere": Equivalent("Sum", _inputs(0, 1, 4), _like(1)),
    "QLinearConcat": Equivalent(
        "Concat", lambda node: _operands(node, range(2, len(node.inputs), 3)), _like(1)
    ),
    "QLinearGlobalAveragePool": Equivalent("GlobalAveragePool"),
    "QLinearAveragePool": Equivalent("AveragePool"),
    "MaxpoolWithMask": Equivalent("MaxPool"),
    "NhwcMaxPool": Equivalent("MaxPool", channels_last=True),
    "QLinearReduceMean": Equivalent("ReduceMean", opset=13),
    "ReduceSumInteger": Equivalent("ReduceMean", element=_always(TensorProto.INT32), opset=13),
    "GridSample": Equivalent("GridSample", _inputs(0, 1), opset=16),
    "Gelu FastGelu BiasGelu QuickGelu BiasSoftmax BiasDropout Trilu": _SAME_SHAPE,
    "BiasAdd": Equivalent("Sum", lambda node: _operands(node, (0, 2) if node.given(2) else (0,))),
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

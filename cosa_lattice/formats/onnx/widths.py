"""The widths of the tensors of a quantised graph. A tensor of floats has none, and keeps the default."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from onnx import TensorProto

from cosa_lattice.formats.onnx.link_rules import ELEMENTWISE, READ_NO_ELEMENTS, RULES, names
from cosa_lattice.formats.onnx.nodes import Node, Value
from cosa_lattice.formats.onnx.products import operand_names
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.formats.onnx.weights import size
from cosa_lattice.scheduling.data.workload import Workload

_QUANTISED = {
    number: bits
    for name, number in TensorProto.DataType.items()
    for bits in (2, 4, 6, 8, 16)
    if name in (f"INT{bits}", f"UINT{bits}") or name.startswith(f"FLOAT{bits}E")
}
_BITS = {TensorProto.FLOAT16: 16, TensorProto.BFLOAT16: 16, TensorProto.DOUBLE: 64} | _QUANTISED
# The inputs that hold an operator's packed weights, with the scales and zero points of their blocks.
_PACKED = {
    "MatMulNBits": (1, 2, 3),
    **dict.fromkeys(("MatMulBnb4", "MatMulBlockQuantizedFp4Weight", "MatMulBlockQuantizedFp8Weight"), (1, 2)),
    **dict.fromkeys(("MatMulFpQ4", "MatMulPacked"), (1,)),
}
_PASSING = RULES.keys() | {"Split", "MaxPool", ""}
_LAYERS = names("Softmax LogSoftmax AveragePool GlobalAveragePool GlobalMaxPool")


class Widths:
    """The widths at which the steps of a model read and write, where its types and quantisers give them."""

    def __init__(self, steps: Sequence[Step], outputs: Iterable[Value]) -> None:
        self._dequantised: dict[Value, float] = {}
        # The widest that any reader takes a tensor, which is infinite if one takes floats.
        self._needed: dict[Value, float] = dict.fromkeys(outputs, math.inf)
        self._is_float = not any(each.element in _QUANTISED for step in steps for each in step.reads)
        if not self._is_float:
            for step in steps:
                self._forward(step)
            for step in reversed(steps):
                self._backward(step)

    def read(self, value: Value) -> float | None:
        """The width of a tensor that is quantised, or that was and has only been rescaled or moved since."""
        return _QUANTISED.get(value.element) or self._dequantised.get(value)

    def written(self, value: Value) -> float | None:
        """The width of a result that is quantised, or that is before any layer reads it."""
        needed = _QUANTISED.get(value.element) or self._needed.get(value, math.inf)
        return None if needed == math.inf else needed

    def applied(self, step: Step) -> Step:
        """The step with these widths in its layers."""
        if self._is_float or not step.layers:
            return step
        if len(step.layers) > 1:  # a recurrent operator has one input of weights for each
            layers = (
                _with_bits(layer, {"Weights": self.read(weights) if weights else None})
                for layer, weights in zip(step.layers, map(step.node.given, (1, 2)), strict=True)
            )
            return replace(step, layers=tuple(layers))
        (layer,), node = step.layers, step.node
        operands = zip(operand_names(layer), step.plain.operands, strict=False)
        bits = {name: self.read(node.input(operand.place)) for name, operand in operands}
        if node.operator in _PACKED:
            packed = _total_bits(map(node.given, _PACKED[node.operator]))
            bits["Weights"] = packed / math.prod(step.plain.operands[1].shape)
        bits["Outputs"] = self.written(step.outputs[0]) if step.outputs else None
        return replace(step, layers=(_with_bits(layer, bits),))

    def _forward(self, step: Step) -> None:
        node = step.node
        if step.layers or not any(map(self.read, step.reads)) or not step.outputs:
            return
        name = step.plain.node.full_name
        if name == "Concat":
            operands = [node.inputs[each.place] for each in step.plain.operands if 0 not in each.shape]
        elif name in ELEMENTWISE and node.operator != "DequantizeLinear":
            operands = [each for each in step.reads if size(each) == size(step.outputs[0])]
            operands = operands if len(operands) == 1 else []
        else:
            operands = (
                list(node.inputs[:1]) if name in _PASSING or node.operator == "DequantizeLinear" else []
            )
        widths = [(self.read(each) if each else None) or 0 for each in operands]
        if widths and all(widths):
            self._dequantised |= dict.fromkeys(step.outputs, max(widths) + _block_bits(node))

    def _backward(self, step: Step) -> None:
        if step.node.full_name in READ_NO_ELEMENTS or not step.outputs:
            return
        if step.layers or step.plain.node.full_name in _LAYERS:
            needs = [self.read(each) or math.inf for each in step.reads]
        elif bits := _QUANTISED.get(step.outputs[0].element):
            needs = [bits + _block_bits(step.node)] * len(step.reads)
        else:
            needs = [max(self._needed.get(each, 0) for each in step.outputs)] * len(step.reads)
        for value, need in zip(step.reads, needs, strict=True):
            if need > self._needed.get(value, 0):
                self._needed[value] = need


def _total_bits(values: Iterable[Value | None]) -> int:
    return sum(size(each) * _BITS.get(each.element, 32) for each in values if each)


def _block_bits(node: Node) -> float:
    """The bits of scales and zero points for each element. Those of a whole channel are left out."""
    if node.operator not in ("QuantizeLinear", "DequantizeLinear") or not node.get("block_size"):
        return 0
    words = size(node.inputs[0]) if node.inputs[0] else 0
    return _total_bits(node.inputs[1:]) / words if words else 0


def _with_bits(layer: Workload, bits: dict[str, float | None]) -> Workload:
    known = {name: each for name, each in bits.items() if each and each >= 1}
    stated = {name: int(each) if each == int(each) else each for name, each in known.items()}
    *inputs, output = (replace(tensor, bits=stated.get(tensor.name)) for tensor in layer.tensors)
    return replace(layer, inputs=tuple(inputs), output=output)

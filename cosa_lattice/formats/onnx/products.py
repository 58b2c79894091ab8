"""The ONNX operators that multiply and accumulate, as layers.

Matrix products take a convolution's dimension names, so that an accelerator's dataflow constraints apply.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace

import onnx

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.layers import conv, plain_axes
from cosa_lattice.formats.onnx.einsum import read_equation
from cosa_lattice.formats.onnx.equivalents import EQUIVALENTS
from cosa_lattice.formats.onnx.indices import matmul_indices
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, TensorShape
from cosa_lattice.formats.onnx.shape_rules import WITHOUT_MACS
from cosa_lattice.formats.onnx.shapes import outputs_of
from cosa_lattice.scheduling.data.workload import Tensor, Workload

# Parts of the names of ONNX's operators that multiply, so that one from a later opset is caught too.
_MULTIPLIES = re.compile(
    "Conv|MatMul|Gemm|Attention|MoE|DFT|STFT|^Det$|AffineGrid|^Linear(Classifier|Regressor)|^SVM|^Gradient"
)
_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "DynamicQuantizeLSTM": 4}


def is_product(node: Node) -> bool:
    """Whether `layers_of` reads this node."""
    if equivalent := EQUIVALENTS.get(node.full_name):
        return equivalent.operator in _BUILDERS
    return node.full_name in _BUILDERS and (node.operator != "Einsum" or len(node.inputs) > 1)


def may_compute(node: Node) -> bool:
    """Whether a node that is no product may still multiply and accumulate. An unknown operator may."""
    if node.full_name in EQUIVALENTS or node.full_name in WITHOUT_MACS:
        return False
    return not onnx.defs.has(node.operator, node.domain) or bool(_MULTIPLIES.search(node.operator))


def layers_of(node: Node) -> list[Workload]:
    """The layers of a product; none if it is on empty tensors. An `InputError` says why it cannot be read."""
    try:
        if equivalent := EQUIVALENTS.get(node.full_name):
            node = equivalent.plain(node)
        operands = range(len(node.inputs) if node.operator == "Einsum" else 2)
        if 0 in [size for index in operands for size in node.shape(index)]:
            return []
        return _BUILDERS[node.full_name](node)
    except InputError:
        raise
    except MALFORMED:
        raise InputError("its inputs or attributes are malformed") from None


def _output(node: Node) -> TensorShape:
    """The output's shape. Inferring it also checks that the operands suit each other."""
    shape = outputs_of(node)[0].shape
    if shape is None or 0 in shape:
        raise InputError(f"its input {list(node.shape(0))} does not suit weights {list(node.shape(1))}")
    return shape


def _convolution(node: Node, inputs: int, outputs: int, positions: TensorShape) -> Workload:
    """`inputs` and `outputs` are one group's channels. ONNX lists depth, height, width; P is the width."""
    data, weights = node.shape(0), node.shape(1)
    groups, rank = node.get("group", 1), len(weights) - 2
    if not 1 <= rank <= 3:
        raise InputError(f"a convolution in {rank} dimensions is not modelled")
    if (data[1], _output(node)[1]) != (groups * inputs, groups * outputs):
        raise InputError(f"its input {list(data)} does not suit weights {list(weights)} in {groups} groups")
    if tuple(node.get("kernel_shape", weights[2:])) != weights[2:]:
        raise InputError(f"its kernel_shape is not that of its weights {list(weights)}")
    sizes = {"N": data[0], "C": inputs, "K": outputs} | ({"G": groups} if groups > 1 else {})
    sizes |= zip("PQD", reversed(positions), strict=False)
    sizes |= zip("RST", reversed(weights[2:]), strict=False)
    stride, dilation = (
        [*reversed(node.get(key) or [1] * rank), 1][: max(rank, 2)] for key in ("strides", "dilations")
    )
    return conv(node.name, sizes, stride, dilation)


def _conv(node: Node) -> list[Workload]:
    outputs, inputs, *_ = node.shape(1)
    return [_convolution(node, inputs, outputs // node.get("group", 1), _output(node)[2:])]


def _conv_transpose(node: Node) -> list[Workload]:
    """Each input position scatters a filter's worth of products, so the window axes are the output's."""
    inputs, outputs, *_ = node.shape(1)
    layer = _convolution(node, inputs // node.get("group", 1), outputs, node.shape(0)[2:])
    (weights, read), written = layer.inputs, layer.output
    channels = 3 if "G" in layer.sizes else 2
    read, written = (
        replace(own, axes=own.axes[:channels] + other.axes[channels:])
        for own, other in ((read, written), (written, read))
    )
    return [replace(layer, inputs=(weights, read), output=written)]


def _product(name: str, rows: int, inner: int, columns: int, batch: int = 1, count: int = 1) -> Workload:
    return conv(
        name, {"N": rows, "C": inner, "K": columns} | ({"G": batch} if batch > 1 else {}), count=count
    )


def _gemm(node: Node) -> list[Workload]:
    *rows, inner = node.shape(0)
    if rows and node.get("transA"):
        rows[-1], inner = inner, rows[-1]
    other, columns = node.shape(1)[:: -1 if node.get("transB") else 1]
    if inner != other:
        raise InputError(f"its input {list(node.shape(0))} does not suit weights {list(node.shape(1))}")
    return [_product(node.name, math.prod(rows), inner, columns)]


def matmul(node: Node, shared: Links = ()) -> Workload:
    """The layer of a `MatMul` whose second operand only repeats itself along the `shared` indices."""
    return _product(node.name, *map(matmul_indices(node, shared).size, "NCKG"))


def _matmul(node: Node) -> list[Workload]:
    _output(node)
    return [matmul(node)]


def operand_names(layer: Workload) -> list[str]:
    """The names of a product's inputs, in the order of its node's."""
    return _input_names(len(layer.inputs))


def _input_names(count: int) -> list[str]:
    return ["Inputs", "Weights", *(f"Inputs{number}" for number in range(2, count))]


def _einsum(node: Node) -> list[Workload]:
    equation = read_equation(node)
    if not equation.sizes:
        return [_product(node.name, 1, 1, 1)]
    names = _input_names(len(equation.inputs))
    inputs = tuple(Tensor(name, plain_axes(term)) for name, term in zip(names, equation.inputs, strict=True))
    return [Workload(node.name, equation.sizes, inputs, Tensor("Outputs", plain_axes(equation.output)))]


def _recurrent(node: Node) -> list[Workload]:
    """The inputs of all steps are multiplied at once. Each step's state waits for the step before."""
    steps, batch, features = node.shape(0)
    if node.get("layout"):
        steps, batch = batch, steps
    directions, hidden = node.shape(1)[0], node.get("hidden_size") or node.shape(2)[-1]
    gates = _GATES[node.operator] * hidden
    if math.prod(node.shape(1)) != directions * gates * features:
        raise InputError(f"its input {list(node.shape(0))} does not suit weights {list(node.shape(1))}")
    return [
        _product(f"{node.name}/input", steps * batch, features, directions * gates),
        _product(f"{node.name}/state", batch, hidden, gates, count=directions * steps),
    ]


_BUILDERS: dict[str, Callable[[Node], list[Workload]]] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Einsum": _einsum,
    **dict.fromkeys(("RNN", "GRU", "LSTM", "com.microsoft.DynamicQuantizeLSTM"), _recurrent),
}

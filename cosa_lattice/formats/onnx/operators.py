"""The ONNX operators that multiply and accumulate, as workloads.

Matrix products take a convolution's dimension names, so that an accelerator's dataflow constraints apply.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.layers import conv, plain_axes
from cosa_lattice.formats.onnx.shapes import TensorShape
from cosa_lattice.scheduling.data.workload import Tensor, Workload


@dataclass(frozen=True)
class Operation:
    """One node with its shapes. `operands` are those of the tensors that it multiplies."""

    name: str
    operands: Sequence[TensorShape]
    output: TensorShape
    attributes: dict[str, Any]


def _convolution(operation: Operation, inputs: int, outputs: int, positions: TensorShape) -> Workload:
    """`inputs` and `outputs` are one group's channels. ONNX lists depth, height, width; P is the width."""
    data, weights = operation.operands
    groups, rank = operation.attributes.get("group", 1), len(weights) - 2
    if not 1 <= rank <= 3:
        raise InputError(f"a convolution in {rank} dimensions is not modelled")
    if data[1] != groups * inputs or operation.output[1] != groups * outputs:
        raise InputError(f"its input {list(data)} does not suit weights {list(weights)} in {groups} groups")
    sizes = {"N": data[0], "C": inputs, "K": outputs} | ({"G": groups} if groups > 1 else {})
    sizes |= zip("PQD", reversed(positions), strict=False)
    sizes |= zip("RST", reversed(weights[2:]), strict=False)
    stride, dilation = (
        [*reversed(operation.attributes.get(key) or [1] * rank), 1][: max(rank, 2)]
        for key in ("strides", "dilations")
    )
    return conv(operation.name, sizes, stride, dilation)


def _conv(operation: Operation) -> Workload:
    outputs, inputs, *_ = operation.operands[1]
    return _convolution(
        operation, inputs, outputs // operation.attributes.get("group", 1), operation.output[2:]
    )


def _conv_transpose(operation: Operation) -> Workload:
    """Each input position scatters a filter's worth of products, so the window axes are the output's."""
    data, (inputs, outputs, *_) = operation.operands
    layer = _convolution(operation, inputs // operation.attributes.get("group", 1), outputs, data[2:])
    (weights, read), written = layer.inputs, layer.output
    channels = 3 if "G" in layer.sizes else 2
    return replace(
        layer,
        inputs=(weights, replace(read, axes=read.axes[:channels] + written.axes[channels:])),
        output=replace(written, axes=written.axes[:channels] + read.axes[channels:]),
    )


def _product(name: str, rows: int, inner: int, columns: int, batch: int = 1) -> Workload:
    return conv(name, {"N": rows, "C": inner, "K": columns} | ({"G": batch} if batch > 1 else {}))


def _gemm(operation: Operation) -> Workload:
    rows, columns = operation.output
    inner = operation.operands[0][0 if operation.attributes.get("transA") else 1]
    return _product(operation.name, rows, inner, columns)


def _matmul(operation: Operation) -> Workload:
    """A batch axis that only one operand has is more of its rows or columns: the other is reused along it."""
    left, right = operation.operands
    rows, columns, batch = math.prod(left[-2:-1]), right[-1] if len(right) > 1 else 1, 1
    for a, b in zip_longest(reversed(left[:-2]), reversed(right[:-2]), fillvalue=1):
        if a == b:
            batch *= a
        else:
            rows, columns = rows * a, columns * b
    return _product(operation.name, rows, left[-1], columns, batch)


def _packed_matmul(operation: Operation) -> Workload:
    *rows, inner = operation.operands[0]
    return _product(operation.name, math.prod(rows), inner, operation.output[-1])


def _einsum(operation: Operation) -> Workload:
    terms, arrow, result = "".join(operation.attributes["equation"].decode().split()).partition("->")
    indices = [
        _indices(term, len(shape)) for term, shape in zip(terms.split(","), operation.operands, strict=True)
    ]
    sizes: dict[str, int] = {}
    for term, shape in zip(indices, operation.operands, strict=True):
        sizes |= {index: max(size, sizes.get(index, 1)) for index, size in zip(term, shape, strict=True)}
    if not arrow:
        result = "..." + "".join(sorted(index for index in sizes if terms.count(index) == 1))
    names = ["Inputs", "Weights", *(f"Inputs{number}" for number in range(2, len(indices)))]
    inputs = tuple(
        Tensor(
            name, plain_axes([index for index, size in zip(term, shape, strict=True) if size == sizes[index]])
        )
        for name, term, shape in zip(names, indices, operation.operands, strict=True)
    )
    output = Tensor("Outputs", plain_axes(_indices(result, len(operation.output))))
    return Workload(operation.name, sizes, inputs, output)


def _indices(term: str, rank: int) -> list[str]:
    """The axes under an ellipsis are numbered from the right, as they broadcast."""
    before, _, after = term.partition("...")
    return [*before, *(f"b{axis}" for axis in reversed(range(rank - len(before) - len(after)))), *after]


# Each operator's builder, and which of its inputs are multiplied; `None` for all of them.
OPERATORS: dict[str, tuple[Callable[[Operation], Workload], tuple[int, ...] | None]] = {
    **dict.fromkeys(("Conv", "ConvInteger", "FusedConv"), (_conv, (0, 1))),
    "QLinearConv": (_conv, (0, 3)),
    "ConvTranspose": (_conv_transpose, (0, 1)),
    **dict.fromkeys(("Gemm", "FusedGemm"), (_gemm, (0, 1))),
    "QGemm": (_gemm, (0, 3)),
    **dict.fromkeys(
        ("MatMul", "MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"), (_matmul, (0, 1))
    ),
    "QLinearMatMul": (_matmul, (0, 3)),
    "MatMulNBits": (_packed_matmul, (0,)),
    "Einsum": (_einsum, None),
}

"""Which axes of a product's operands and output make up each dimension of its layer."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from cosa_lattice.formats.onnx.einsum import read_equation
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import Node, TensorShape
from cosa_lattice.scheduling.data.graph import Factors
from cosa_lattice.scheduling.data.workload import Tensor

Index = Sequence[tuple[Hashable, int]]
"""The label and the size of each factor of an axis or a dimension, outermost first."""


@dataclass(frozen=True)
class Indices:
    """The factors of one node and its layer, under common labels.

    Attributes:
        dimensions: Those of each dimension of the layer.
        operands: Those of the axes of the node's first inputs.
        output: Those of the axes of its output.
        windows: By the dimension that it slides along, the axis of the input that a window covers.
    """

    dimensions: Mapping[str, Index]
    operands: Sequence[Factors]
    output: Factors
    windows: Mapping[str, Index] = field(default_factory=dict)

    def size(self, dimension: str) -> int:
        """The size of a dimension."""
        return math.prod(size for _, size in self.dimensions[dimension])

    def of(self, tensor: Tensor) -> Factors:
        """The factors of the axes of one of the layer's tensors."""
        return [
            self.dimensions.get(axis[0][0], ())
            if len(axis) == 1
            else [factor for name, _ in axis for factor in self.windows.get(name, ())]
            for axis in tensor.axes
        ]


def matmul_indices(node: Node, shared: Links = ()) -> Indices:
    """A batch axis that only one operand has is more of its rows or columns: the other is reused along it.

    So is a factor of a batch axis along which the second operand is `shared`.
    """
    left, right = node.shape(0), node.shape(1)
    rank = max(len(left), len(right), 2) - 2
    dimensions: dict[str, list[tuple[Hashable, int]]] = {"G": [], "N": [], "K": []}
    batch: list[Index] = []
    for axis in range(-rank - 2, -2):
        a, b = (shape[axis] if -axis <= len(shape) else 1 for shape in (left, right))
        repeated = [(each.outer, each.size) for each in shared if each.axis - len(right) == axis]
        parts = list(_parts(a, repeated)) if a == b else [("N" if b == 1 else "K", a * b)]
        batch.append([((axis, place), size) for place, (_, size) in enumerate(parts)])
        for (dimension, _), factor in zip(parts, batch[-1], strict=True):
            dimensions[dimension].append(factor)

    def own_batch(shape: TensorShape) -> list[Index]:
        axes = zip(shape[:-2], batch[rank - len(shape[:-2]) :], strict=True)
        return [index if size > 1 else () for size, index in axes]

    inner: Index = [("inner", left[-1])]
    rows: list[Index] = [[("row", size)] for size in left[-2:-1]]
    columns: list[Index] = [[("column", right[-1])]] if len(right) > 1 else []
    dimensions["N"] += (factor for index in rows for factor in index)
    dimensions["K"] += (factor for index in columns for factor in index)
    operands = [*own_batch(left), *rows, inner], [*own_batch(right), inner, *columns]
    return Indices({**dimensions, "C": inner}, operands, [*batch, *rows, *columns])


def _parts(size: int, repeated: Sequence[tuple[int, int]]) -> Iterator[tuple[str, int]]:
    """The factors of a batch axis that both operands have, each with its dimension."""
    reached = 1
    for outer, times in sorted(repeated):
        if outer % reached == 0:
            yield from (("G", outer // reached), ("N", times))
            reached = outer * times
    yield "G", size // reached


def _gemm(node: Node) -> Indices:
    shape = node.shape(0)
    left: list[Index] = [[(axis, size)] for axis, size in enumerate(shape)]
    *rows, inner = [*left[:-2], *left[-2:][::-1]] if node.get("transA") else left
    columns: Index = [("column", node.shape(1)[0 if node.get("transB") else 1])]
    right = [columns, inner] if node.get("transB") else [inner, columns]
    dimensions = {"N": [factor for index in rows for factor in index], "C": inner, "K": columns}
    return Indices(dimensions, [left, right], [*rows, columns])


def _einsum(node: Node) -> Indices:
    equation = read_equation(node)
    dimensions = {index: [(index, size)] for index, size in equation.sizes.items()}
    operands = [
        [[(index, size)] for index, size in zip(term, node.shape(place), strict=True)]
        for place, term in enumerate(equation.terms)
    ]
    return Indices(dimensions, operands, [dimensions[index] for index in equation.output])


def _convolution(node: Node, sizes: Mapping[str, int]) -> Indices:
    """The positions of a transposed one run over its input. Its output's, like filters, are not linked."""
    dimensions = {name: [(name, sizes.get(name, 1))] for name in "NGCKPQD"}
    batch, group, inputs, outputs = (dimensions[name] for name in "NGCK")
    names = "PQD"[: len(node.shape(0)) - 2][::-1]
    positions = [dimensions[name] for name in names]
    if node.operator == "ConvTranspose":
        return Indices(dimensions, [[batch, group + inputs, *positions], []], [batch, group + outputs])
    windows = _windows(node, names)
    operand = [batch, group + inputs, *windows.values()]
    return Indices(dimensions, [operand, []], [batch, group + outputs, *positions], windows)


def pool_indices(node: Node, sizes: Mapping[str, int]) -> Indices:
    """The factors of a pool whose layer has these sizes."""
    dimensions = {name: [(name, size)] for name, size in sizes.items()}
    names = "PQD"[: len(node.shape(0)) - 2][::-1]
    windows = _windows(node, names)
    operand = [dimensions["N"], dimensions["K"], *windows.values()]
    return Indices(dimensions, [operand], [dimensions[name] for name in f"NK{names}"], windows)


def _windows(node: Node, names: str) -> dict[str, Index]:
    return {name: [(f"under {name}", size)] for name, size in zip(names, node.shape(0)[2:], strict=True)}


def product_indices(node: Node, sizes: Mapping[str, int], shared: Links) -> Indices | None:
    """The factors of a plain product whose layer has these sizes; None for a recurrent one."""
    if node.operator in ("Conv", "ConvTranspose"):
        return _convolution(node, sizes)
    if node.operator == "MatMul":
        return matmul_indices(node, shared)
    return _gemm(node) if node.operator == "Gemm" else _einsum(node) if node.operator == "Einsum" else None

"""Workloads from the usual descriptions of a layer: a convolution, a matrix product, or an einsum."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import did_you_mean, shown
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload

CONV_DIMENSIONS = ("R", "S", "P", "Q", "C", "K", "N")
_WINDOWS = (("P", "R"), ("Q", "S"), ("D", "T"))

_NAME = r"[^\W\d]\w*+"
_TENSOR = re.compile(rf"\s*+({_NAME})\s*+\[([^\[\]]*+)\]\s*+")
_TERM = re.compile(rf"(?:([0-9]{{1,12}})\s*+\*?\s*+)?({_NAME})|({_NAME})\s*+\*\s*+([0-9]{{1,12}})")
_EXAMPLE = "O[k,p] += W[k,c,r] * I[c, 2*p + r]"


def plain_axes(dimensions: Sequence[str]) -> tuple[Axis, ...]:
    return tuple(((dimension, 1),) for dimension in dimensions)


def conv(
    name: str,
    sizes: Mapping[str, int],
    stride: Sequence[int] = (1, 1),
    dilation: Sequence[int] = (1, 1),
    count: int = 1,
) -> Workload:
    """Timeloop's `cnn-layer`, where a size that is left out is 1.

    P and R run along the width, Q and S along the height, and `stride` and `dilation` come in that order.
    With G among the sizes, C and K are the channels of one group. A third stride adds depth: D and T.
    """
    group = ["G"] if "G" in sizes else []
    outputs, filters = zip(*_WINDOWS[: len(stride)], strict=True)
    windows = tuple(((o, s), (f, d)) for o, f, s, d in zip(outputs, filters, stride, dilation, strict=True))
    dimensions = (*CONV_DIMENSIONS, *group, *filters[2:], *outputs[2:])
    weights = Tensor("Weights", plain_axes([*group, "C", "K", *filters]))
    inputs = Tensor("Inputs", plain_axes(["N", *group, "C"]) + tuple(window[::-1] for window in windows))
    output = Tensor("Outputs", plain_axes(["N", *group, "K", *reversed(outputs)]))
    return Workload(name, {key: sizes.get(key, 1) for key in dimensions}, (weights, inputs), output, count)


def gemm(name: str, sizes: Mapping[str, int], count: int = 1) -> Workload:
    """M x K inputs times K x N weights; with B among the sizes, that many products of their own."""
    batch = ["B"] if "B" in sizes else []
    weights, inputs, output = (
        Tensor(tensor, plain_axes([*batch, *dimensions]))
        for tensor, dimensions in (("Weights", "KN"), ("Inputs", "MK"), ("Outputs", "MN"))
    )
    return Workload(
        name, {key: sizes.get(key, 1) for key in (*batch, "M", "N", "K")}, (weights, inputs), output, count
    )


def einsum(name: str, expression: str, sizes: Mapping[str, int], count: int = 1) -> Workload:
    """A layer such as `O[k,p] += W[k,c,r] * I[c, 2*p + r]`."""
    limits.check(len(expression), limits.EXPRESSION_CHARACTERS, "characters in an einsum")
    sides = re.split(r"\+?=", expression)
    if len(sides) != 2:
        raise InputError(f"the einsum {shown(expression)} needs one +=, as in {_EXAMPLE}")
    inputs = tuple(_tensor(factor) for factor in re.split(r"(?<=\])\s*+\*", sides[1]))
    return Workload(name, dict(sizes), inputs, _tensor(sides[0]), count)


def _tensor(text: str) -> Tensor:
    match = _TENSOR.fullmatch(text)
    if match is None:
        raise InputError(f"{shown(text.strip())} is no tensor; write an einsum as {_EXAMPLE}")
    return Tensor(match[1], tuple(map(_axis, match[2].split(","))) if match[2].strip() else ())


def _axis(text: str) -> Axis:
    terms = []
    for term in text.split("+"):
        match = _TERM.fullmatch(term.strip())
        if match is None:
            raise InputError(f"{shown(text.strip())} is no index; write a sum of dimensions, such as 2*p + r")
        terms.append((match[2] or match[3], int(match[1] or match[4] or 1)))
    return tuple(terms)


def einsum_text(layer: Workload) -> str:
    """The expression that `einsum` reads back."""

    def written(tensor: Tensor) -> str:
        axes = (
            " + ".join(name if step == 1 else f"{step}*{name}" for name, step in axis) for axis in tensor.axes
        )
        return f"{tensor.name}[{', '.join(axes)}]"

    return f"{written(layer.output)} += {' * '.join(map(written, layer.inputs))}"


def with_bits(layer: Workload, bits: Mapping[str, int]) -> Workload:
    """The layer with a width for each tensor that `bits` names, by name or role."""
    widths = {}
    for name, width in bits.items():
        if not (tensors := layer.tensors_called(name)):
            known = [tensor.name for tensor in layer.tensors]
            advice = did_you_mean(name, known) or f" Its tensors are {', '.join(known)}."
            raise InputError(f"layer {layer.name} has no tensor {name}.{advice}")
        widths.update({tensor.name: width for tensor in tensors})
    *inputs, output = (replace(tensor, bits=widths.get(tensor.name, tensor.bits)) for tensor in layer.tensors)
    return replace(layer, inputs=tuple(inputs), output=output)


def check_limits(layer: Workload) -> Workload:
    limits.check(len(layer.sizes), limits.DIMENSIONS, f"dimensions in layer {layer.name}")
    limits.check(len(layer.tensors), limits.TENSORS, f"tensors in layer {layer.name}")
    for dimension, size in layer.sizes.items():
        limits.check(size, limits.DIMENSION_SIZE, f"steps in dimension {dimension} of layer {layer.name}")
    return layer

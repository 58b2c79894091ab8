"""What the readers of layers share: convolutions, matrix products, widths, limits and channel names."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload

CONV_DIMENSIONS = ("R", "S", "P", "Q", "C", "K", "N")
_WINDOWS = (("P", "R"), ("Q", "S"), ("D", "T"))


def plain_axes(dimensions: Sequence[str]) -> tuple[Axis, ...]:
    """An axis for each dimension, indexed by that dimension alone."""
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
    """A matrix product: M x K inputs times K x N weights. With B among the sizes, that many of them."""
    batch = ["B"] if "B" in sizes else []
    weights, inputs, output = (
        Tensor(tensor, plain_axes([*batch, *dimensions]))
        for tensor, dimensions in (("Weights", "KN"), ("Inputs", "MK"), ("Outputs", "MN"))
    )
    return Workload(
        name, {key: sizes.get(key, 1) for key in (*batch, "M", "N", "K")}, (weights, inputs), output, count
    )


def with_each(layer: Workload, attribute: Literal["bits", "home"], values: Mapping[str, Any]) -> Workload:
    """The layer with a width or a home for each tensor that `values` names, by name or role."""
    changes = {}
    for name, value in values.items():
        if not (tensors := layer.tensors_called(name)):
            known = [tensor.name for tensor in layer.tensors]
            advice = did_you_mean(name, known) or f" Its tensors are {', '.join(known)}."
            raise InputError(f"layer {layer.name} has no tensor {name}.{advice}")
        changes.update({tensor.name: {attribute: value} for tensor in tensors})
    *inputs, output = (replace(tensor, **changes.get(tensor.name, {})) for tensor in layer.tensors)
    return replace(layer, inputs=tuple(inputs), output=output)


def takes_statistic(operation: str) -> bool:
    """Whether an elementwise operation's name says that it normalises over some dimension."""
    word = operation.lower()
    return "softmax" in word or ("norm" in word and "batch" not in word)


def check_limits(layer: Workload) -> Workload:
    """Returns the layer, or refuses it if it passes a limit on dimensions, tensors or sizes."""
    limits.check(len(layer.sizes), limits.DIMENSIONS, f"dimensions in layer {layer.name}")
    limits.check(len(layer.tensors), limits.TENSORS, f"tensors in layer {layer.name}")
    for dimension, size in layer.sizes.items():
        limits.check(size, limits.DIMENSION_SIZE, f"steps in dimension {dimension} of layer {layer.name}")
    return layer


def channel_renames(named: Collection[str], layers: Sequence[Workload], remarks: Remarks) -> dict[str, str]:
    """The renaming of K to M, or of M to K, that fits constraints to the layers' output channels.

    `named` are the dimensions that the constraints name. It is empty unless they use only the other letter.
    """
    sizes = {name for layer in layers if {"C", "P", "Q"} <= layer.sizes.keys() for name in layer.sizes}
    in_use = {name for layer in layers for name in layer.sizes}
    for theirs, ours in ("MK", "KM"):
        if theirs in named and ours not in named and ours in sizes and theirs not in in_use:
            remarks.note(f"{theirs} in the constraints is taken as {ours}, the layers' output channels")
            return {theirs: ours}
    return {}

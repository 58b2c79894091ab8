"""The nodes that multiply nothing: pools, reductions, softmaxes, and sums or products of tensors."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cosa_lattice.formats.common.layers import plain_axes
from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.link_rules import listed, names
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import Node, TensorShape
from cosa_lattice.formats.onnx.sources import Flow, Source, behind_statistics, through, united
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.workload import Axis, Tensor

POOLS = names("AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool")
REDUCTIONS = names(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
    "ReduceSumSquare"
)
SOFTMAXES = names("Softmax LogSoftmax Hardmax", "QLinearSoftmax BiasSoftmax")

Made = tuple[Source, Links]
"""A node, and the links from its layer's output to the tensor that the model has."""


def _sizes(shape: TensorShape) -> dict[str, int]:
    """A dimension for each axis. A scalar gets one too."""
    return {f"A{axis}": size for axis, size in enumerate(shape or (1,))}


def pool_layer(node: Node, result: TensorShape) -> Elementwise:
    """A pool has the windows of a convolution. ONNX lists depth, height, width; P is the width."""
    batch, channels, *covered = node.shape(0)
    kernel = node.get("kernel_shape", covered)
    strides, dilations = (node.get(key) or [1] * len(covered) for key in ("strides", "dilations"))
    sizes = {"N": batch, "K": channels}
    positions, taps = ("".join(reversed(letters[: len(covered)])) for letters in ("PQD", "RST"))
    sizes |= zip(positions + taps, (*result[2:], *kernel), strict=True)
    windows: tuple[Axis, ...] = tuple(
        ((tap, dilation), (position, stride))
        for tap, dilation, position, stride in zip(taps, dilations, positions, strides, strict=True)
    )
    inputs, output = Tensor("Inputs", plain_axes("NK") + windows), plain_axes(f"NK{positions}")
    return Elementwise(node.name, sizes, (inputs,), Tensor("Outputs", output), operation="pool")


def reduced_axes(node: Node) -> set[int]:
    """The axes that a reduction removes."""
    rank = len(node.shape(0))
    every = () if node.get("noop_with_empty_axes") else range(rank)
    return {axis % rank for axis in listed(node, "axes", 1) or every}


def reduction(node: Node, flow: Flow, result: TensorShape) -> Made:
    """A reduction is a pool over whole axes."""
    sizes, removed = _sizes(node.shape(0)), reduced_axes(node)
    kept = [name for axis, name in enumerate(sizes) if axis not in removed]
    inputs, output = Tensor("Inputs", plain_axes(list(sizes))), Tensor("Outputs", plain_axes(kept))
    source = Source.of(Elementwise(node.name, sizes, (inputs,), output, operation="pool"))
    source.read("Inputs", flow)
    axes = [axis for axis in range(len(node.shape(0))) if axis not in removed]
    source.statistic_of = through(behind_statistics(flow), links.transposed(node.shape(0), axes))
    return source, links.reshaped(source.shape, result)


def softmax_axes(node: Node) -> Collection[int]:
    """The axes that a softmax normalises over. Before opset 13, they are all from `axis` on."""
    rank, opset = len(node.shape(0)), node.get("opset", 1) if node.domain else node.opset
    axis = node.get("axis", -1 if opset >= 13 or node.operator == "QLinearSoftmax" else 1) % rank
    return [axis] if opset >= 13 else range(axis, rank)


def softmax(name: str, flow: Flow, shape: TensorShape, axes: Collection[int]) -> Made:
    """It takes the dimensions of the layer that it reads where it can, so that their loops match."""
    sizes, onward, across = _sizes(shape), links.in_place(shape), set(axes)
    (first, own), *others = flow.items() or [(None, ())]
    if first and first.layer and not others and links.is_one_to_one(own, first.shape, shape):
        theirs = {each.source_axis for each in own if each.axis in axes}
        if all((each.source_axis in theirs) == (each.axis in axes) for each in own):
            dimensions = (axis[0][0] for axis in first.layer.output.axes)
            sizes, onward, across = dict(zip(dimensions, first.shape, strict=True)), own, theirs
            flow = {first: links.in_place(first.shape)}
    normalised = tuple(dimension for axis, dimension in enumerate(sizes) if axis in across)
    inputs, output = (Tensor(tensor, plain_axes(list(sizes))) for tensor in ("Inputs", "Outputs"))
    source = Source.of(
        Elementwise(name, sizes or {"A0": 1}, (inputs,), output, operation="softmax", across=normalised)
    )
    source.read("Inputs", flow)
    return source, onward


def join(node: Node, operands: Sequence[tuple[Flow, TensorShape]], result: TensorShape) -> Made:
    """A node that combines its operands word by word. Their flows have their links to the result."""
    sizes, inputs, flows = _sizes(result), [], []
    for number, (flow, shape) in enumerate(operands, 1):
        axes = [each.axis for each in links.broadcast(shape, result)]
        name = "Inputs" if number == 1 else f"Inputs{number}"
        inputs.append(Tensor(name, plain_axes([f"A{axis}" for axis in axes])))
        flows.append(through(flow, links.transposed(result, axes)))
    operation = "multiply" if node.operator in ("Mul", "Div", "SwiGLU") else "add"
    output = Tensor("Outputs", plain_axes(list(sizes)))
    source = Source.of(Elementwise(node.name, sizes, tuple(inputs), output, operation=operation))
    source.is_join = True
    for tensor, flow in zip(inputs, flows, strict=True):
        source.read(tensor.name, flow)
    if all(each.source.statistic_of for each in source.reads):
        source.statistic_of = united(behind_statistics(flow) for flow, _ in operands)
    return source, links.in_place(result)

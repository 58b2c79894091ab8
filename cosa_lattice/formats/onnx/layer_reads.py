"""Links the operands and the output of a product or a pool to the tensors of its layer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.indices import Indices
from cosa_lattice.formats.onnx.link_rules import padding
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, Value
from cosa_lattice.formats.onnx.products import operand_names
from cosa_lattice.formats.onnx.sources import Flow, Source, through
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.scheduling.data.graph import links_by_label
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload, axis_width

# The input that each operator adds to its result.
_ADDED = {"Gemm": 2, "FusedGemm": 2, "FusedConv": 3, "NhwcFusedConv": 3}


def linked(
    step: Step,
    layer: Workload,
    indices: Indices,
    flow_of: Callable[[Value | None], Flow],
    makers: Mapping[Value, Step],
) -> tuple[Source, Links]:
    """The layer's node with its edges, and the links from its output to the step's."""
    (plain, operands, order), node, source = step.plain, step.node, Source.of(layer)
    tensors = {tensor.name: tensor for tensor in layer.inputs}
    for name, operand, factors in zip(operand_names(layer), operands, indices.operands, strict=False):
        value, onward = node.input(operand.place), links_by_label(factors, indices.of(tensors[name]))
        if name == "Inputs" and indices.windows:
            before = _before_padding(makers.get(value)) if operand.order is None else None
            value = before or value
            onward = _under_windows(source, node, plain, onward, before)
        if name == "Inputs" and node.operator == "DynamicQuantizeMatMul":  # it first finds their whole range
            onward = ()
        source.read(name, through(flow_of(value), operand.linked(onward)))
    # The window of a transposed convolution's output is not linked.
    output = Indices(indices.dimensions, (), ()).of(layer.output)
    onward = links_by_label(output, indices.output)
    if order:
        onward = tuple(each._replace(axis=order.index(each.axis)) for each in onward)
    others = set(range(len(node.inputs))) - {each.place for each in operands[: len(indices.operands)]}
    added, result = node.given(_ADDED.get(node.operator, len(node.inputs))), step.outputs[:1]
    if added and added.shape and result and added.shape == result[0].shape:
        others.remove(_ADDED[node.operator])
        source.read("Outputs", through(flow_of(added), links.inverted(onward)))
    add_parameters(source, (flow_of(node.inputs[place]) for place in sorted(others)))
    return source, onward


def add_parameters(source: Source, flows: Iterable[Flow]) -> None:
    """Adds an edge with no links from each layer that makes a node's bias, scale or the like."""
    source.read("Outputs", {each: () for flow in flows for each in flow if each.layer})


def _before_padding(maker: Step | None) -> Value | None:
    """The input of a step that only pads the axes after the channels, as a window itself does."""
    if maker is None or maker.node.full_name != "Pad" or maker.node.get("mode") == b"wrap":
        return None
    try:
        fits = all(axis >= 2 and min(pads) >= 0 for axis, *pads in padding(maker.node))
    except (InputError, *MALFORMED):
        return None
    return maker.node.input(0) if fits else None


def _under_windows(source: Source, node: Node, plain: Node, onward: Links, before: Value | None) -> Links:
    """The links to a layer's `Inputs`, less those that windows do not allow. It sets `source.windows`."""
    assert source.layer
    layer, shape = source.layer, before.known_shape() if before else plain.shape(0)
    tensor: Tensor = next(each for each in layer.inputs if each.name == "Inputs")
    pads, kept, windows = plain.get("pads") or [0] * len(shape), [], {}
    for link in onward:
        axis = tensor.axes[link.axis]
        if len(axis) == 1:
            kept.append(link)
        elif node.operator == "DeformConv" or (size := shape[link.source_axis]) == 1:
            continue
        elif _slides(axis, layer.sizes):
            kept.append(link._replace(size=size))
            windows[link.axis] = size
        elif size == link.size == axis_width(axis, layer.sizes) and not pads[link.source_axis - 2]:
            kept.append(link)
    source.windows = windows
    return tuple(kept)


def _slides(axis: Axis, sizes: Mapping[str, int]) -> bool:
    """Whether a window is more than one dimension without a stride."""
    return [step for name, step in axis if sizes[name] > 1] not in ([], [1])

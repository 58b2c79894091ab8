"""The indices that a norm or a rotation keeps apart: those that no statistic or mixing runs over."""

from __future__ import annotations

from collections.abc import Callable

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, TensorShape
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.scheduling.data.graph import Link


def kept_apart(step: Step) -> Links | None:
    """The links of a step's result to itself that a loop may be shared over; None if the step is no norm."""
    node = step.node
    if node.operator not in _RULES or (node.operator == "BatchNormalization" and not _is_training(node)):
        return None
    try:
        shape, order = step.outputs[0].known_shape(), step.plain.order
        if order is None:
            return _RULES[node.operator](node, shape)
        plain = _RULES[node.operator](node, tuple(shape[order.index(axis)] for axis in range(len(shape))))
        return tuple(_factor(order.index(each.axis), each.size) for each in plain)
    except (InputError, *MALFORMED):
        return ()


def _is_training(node: Node) -> bool:
    return bool(node.get("training_mode")) or sum(node.outputs) > 1


def _factor(axis: int, size: int) -> Link:
    """The link of an axis's outermost factor."""
    return Link(axis, 1, axis, 1, size)


def _from_axis(node: Node, shape: TensorShape) -> Links:
    return links.in_place(shape, range(node.get("axis", -1) % len(shape), len(shape)))


def _groups(node: Node, shape: TensorShape) -> Links:
    """ONNX Runtime's has its channels last, unless it says otherwise."""
    axis = len(shape) - 1 if node.domain and node.get("channels_last", 1) else 1
    return links.in_place(shape[:1]) + _outermost(shape, axis, node.get("num_groups") or node.get("groups"))


def _outermost(shape: TensorShape, axis: int, parts: int) -> Links:
    return (_factor(axis, parts),) if parts > 1 and shape[axis] % parts == 0 else ()


def _rotation(node: Node, shape: TensorShape) -> Links:
    """It mixes the channels of a head. Heads that lie side by side stay apart, if their number is known."""
    heads = node.get("num_heads", 0)
    if node.operator == "RotaryEmbedding" and node.domain and not heads and node.given(2):
        heads = shape[-1] // (2 * node.shape(2)[-1])
    return links.in_place(shape, [-1]) + (_outermost(shape, 2, heads) if len(shape) == 3 else ())


_RULES: dict[str, Callable[[Node, TensorShape], Links]] = {
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _from_axis),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _from_axis),
    **dict.fromkeys(("GroupNormalization", "GroupNorm", "SkipGroupNorm"), _groups),
    **dict.fromkeys(("RotaryEmbedding", "MRotaryEmbedding"), _rotation),
    "GatedRMSNorm": _from_axis,
    "InstanceNormalization": lambda node, shape: links.in_place(shape[:2]),
    "BatchNormalization": lambda node, shape: links.in_place(shape[:2], [0]),
    "LpNormalization": lambda node, shape: links.in_place(shape, [node.get("axis", -1)]),
    "LRN": lambda node, shape: links.in_place(shape, [1]),
    "MeanVarianceNormalization": lambda node, shape: links.in_place(shape, node.get("axes", (0, 2, 3))),
    # Its scale comes from the range of the whole tensor.
    "DynamicQuantizeLinear": lambda node, shape: (),
}

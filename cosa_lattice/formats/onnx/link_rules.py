"""Which indices of its inputs each operator without MACs keeps, and where they go in its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.einsum import read_equation
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, TensorShape, Value
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.scheduling.data.graph import Link

Rule = Callable[[Node, TensorShape], Sequence[Links]]
"""From a node and the shape of its output, the links of its first inputs. Any that follow them have none."""


def links_of(step: Step, output: int = 0) -> dict[int, Links]:
    """By their places, the links from a step's inputs to one of its outputs. Any other input has none."""
    (node, operands, order), shape = step.plain, step.outputs[output].shape
    if shape is None or 0 in shape:
        return {}
    plain_shape = tuple(shape[order.index(axis)] for axis in range(len(shape))) if order else shape
    try:
        if node.full_name == "Split":
            found: Sequence[Links] = [_split(node, step.outputs, output)]
        elif node.full_name in RULES and (output == 0 or node.full_name in _WITH_A_SUM):
            found = RULES[node.full_name](node, plain_shape)
        else:
            return {}
    except (InputError, *MALFORMED):
        return {}
    if order:
        found = [links.composed(each, links.transposed(plain_shape, order)) for each in found]
    return {operand.place: operand.linked(each) for operand, each in zip(operands, found, strict=False)}


def _broadcasting(most: int | None) -> Rule:
    def rule(node: Node, result: TensorShape) -> list[Links]:
        return [links.broadcast((each and each.shape) or (), result) for each in node.inputs[:most]]

    return rule


def _reshape(node: Node, result: TensorShape) -> list[Links]:
    return [links.reshaped(node.shape(0), result)]


def _transpose(node: Node, result: TensorShape) -> list[Links]:
    return [links.transposed(node.shape(0), node.get("perm", reversed(range(len(result)))))]


def _part(shape: TensorShape, axis: int, start: int, size: int) -> Links:
    axis %= len(shape)
    return links.in_place(shape, [axis]) + links.sliced(axis, shape[axis], range(start, start + size))


def _split(node: Node, outputs: Sequence[Value], output: int) -> Links:
    axis = node.get("axis", 0)
    *before, size = (each.known_shape()[axis] for each in outputs[: output + 1])
    return _part(node.shape(0), axis, sum(before), size)


def _concat(node: Node, result: TensorShape) -> list[Links]:
    axis = node.get("axis")
    sizes = [node.shape(index)[axis] for index in range(len(node.inputs))]
    places = zip(accumulate(sizes, initial=0), sizes, strict=False)
    return [links.inverted(_part(result, axis, start, size)) if size else () for start, size in places]


def listed(node: Node, attribute: str, index: int, default: Sequence[int] = ()) -> Sequence[int]:
    """Numbers that early opsets give as an attribute, and later ones as an input."""
    if (given := node.given(index)) is None:
        return list(node.get(attribute, default))
    if (numbers := given.numbers) is None:
        raise InputError(f"its {attribute} depend on data")
    return numbers


def _slice(node: Node, result: TensorShape) -> list[Links]:
    shape, starts = node.shape(0), listed(node, "starts", 1)
    axes, steps = listed(node, "axes", 3, range(len(starts))), listed(node, "steps", 4, [1] * len(starts))
    found = links.in_place(shape, axes)
    for axis, start, end, step in zip(axes, starts, listed(node, "ends", 2), steps, strict=True):
        found += links.sliced(axis % len(shape), shape[axis], range(shape[axis])[start:end:step])
    return [found]


def _gather(node: Node, result: TensorShape) -> list[Links]:
    shape = node.shape(0)
    picked, added = node.get("axis", 0) % len(shape), len(result) - len(shape)
    others = (axis for axis in range(len(shape)) if axis != picked)
    return [links.whole(shape, ((axis, axis + added * (axis > picked)) for axis in others))]


def _tile(node: Node, result: TensorShape) -> list[Links]:
    sizes = enumerate(zip(node.shape(0), result, strict=True))
    return [tuple(Link(axis, 1, axis, tiled // size, size) for axis, (size, tiled) in sizes if size > 1)]


def padding(node: Node) -> Iterator[tuple[int, int, int]]:
    """Each axis that a `Pad` changes, with what it adds before and after."""
    rank, pads = len(node.shape(0)), listed(node, "pads", 1)
    axes = listed(node, "axes", 3, range(rank))
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        if before or after:
            yield axis % rank, before, after


def _pad(node: Node, result: TensorShape) -> list[Links]:
    return [links.in_place(node.shape(0), (axis for axis, _, _ in padding(node)))]


def _resize(node: Node, result: TensorShape) -> list[Links]:
    """An axis that keeps its size is still resampled if its scale is not 1, or if it is cropped."""
    if node.get("coordinate_transformation_mode") == b"tf_crop_and_resize":
        return []
    shape, scales = node.shape(0), listed(node, "scales", 2 if node.opset > 10 else 1)
    scaled = zip(node.get("axes", range(len(shape))), scales, strict=False)
    changed = [axis for axis, size in enumerate(shape) if size != result[axis]]
    return [links.in_place(shape, [*changed, *(axis for axis, scale in scaled if scale != 1)])]


def _blocks(node: Node, result: TensorShape) -> list[Links]:
    """Between depth and space, the images and the blocks' rows and columns stay."""
    return [links.in_place(list(map(min, node.shape(0), result)), [1])]


def _einsum(node: Node, result: TensorShape) -> list[Links]:
    equation = read_equation(node)
    term = equation.terms[0]
    return [links.whole(node.shape(0), ((term.index(each), at) for at, each in enumerate(equation.output)))]


def _all_but_last(node: Node, result: TensorShape) -> list[Links]:
    return [links.in_place(node.shape(0), [-1])]


def _swiglu(node: Node, result: TensorShape) -> Sequence[Links]:
    return (_broadcasting(2) if node.given(1) else _all_but_last)(node, result)


def names(own: str, runtime: str = "") -> frozenset[str]:
    """The full names of some of ONNX's own operators, and of some of ONNX Runtime's."""
    return frozenset((*own.split(), *(f"com.microsoft.{name}" for name in runtime.split())))


READ_NO_ELEMENTS = names("Shape Size")
RESHAPES = names("Reshape Flatten Squeeze Unsqueeze", "ExpandDims")
# The second output that these may have is the sum before the norm.
_WITH_A_SUM = names("", "SkipLayerNormalization SkipSimplifiedLayerNormalization SkipGroupNorm")
# Their other inputs are parameters. What a norm or a rotation mixes is unlinked afterwards, by `norms`.
_OF_ONE_INPUT = names(
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid "
    "HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign "
    "Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu BitwiseNot Trilu Dropout Identity Cast "
    "CastLike QuantizeLinear DequantizeLinear DynamicQuantizeLinear RotaryEmbedding BatchNormalization "
    "GroupNormalization InstanceNormalization LayerNormalization LpNormalization LRN "
    "MeanVarianceNormalization RMSNormalization"
)
OF_ALL_INPUTS = names(
    "Add Sub Mul Div Mod Pow Max Min Mean Sum Where And Or Xor Equal Greater GreaterOrEqual Less LessOrEqual "
    "BitShift BitwiseAnd BitwiseOr BitwiseXor",
    "GatedAdd",
)
ELEMENTWISE = _OF_ONE_INPUT | OF_ALL_INPUTS | _WITH_A_SUM | names("", "SwiGLU")
"""The operators that combine their inputs word by word."""

RULES: dict[str, Rule] = {
    **dict.fromkeys(_OF_ONE_INPUT | {"Expand"}, _broadcasting(1)),
    **dict.fromkeys(_WITH_A_SUM - {"com.microsoft.SkipGroupNorm"}, _broadcasting(2)),
    **dict.fromkeys(OF_ALL_INPUTS, _broadcasting(None)),
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), _blocks),
    "Transpose": _transpose,
    "Concat": _concat,
    "Slice": _slice,
    "Gather": _gather,
    "Tile": _tile,
    "Pad": _pad,
    "Einsum": _einsum,
    "com.microsoft.SkipGroupNorm": _broadcasting(1),
    "com.microsoft.BiasSplitGelu": _all_but_last,
    "com.microsoft.SwiGLU": _swiglu,
}
"""The rule of each plain operator that has one, by its full name."""

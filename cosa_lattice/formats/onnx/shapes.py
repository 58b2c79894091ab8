"""The outputs of one node, from what is known of its inputs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

import numpy as np
import onnx
from onnx import helper

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.constants import as_proto, constant_outputs, evaluated
from cosa_lattice.formats.onnx.equivalents import EQUIVALENTS
from cosa_lattice.formats.onnx.nodes import MALFORMED, UNKNOWN, Node, TensorShape, Value
from cosa_lattice.formats.onnx.shape_rules import RULES

# With `ceil_mode`, runtimes drop a last window that starts in the padding. Only the newest schemas do too.
_POOLS = ("AveragePool", "LpPool", "MaxPool")


def outputs_of(node: Node) -> Sequence[Value]:
    """A node's first outputs. It raises an `InputError` that says why, if it can tell nothing of them."""
    try:
        if (constants := constant_outputs(node)) is not None:
            return constants
        if rule := RULES.get(node.full_name):
            return rule(node)
        if equivalent := EQUIVALENTS.get(node.full_name):
            shape = _inferred(equivalent.plain(node))[0].shape
            return [] if shape is None else [equivalent.output(node, shape)]
        return evaluated(node, _inferred(node))
    except InputError:
        raise
    except MALFORMED:
        raise InputError("its inputs or attributes are malformed") from None


def _inferred(node: Node) -> list[Value]:
    """The outputs by ONNX's own inference."""
    if not onnx.defs.has(node.operator, node.domain):
        raise InputError("the operator is not known")
    _check_windows(node)
    opset = node.opset
    # ONNX Runtime offers some operators, such as LayerNormalization, in opsets before ONNX had them.
    if node.full_name in _POOLS or not onnx.defs.has(node.operator, opset, node.domain):
        opset = onnx.defs.get_schema(node.operator, node.domain).since_version
    proto = as_proto(node)
    inputs = {name: value for name, value in zip(proto.input, node.inputs, strict=True) if value}
    try:
        types = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.operator, opset, node.domain),
            proto,
            {name: value.type for name, value in inputs.items()},
            {name: value.constant for name, value in inputs.items() if value.constant is not None},
            opset_imports=[helper.make_opsetid(node.domain, opset)],
        )
    except Exception as error:  # ONNX raises many kinds
        raise InputError(str(error).strip().partition("\n")[0]) from None
    outputs = [Value(types[name]) if name in types else UNKNOWN for name in proto.output]
    if (correct := _CORRECTIONS.get(node.full_name)) and (shape := outputs[0].shape) is not None:
        outputs[0] = Value.of_shape(correct(node, shape), outputs[0].element)
    return outputs


def _check_windows(node: Node) -> None:
    """Refuses what would crash the process inside the inference of some versions of ONNX."""
    if any(stride < 1 for stride in node.get("strides", ())):
        raise InputError("a stride is below 1")
    if node.operator in ("Conv", "ConvTranspose", "MaxUnpool"):
        first, second = node.shape(0), node.shape(1)
        if not 3 <= len(first) == len(second):
            raise InputError(f"its inputs {list(first)} and {list(second)} do not suit each other")


def _scaled(node: Node, inferred: TensorShape) -> TensorShape:
    """Runtimes scale in single precision, in which 60 times 0.7 is 42. ONNX's inference makes it 41."""
    given = node.given(2 if node.opset > 10 else 1)
    scales = given.numbers if given else node.get("scales")
    shape = list(inferred)
    for axis, scale in zip(node.get("axes", range(len(shape))), scales or (), strict=False):
        shape[axis] = int(np.float32(node.shape(0)[axis]) * np.float32(scale))
    return tuple(shape)


def _same_padded(node: Node, inferred: TensorShape) -> TensorShape:
    """Automatic padding takes up the `output_padding`, which ONNX's inference adds on top."""
    if not node.get("auto_pad", b"").startswith(b"SAME") or node.get("output_shape"):
        return inferred
    sizes = zip(inferred[2:], node.shape(0)[2:], node.get("strides") or repeat(1), strict=False)
    return (*inferred[:2], *(min(size, before * stride) for size, before, stride in sizes))


_CORRECTIONS = {"Resize": _scaled, "Upsample": _scaled, "ConvTranspose": _same_padded}

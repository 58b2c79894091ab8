"""Works out the small constants from which a graph computes its shapes.

Exports with dynamic axes compute shapes in more ways than ONNX's own inference follows.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from cosa_lattice.formats.onnx.nodes import MOST_ELEMENTS, Node, Value

# Their outputs' shapes depend on the elements, and are no larger than a few times the input.
_SELECTIONS = ("Compress", "NonZero", "Unique")
# These are not random, and their work is bounded by the sizes of their inputs and outputs.
_EVALUATED = frozenset(
    (
        *("Abs", "Add", "Ceil", "Clip", "Div", "Exp", "Floor", "Log", "Max", "Mean", "Min", "Mod", "Mul"),
        *("Neg", "Pow", "Reciprocal", "Relu", "Round", "Sign", "Sqrt", "Sub", "Sum", "Cast", "CastLike"),
        *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsInf", "IsNaN", "Where"),
        *("And", "Not", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor"),
        *("ArgMax", "ArgMin", "CumProd", "CumSum", "TopK", "OneHot", "ConstantOfShape", "Range"),
        *("ReduceL1", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"),
        *("Concat", "Expand", "Flatten", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose"),
        *("Unsqueeze", "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND", "Trilu"),
        *_SELECTIONS,
    )
)


def as_proto(node: Node) -> NodeProto:
    """The node as ONNX's own functions take it. Its inputs are `x0`, `x1`, ... and its outputs `y0`, ..."""
    inputs = [f"x{index}" if value else "" for index, value in enumerate(node.inputs)]
    outputs = [f"y{index}" if wanted else "" for index, wanted in enumerate(node.outputs)]
    proto = helper.make_node(node.operator, inputs, outputs, domain=node.domain)
    proto.attribute.extend(node.attributes.values())
    return proto


def constant_outputs(node: Node) -> list[Value] | None:
    """The outputs of a node that states a constant or a shape, or passes its input on; None for any other."""
    if node.domain:
        return None
    if node.operator == "Identity":
        return [node.input(0)]
    if node.operator in ("Shape", "Size") and (shape := node.input(0).shape) is not None:
        sizes = shape[node.get("start") : node.get("end")] if node.operator == "Shape" else math.prod(shape)
        return [Value.of_array(np.array(sizes, np.int64))]
    if node.operator == "Constant":
        (kind,) = node.attributes
        if kind == "value":
            return [Value.of_tensor(node.get(kind))]
        if kind.startswith(("value_int", "value_float")):
            return [Value.of_array(np.array(node.get(kind), np.int64 if "int" in kind else np.float32))]
    return None


def evaluated(node: Node, outputs: Sequence[Value]) -> Sequence[Value]:
    """`outputs` with their elements, if they are small and all the node's inputs are constants."""
    constants = {f"x{index}": value.constant for index, value in enumerate(node.inputs) if value}
    if node.operator == "CastLike":  # only the type of its second input matters
        constants["x1"] = helper.make_tensor("", node.input(1).element, [0], [])
    is_small = all(each.shape is not None and math.prod(each.shape) <= MOST_ELEMENTS for each in outputs)
    if node.full_name not in _EVALUATED or not (is_small or node.operator in _SELECTIONS):
        return outputs
    if any(tensor is None for tensor in constants.values()):
        return outputs
    from onnx.reference import ReferenceEvaluator

    proto = as_proto(node)
    ins, outs = (
        [helper.make_empty_tensor_value_info(name) for name in names] for names in (constants, proto.output)
    )
    try:
        feeds = {name: numpy_helper.to_array(tensor) for name, tensor in constants.items() if tensor}
        evaluator = ReferenceEvaluator(helper.make_graph([proto], "node", ins, outs), opsets={"": node.opset})
        with np.errstate(all="ignore"):
            results = [Value.of_array(result) for result in evaluator.run(None, feeds)]
    except Exception:  # ONNX raises many kinds; a layer that needed these elements is reported
        return outputs
    agree = len(results) == len(outputs) and all(
        each.shape in (None, result.shape) for each, result in zip(outputs, results, strict=True)
    )
    return results if agree else outputs

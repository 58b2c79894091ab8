"""Branches and loops. Their layers are counted where constants and shapes settle how often they run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx import GraphProto

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.nodes import MALFORMED, UNKNOWN, Node, Value, scalar
from cosa_lattice.formats.onnx.tally import Tally

Enter = Callable[[GraphProto, Sequence[Value]], tuple[list[Value], Tally]]
"""Goes through a node's graph once with these inputs, and gives its outputs and its nodes."""


def graphs_of(node: Node) -> list[GraphProto]:
    """The branches or the body that a node holds."""
    return [
        graph
        for each in node.attributes.values()
        for graph in ([each.g] if each.HasField("g") else each.graphs)
    ]


def follow(node: Node, enter: Enter, tally: Tally) -> list[Value]:
    """Adds a node that holds graphs to `tally`, and returns its first outputs."""
    if node.full_name not in _FOLLOWERS or (node.operator == "Scan" and node.opset < 9):
        computes = bool(node.domain) or any(enter(graph, ())[1].computes for graph in graphs_of(node))
        tally.skip(node, "the operator is not modelled" if computes else None)
        return []
    try:
        return _FOLLOWERS[node.full_name](node, enter, tally)
    except InputError:
        raise
    except MALFORMED:
        tally.skip(node, "its inputs or attributes are malformed")
        return []


def _if(node: Node, enter: Enter, tally: Tally) -> list[Value]:
    branches = node.get("else_branch"), node.get("then_branch")
    if (condition := scalar(node.given(0))) is not None:
        outputs, inner = enter(branches[bool(condition)], ())
        tally.include(inner)
        return outputs
    (first, one), (second, other) = (enter(branch, ()) for branch in branches)
    outputs = [_either(a, b) for a, b in zip(first, second, strict=True)]
    tally.skip(node, "data decides which branch runs" if one.computes or other.computes else None)
    return outputs


def _either(a: Value, b: Value) -> Value:
    """What is known of a tensor that is one of these two."""
    if (a.type, a.constant) == (b.type, b.constant):
        return replace(a)
    return Value(a.type) if _alike(a, b) else UNKNOWN


def _loop(node: Node, enter: Enter, tally: Tally) -> list[Value]:
    # The body is entered once for all passes, so it must not see the first pass's elements.
    carried = [Value((each or UNKNOWN).type) for each in node.inputs[2:]]
    true = Value.of_array(True)
    counter = Value.of_shape((), Value.of_array(0).element)
    (goes_on, *outputs), inner = enter(node.get("body"), [counter, true, *carried])
    starts, most = scalar(node.given(1) or true), scalar(node.given(0))
    passes = None
    if starts == 0 or (most is not None and most <= 0):
        passes = 0
    elif starts and (scalar(goes_on) or most == 1):
        passes = most
    return _repeated(node, carried, outputs, passes, inner, tally)


def _scan(node: Node, enter: Enter, tally: Tally) -> list[Value]:
    inputs, scanned = [each or UNKNOWN for each in node.inputs], node.get("num_scan_inputs")
    carried = [Value(each.type) for each in inputs[:-scanned]]
    passes, slices = None, []
    for value, axis in zip(inputs[-scanned:], node.get("scan_input_axes", [0] * scanned), strict=True):
        shape = None if value.shape is None else list(value.shape)
        passes = shape.pop(axis) if shape else passes
        slices.append(Value.of_shape(shape, value.element))
    outputs, inner = enter(node.get("body"), [*carried, *slices])
    return _repeated(node, carried, outputs, passes, inner, tally)


def _repeated(
    node: Node, carried: list[Value], outputs: list[Value], passes: int | None, body: Tally, tally: Tally
) -> list[Value]:
    """The outputs of a loop whose first pass takes `carried` and gives `outputs`, the carried ones first."""
    last, gathered = outputs[: len(carried)], outputs[len(carried) :]
    is_steady = all(a.type == b.type or _alike(a, b) for a, b in zip(carried, last, strict=True))
    if not is_steady and passes not in (0, 1):
        tally.skip(node, "its shapes change from one pass to the next" if body.computes else None)
        return []
    if passes is None:
        tally.skip(node, "data decides how often it runs" if body.computes else None)
        return carried
    stacks = []
    for value, axis in zip(gathered, node.get("scan_output_axes", [0] * len(gathered)), strict=True):
        shape = None if value.shape is None else list(value.shape)
        if shape is not None:
            shape.insert(axis % (len(shape) + 1), passes)
        stacks.append(Value.of_shape(shape, value.element))
    tally.include(body, passes)
    return [*(last if passes == 1 else carried), *stacks]


def _alike(a: Value, b: Value) -> bool:
    return a.shape is not None and a.shape == b.shape


_FOLLOWERS = {"If": _if, "Loop": _loop, "Scan": _scan}

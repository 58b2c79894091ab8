"""Finds the keys and values that are copied for each query head of a group, and counts them once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce

from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.link_rules import RESHAPES, links_of, names
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import TensorShape, Value
from cosa_lattice.formats.onnx.products import matmul
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.scheduling.data.graph import Link

_OF_FIRST_INPUT = RESHAPES | names("Transpose Slice Expand Tile Cast CastLike Identity Gather")
_OF_ALL_INPUTS = names("Add Sub Mul Div Concat")
_QUANTISERS = names("QuantizeLinear DequantizeLinear DynamicQuantizeLinear")


def with_shared_heads(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps, where a matrix product takes as rows the batches for which its second operand is a copy."""
    # The indices along which a tensor only repeats itself, each as a link to itself.
    repeats: dict[Value, Links] = {}
    for step in steps:
        if not step.layers:
            if found := _repeats(step, repeats):
                repeats[step.outputs[0]] = found
        elif any(each in repeats for each in step.reads) and step.plain.node.operator == "MatMul":
            node, (_, right), _ = step.plain
            shared = _moved(repeats.get(step.node.input(right.place), ()), right.linked(None))
            layer = replace(matmul(node, shared), count=step.count)
            step = replace(step, layers=(layer,), shared=shared)
        yield step


def _repeats(step: Step, repeats: dict[Value, Links]) -> Links:
    node = step.node
    name = node.operator if node.operator in _QUANTISERS else node.full_name
    if name not in ("Expand", "Tile", "Gather") and not any(each in repeats for each in node.inputs):
        return ()
    shape = step.outputs[0].shape if step.outputs else None
    if not shape or not (found := links_of(step)):
        return ()
    if name in _OF_ALL_INPUTS:
        inputs = list(enumerate(node.inputs))
    elif name in _OF_FIRST_INPUT or (name in _QUANTISERS and all(map(_is_scalar, node.inputs[1:]))):
        inputs = [(0, node.input(0))]
    else:
        return ()
    each_input = []
    for place, value in inputs:
        if value is None or value.shape is None:
            return ()
        own = _moved(repeats.get(value, ()), found.get(place, ()))
        each_input.append(own + _copies(step, value.shape, shape))
    return reduce(links.composed, each_input)


def _is_scalar(value: Value | None) -> bool:
    return value is None or value.shape in ((), (1,))


def _copies(step: Step, shape: TensorShape, result: TensorShape) -> Links:
    """The indices along which the step itself copies an input of this shape."""
    node = step.node
    if node.operator == "Gather":
        return _gathered_copies(node.get("axis", 0) % len(shape), shape, node.input(1))
    if node.operator not in ("Expand", "Tile", "Add", "Sub", "Mul", "Div"):
        return ()
    sizes = enumerate(zip((1,) * (len(result) - len(shape)) + shape, result, strict=True))
    return tuple(Link(axis, 1, axis, 1, new // old) for axis, (old, new) in sizes if new > old)


def _gathered_copies(axis: int, shape: TensorShape, picks: Value) -> Links:
    """One way to export `repeat_interleave` picks 0, 0, 1, 1, ..."""
    size, numbers = shape[axis], picks.numbers or []
    times = len(numbers) // size if size and picks.shape == (len(numbers),) else 0
    if times > 1 and numbers == [each for each in range(size) for _ in range(times)]:
        return (Link(axis, size, axis, size, times),)
    return ()


def _moved(repeats: Links, by: Links) -> Links:
    return tuple(Link(*each[2:4], *each[2:]) for each in links.composed(repeats, by))

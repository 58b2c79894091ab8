"""The plain steps that stand for one fused operator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from onnx import helper

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.nodes import Node, Value
from cosa_lattice.formats.onnx.products import layers_of
from cosa_lattice.formats.onnx.shapes import outputs_of
from cosa_lattice.formats.onnx.steps import Step, carrying

_OPSET = 21


class Expansion:
    """The steps of one node, which each method adds to. Their names begin with the node's."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.steps: list[Step] = []

    def _node(self, operator: str, name: str, inputs: Sequence[Value | None], **attributes: Any) -> Node:
        domain, _, operator = operator.rpartition(".")
        made = {key: helper.make_attribute(key, value) for key, value in attributes.items()}
        return Node(f"{self.node.name}/{name}", domain, operator, _OPSET, made, tuple(inputs))

    def step(
        self,
        operator: str,
        inputs: Sequence[Value],
        shape: Sequence[int] | None = None,
        element: int | None = None,
        **attributes: Any,
    ) -> Value:
        """Adds an operator without MACs. By default its output has the shape and type of its first input."""
        output = Value.of_shape(inputs[0].shape if shape is None else shape, element or inputs[0].element)
        self.steps.append(Step(self._node(operator, operator.lower(), inputs, **attributes), (output,)))
        return output

    def product(self, operator: str, name: str, inputs: Sequence[Value | None], **attributes: Any) -> Value:
        """Adds a product. Its operands may differ in type, and its output is of floats."""
        node = self._node(operator, name, inputs, **attributes)
        floats = replace(node, inputs=tuple(each and Value.of_shape(each.known_shape()) for each in inputs))
        output = Value.of_shape(outputs_of(floats)[0].known_shape())
        self.steps.append(Step(node, (output,), tuple(layers_of(floats))))
        return output

    def made_from(self, inputs: Sequence[Value], shape: Sequence[int], element: int | None = None) -> Value:
        """Adds a step that keeps no index of its inputs."""
        output = Value.of_shape(shape, element or inputs[0].element)
        self.steps.append(carrying(tuple(inputs), output))
        return output

    def reshape(self, value: Value, *shape: int) -> Value:
        """The same elements under another shape."""
        if math.prod(shape) != math.prod(value.known_shape()):
            raise InputError(f"its tensor of shape {list(value.known_shape())} does not suit its heads")
        return self.step("Reshape", [value], shape)

    def transpose(self, value: Value, *order: int) -> Value:
        """The tensor with its axes in this order."""
        return self.step("Transpose", [value], [value.known_shape()[axis] for axis in order], perm=order)

    def split(self, value: Value, axis: int, sizes: Sequence[int]) -> tuple[Value, ...]:
        """The parts of these sizes along an axis."""
        shape = value.known_shape()
        if sum(sizes) != shape[axis]:
            raise InputError(f"its tensor of shape {list(shape)} does not suit its heads")
        parts = tuple(
            Value.of_shape([*shape[:axis], size, *shape[axis + 1 :]], value.element) for size in sizes
        )
        self.steps.append(Step(self._node("Split", "split", [value], axis=axis), parts))
        return parts

    def concat(self, first: Value, second: Value, axis: int) -> Value:
        """One tensor after the other along an axis."""
        a, b = first.known_shape(), second.known_shape()
        if (a[:axis], a[axis + 1 :]) != (b[:axis], b[axis + 1 :]):
            raise InputError(f"its tensors of shapes {list(a)} and {list(b)} do not suit each other")
        return self.step("Concat", [first, second], [*a[:axis], a[axis] + b[axis], *a[axis + 1 :]], axis=axis)

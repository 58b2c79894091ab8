"""A node as the walk met it, with its outputs and its layers."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.equivalents import EQUIVALENTS, Operand
from cosa_lattice.formats.onnx.links import Links
from cosa_lattice.formats.onnx.nodes import MALFORMED, Node, Value
from cosa_lattice.scheduling.data.workload import Workload


class Plain(NamedTuple):
    """A step as a plain operator.

    Attributes:
        node: The plain operator's node.
        operands: Which of the step's inputs each of that node's is.
        order: For each axis of the step's output, that of the plain one; None if they are the same.
    """

    node: Node
    operands: list[Operand]
    order: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Step:
    """One node of the model. The steps that share a `Value` are those that write and read that tensor.

    Attributes:
        node: The node.
        outputs: Its outputs.
        layers: Its layers, if it is a product.
        count: How often the loops around it run it.
        captured: For a branch or a loop, all that the graphs inside it read and give.
        repeats_layers: Whether it is a loop with a layer inside.
        shared: For a matrix product, the indices along which its second operand only repeats itself.
    """

    node: Node
    outputs: tuple[Value, ...]
    layers: tuple[Workload, ...] = ()
    count: int = 1
    captured: tuple[Value, ...] = ()
    repeats_layers: bool = False
    shared: Links = ()

    @property
    def reads(self) -> list[Value]:
        """Every tensor that its outputs may depend on."""
        return [*filter(None, self.node.inputs), *self.captured]

    @cached_property
    def plain(self) -> Plain:
        """The step as its plain equivalent, or as it is if it has none or its shapes are unknown."""
        node = self.node
        if equivalent := EQUIVALENTS.get(node.full_name):
            try:
                operands = equivalent.plain_operands(node)
                order = equivalent.output_order(node, len(operands[0].shape))
                return Plain(equivalent.plain(node), operands, order)
            except (InputError, *MALFORMED):
                pass
        inputs = enumerate(node.inputs)
        return Plain(node, [Operand(index, (each and each.shape) or ()) for index, each in inputs])


def carrying(inputs: tuple[Value, ...], output: Value) -> Step:
    """A step of which nothing is known but that it makes `output` from `inputs`."""
    return Step(Node("", "", "", 1, {}, inputs), (output,))

"""Makes inputs of the graph for the constants that are real parts of operands, and tells weights apart."""

from __future__ import annotations

from collections.abc import Callable, Collection

from onnx import TensorProto

from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.link_rules import links_of
from cosa_lattice.formats.onnx.nodes import Value
from cosa_lattice.formats.onnx.products import operand_names
from cosa_lattice.formats.onnx.sources import Flow, Source, through, united
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.formats.onnx.weights import GATHERS, Weights, size

NO_DATA = (TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING)
"""Tensors of these types are tokens, positions and masks, which are no layer's operands."""


class ConstantParts:
    """The flows of such constants. Without them, an operand would seem to come wholly from its layer."""

    def __init__(self, weights: Weights, flow_of: Callable[[Value | None], Flow]) -> None:
        self._weights, self._flow_of = weights, flow_of
        self._inputs: dict[Value, Flow] = {}

    def combined(self, step: Step, activations: Collection[int]) -> dict[int, Flow]:
        """By their places, the constants that an elementwise step combines with the `activations`."""
        places = self._weights.combined(step, activations)
        found = links_of(step) if places else {}
        return {at: through(self._input(step, step.node.input(at)), found.get(at, ())) for at in places}

    def moved(self, step: Step) -> Flow:
        """What a step concatenates, picks from or writes into, that comes from no layer and no input."""
        node, result, name = step.node, step.outputs[0], step.plain.node.full_name
        if result.element in NO_DATA:
            return {}
        if name in GATHERS:  # only what is picked is read
            return {} if self._flow_of(node.input(0)) or not size(result) else self._input(step, result)
        parts = [
            (each.place, value)
            for each in step.plain.operands[: None if name == "Concat" else 1]
            if (value := node.given(each.place)) and size(value) and not self._flow_of(value)
        ]
        found = links_of(step) if parts else {}
        return united(through(self._input(step, value), found.get(place, ())) for place, value in parts)

    def weights_of(self, step: Step) -> tuple[str, ...]:
        """The operands of a product that are constants, or else one that is made from constants."""
        places = zip(operand_names(step.layers[0]), step.plain.operands, strict=False)
        values = {name: step.node.given(operand.place) for name, operand in places}
        if constants := tuple(name for name, value in values.items() if self._weights.is_constant(value)):
            return constants if len(constants) < len(values) else ()
        # An input that nothing else reads may be weights itself.
        second = self._flow_of(values.get("Weights"))
        if all(each.is_fresh and not each.is_constant for each in second):
            return ()
        return tuple(name for name, value in values.items() if self._weights.is_derived(value))[-1:]

    def _input(self, step: Step, value: Value) -> Flow:
        if value not in self._inputs:
            shape = value.known_shape()
            source = Source(f"{step.node.name}.constant", shape, is_lookup=True, is_constant=True)
            self._inputs[value] = {source: links.in_place(shape)}
        return self._inputs[value]

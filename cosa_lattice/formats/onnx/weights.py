"""Which tensors of a model are constants or weights, and where one is a real part of an operand."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from onnx import TensorProto

from cosa_lattice.formats.onnx import links
from cosa_lattice.formats.onnx.elementwise import REDUCTIONS, SOFTMAXES
from cosa_lattice.formats.onnx.link_rules import ELEMENTWISE, OF_ALL_INPUTS, READ_NO_ELEMENTS, RULES, names
from cosa_lattice.formats.onnx.nodes import Value
from cosa_lattice.formats.onnx.steps import Step

GATHERS = names("Gather GatherElements GatherND", "GatherND GatherBlockQuantized")
_PASSING = RULES.keys() | REDUCTIONS | GATHERS | {"Split"}
_NEAR = 4  # the most steps between a mask and its softmax


class Weights:
    """The constants of a model, and the weights that it picks from them or modulates as it runs."""

    def __init__(self, steps: Sequence[Step], initializers: Iterable[Value]) -> None:
        # The words that the model stores for each constant. One that is expanded has fewer than its shape.
        self._stored = {each: size(each) for each in initializers}
        self._derived: set[Value] = set()
        self._makers = {value: step for step in reversed(steps) for value in step.outputs}
        self._readers: defaultdict[Value, list[Step]] = defaultdict(list)
        for step in steps:
            reads = [] if step.node.full_name in READ_NO_ELEMENTS else step.reads
            for each in reads:
                self._readers[each].append(step)
            if all(map(self.is_constant, reads)):
                words = sum(self._stored[each] for each in reads) if reads else math.inf
                for each in step.outputs:
                    self._stored.setdefault(each, int(min(size(each), words)))

    def is_constant(self, value: Value | None) -> bool:
        """Whether a tensor depends on no element of the model's inputs."""
        return value in self._stored

    def is_derived(self, value: Value | None) -> bool:
        """Whether a tensor is constants that activations have picked or modulated."""
        return value in self._derived

    def follow(self, step: Step) -> None:
        """Takes note of a step without MACs that reads activations."""
        name = step.plain.node.full_name
        operands = [step.node.given(each.place) for each in step.plain.operands]
        if name in OF_ALL_INPUTS or name == "Concat":
            given = [each for each in operands if each]
            largest = 1 if name == "Concat" else max(map(size, given))
            operands = [each for each in given if size(each) >= largest]
        else:
            operands = operands[:1] if name in _PASSING | ELEMENTWISE else []
        if operands and all(self.is_constant(each) or self.is_derived(each) for each in operands):
            self._derived.update(step.outputs)

    def combined(self, step: Step, activations: Collection[int]) -> list[int]:
        """The places of the constants that an elementwise step combines with the `activations`.

        Left out are those that fold: a bias or a scale along one axis or of few words, a mask, and the
        tables of a rotation.
        """
        node, result = step.node, step.outputs[0].shape
        if step.plain.node.full_name not in OF_ALL_INPUTS or result is None:
            return []
        covered = {each.axis for place in activations for each in links.broadcast(node.shape(place), result)}
        places = []
        for place, shape, _ in step.plain.operands:
            value, axes = node.given(place), {each.axis for each in links.broadcast(shape, result)}
            is_table = value and self.is_constant(value) and value.element != TensorProto.BOOL
            if value and is_table and place not in activations and len(axes) > 1:
                words = self._stored[value]
                if words == math.prod(result) or (words == size(value) and not axes <= covered):
                    places.append(place)
        return [] if places and (self._masks(step) or self._is_rotated(step)) else places

    def is_sum_of_products(self, step: Step) -> bool:
        """Whether a step adds or subtracts the results of two `Mul`s, as a rotation does."""
        makers = map(self._makers.get, step.reads)
        is_sum = step.node.full_name in ("Add", "Sub")
        return is_sum and all(each and each.node.full_name == "Mul" for each in makers)

    def _is_rotated(self, step: Step) -> bool:
        """Whether it is one of two products of an activation and a table, which are then added."""
        return any(
            self.is_sum_of_products(reader)
            and all(self._scales_activation(self._makers[each]) for each in reader.reads)
            for reader in self._readers[step.outputs[0]]
        )

    def _scales_activation(self, step: Step) -> bool:
        tables = [each for each in step.reads if self.is_constant(each)]
        others = [each for each in step.reads if each not in tables]
        return bool(tables) and any(size(each) == size(step.outputs[0]) for each in others)

    def _masks(self, step: Step) -> bool:
        """Whether its result goes on to a softmax, by way of no layer."""
        for _ in range(_NEAR):
            readers = self._readers[step.outputs[0]]
            if any(each.node.full_name in SOFTMAXES for each in readers):
                return True
            if len(readers) != 1 or readers[0].layers or not readers[0].outputs:
                break
            step = readers[0]
        return False


def size(value: Value) -> int:
    """The elements of a tensor; 0 if its shape is unknown."""
    return 0 if value.shape is None else math.prod(value.shape)

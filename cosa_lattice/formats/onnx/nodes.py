"""A node of an ONNX graph, with what is known of its tensors without running the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from onnx import AttributeProto, TensorProto, TypeProto, helper, numpy_helper

from cosa_lattice.errors import InputError

TensorShape = tuple[int, ...]

# Shapes are computed from a few numbers. Anything larger is data, whose elements are never needed.
MOST_ELEMENTS = 4096


@dataclass(frozen=True, eq=False)
class Value:
    """What is known of one tensor. Every node that writes or reads the tensor has this very object.

    Attributes:
        type: Its ONNX type, in which any size may be unknown.
        constant: Its elements, if it is small and they do not depend on the model's inputs.
        lost_at: Where its shape is unknown, the place at which that began.
    """

    type: TypeProto
    constant: TensorProto | None = None
    lost_at: str = ""

    @staticmethod
    def of_shape(shape: Iterable[int] | None, element: int = TensorProto.FLOAT) -> Value:
        """A tensor of this shape and element type, whose elements are unknown."""
        return Value(helper.make_tensor_type_proto(element, None if shape is None else list(shape)))

    @staticmethod
    def of_tensor(tensor: TensorProto) -> Value:
        """A tensor that is stored in the model, or that was worked out from such tensors."""
        is_small = math.prod(tensor.dims) <= MOST_ELEMENTS and tensor.data_location != TensorProto.EXTERNAL
        return Value(Value.of_shape(tensor.dims, tensor.data_type).type, tensor if is_small else None)

    @staticmethod
    def of_array(elements: Any) -> Value:
        """A constant with these elements."""
        return Value.of_tensor(numpy_helper.from_array(np.asarray(elements)))

    @cached_property
    def shape(self) -> TensorShape | None:
        """Its sizes; None if any is unknown."""
        tensor = self.type.tensor_type
        known = all(each.HasField("dim_value") and each.dim_value >= 0 for each in tensor.shape.dim)
        return (
            tuple(each.dim_value for each in tensor.shape.dim) if known and tensor.HasField("shape") else None
        )

    @property
    def element(self) -> int:
        """ONNX's number for the type of its elements."""
        return int(self.type.tensor_type.elem_type)

    @property
    def numbers(self) -> list[Any] | None:
        """Its elements in one list; None if they are unknown, or stored in a form that cannot be read."""
        try:
            return (
                None if self.constant is None else list(numpy_helper.to_array(self.constant).ravel().tolist())
            )
        except (KeyError, TypeError, ValueError):
            return None

    def known_shape(self) -> TensorShape:
        """Its sizes. It raises an `InputError` that says where they were lost, if they were."""
        if self.shape is None:
            raise InputError("its shapes are unknown" + (f", after {self.lost_at}" if self.lost_at else ""))
        return self.shape


UNKNOWN = Value.of_shape(None)


def scalar(value: Value | None) -> int | None:
    """The number that an input holds; None if it is left out, or depends on data."""
    numbers = value.numbers if value else None
    return int(numbers[0]) if numbers else None


@dataclass(frozen=True)
class Node:
    """One use of an operator.

    Attributes:
        name: What a layer or a warning calls it.
        domain: The operator's domain, which is empty for ONNX's own.
        operator: The operator's name.
        opset: The version of the domain.
        attributes: Its attributes by name, with those of an enclosing function filled in.
        inputs: Its inputs, with None for one that is left out.
        outputs: For each output, whether it is asked for.
    """

    name: str
    domain: str
    operator: str
    opset: int
    attributes: Mapping[str, AttributeProto]
    inputs: tuple[Value | None, ...]
    outputs: tuple[bool, ...] = (True,)

    @cached_property
    def full_name(self) -> str:
        """The operator's name after its domain, as in `com.microsoft.QGemm`; ONNX's own have none."""
        return f"{self.domain}.{self.operator}" if self.domain else self.operator

    def get(self, attribute: str, default: Any = None) -> Any:
        """An attribute's value, or `default` if the node does not set it."""
        return (
            helper.get_attribute_value(self.attributes[attribute])
            if attribute in self.attributes
            else default
        )

    def given(self, index: int) -> Value | None:
        """An optional input; None if it is left out."""
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int) -> Value:
        """An input that the operator requires."""
        if (value := self.given(index)) is None:
            raise InputError(f"its input {index} is missing")
        return value

    def shape(self, index: int) -> TensorShape:
        """The shape of an input that the operator requires."""
        return self.input(index).known_shape()


# What reading the attributes and inputs of a node that breaks its operator's rules can raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)

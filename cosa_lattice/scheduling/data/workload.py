"""One layer: loop dimensions, the tensors that it reads, and the one that it accumulates into."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.field_types import check_field_types

Axis = tuple[tuple[str, int], ...]
"""A tensor's index, as (dimension, coefficient) terms: `2*P + R` is `(("P", 2), ("R", 1))`."""

ROLES = ("Weights", "Inputs", "Outputs")
# Past this, a cost could overflow a float.
_MOST_BITS = 256


def axis_width(axis: Axis, extents: Mapping[str, int]) -> int:
    """How many positions the axis spans, gaps included."""
    return 1 + sum(coefficient * (extents[dimension] - 1) for dimension, coefficient in axis)


def overlaps(axis: Axis, sizes: Mapping[str, int]) -> bool:
    """Whether different steps of an axis's dimensions may reach one position."""
    reached = 1
    for stride, size in sorted((stride, sizes[name]) for name, stride in axis if sizes[name] > 1):
        if stride < reached:
            return True
        reached += stride * (size - 1)
    return False


def is_plain(axis: Axis) -> bool:
    """Whether an axis is one dimension with no stride, so that its width is that dimension's extent."""
    return len(axis) == 1 and axis[0][1] == 1


@dataclass(frozen=True)
class Tensor:
    """An array that a layer reads or accumulates into.

    Args:
        name: What constraints, mappings and results call it.
        axes: Its indices, each as (dimension, coefficient) terms: `2*P + R` is `(("P", 2), ("R", 1))`.
        bits: The width of one element, which may be fractional. Without it, an element is one word of
            whichever level holds it.
        home: The name of the level at which an input starts or the output ends, and which holds all of it.
            By default it is the outermost level that the design's constraints let it be at.
    """

    name: str
    axes: tuple[Axis, ...]
    bits: float | None = None
    home: str | None = None

    def __post_init__(self) -> None:
        check_field_types(self)
        if self.bits is not None and not 1 <= self.bits < math.inf:
            raise InputError(f"tensor {self.name} is {self.bits} bits wide; give 1 or more")
        terms = [term for axis in self.axes for term in axis]
        if len(self.dimensions) < len(terms):
            raise InputError(f"tensor {self.name} uses one dimension twice; each may index it once")
        if any(coefficient < 1 for _, coefficient in terms):
            raise InputError(f"tensor {self.name} has a stride or dilation below 1; give 1 or more")

    @property
    def dimensions(self) -> frozenset[str]:
        """The dimensions that index it."""
        return frozenset(dimension for axis in self.axes for dimension, _ in axis)

    def words(self, extents: Mapping[str, int]) -> int:
        """The size of the tile that loops of these extents cover."""
        return math.prod(axis_width(axis, extents) for axis in self.axes)


@dataclass(frozen=True)
class Workload:
    """One layer: a nest of loops that multiplies its inputs and accumulates into its output.

    Args:
        name: What results call it.
        sizes: The size of each dimension, in their order.
        inputs: The tensors that it reads.
        output: The tensor that it accumulates into.
        count: How many times it occurs in the network.
    """

    name: str
    sizes: Mapping[str, int]
    inputs: tuple[Tensor, ...]
    output: Tensor
    count: int = 1

    def __post_init__(self) -> None:
        check_field_types(self)
        if not self.sizes or not self.inputs:
            raise InputError(f"layer {self.name} needs at least one dimension and one input")
        if self.count < 1:
            raise InputError(f"layer {self.name} has count {self.count}; give 1 or more")
        for dimension, size in self.sizes.items():
            if size < 1:
                raise InputError(f"layer {self.name} has {dimension}={size}; a size is 1 or more")
        if len({tensor.name for tensor in self.tensors}) < len(self.tensors):
            raise InputError(f"layer {self.name} has two tensors of one name; rename one")
        for tensor in self.tensors:
            if unknown := sorted(tensor.dimensions - self.sizes.keys()):
                raise InputError(
                    f"layer {self.name} gives no size for {', '.join(unknown)}, which {tensor.name} uses"
                )
        if max(self.macs, *(tensor.words(self.sizes) for tensor in self.tensors)) > 2**_MOST_BITS:
            raise InputError(f"layer {self.name} has over 2^{_MOST_BITS} MACs or words; check its sizes")

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """The inputs, and then the output."""
        return (*self.inputs, self.output)

    @property
    def macs(self) -> int:
        """The multiply-accumulates of one occurrence."""
        return math.prod(self.sizes.values())

    @cached_property
    def summed(self) -> frozenset[str]:
        """The dimensions whose different steps add to one element of the output."""
        apart = [axis for axis in self.output.axes if not overlaps(axis, self.sizes)]
        return frozenset(self.sizes) - {name for axis in apart for name, _ in axis}

    @property
    def shape(self) -> Hashable:
        """A key that is equal for layers that differ only in name and count."""
        return (tuple(sorted(self.sizes.items())), self.inputs, self.output)

    def tensors_called(self, name: str) -> tuple[Tensor, ...]:
        """The tensor of that name, in any letter case, or else those in that role.

        Roles let one accelerator serve layers that name their tensors freely: `Outputs` is the output,
        `Weights` the second input, and `Inputs` every other one.
        """
        exact = tuple(tensor for tensor in self.tensors if tensor.name == name)
        alike = tuple(tensor for tensor in self.tensors if tensor.name.lower() == name.lower())
        return exact or alike or tuple(tensor for tensor in self.tensors if self.role(tensor) == name.title())

    def role(self, tensor: Tensor) -> str:
        """Which of `Weights`, `Inputs` and `Outputs` a tensor is."""
        if tensor == self.output:
            return "Outputs"
        if tensor.name.title() in ("Weights", "Inputs"):
            return tensor.name.title()
        names = [each.name.title() for each in self.inputs]
        if "Weights" in names:
            return "Inputs"
        return "Weights" if self.inputs.index(tensor) == (0 if names[1:2] == ["Inputs"] else 1) else "Inputs"

"""Dataflow constraints: what a user fixes about a mapping.

Tensors and dimensions go by name or role. A dimension that a layer lacks counts as one of size 1, so one
set of constraints serves a whole network.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.scheduling.data.field_types import check_field_types

LoopKind = Literal["temporal", "spatial"]


@dataclass(frozen=True)
class BaseConstraint:
    """What every dataflow constraint has: the file and line that it was read from."""

    origin: Origin | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Factor(BaseConstraint):
    """A constraint that fixes or bounds the size of one loop.

    Args:
        level: The level's name.
        kind: `temporal` or `spatial`.
        dimension: The dimension that the loop runs over, by name or role.
        size: A number, or `None` for the whole dimension.
        relation: `=`, `<=` or `>=`: how the loop's size compares with it.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    kind: LoopKind
    dimension: str
    size: int | None
    relation: Literal["=", "<=", ">="] = "="

    def __post_init__(self) -> None:
        check_field_types(self)
        if self.size is not None and self.size < 1:
            raise InputError(f"{self}: a factor is 1 or more", self.origin)

    def __str__(self) -> str:
        size = "whole" if self.size is None else self.size
        return f"{self.level} {self.kind} {self.dimension}{self.relation}{size}"

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The dimensions whose loops it multiplies."""
        return (self.dimension,)


@dataclass(frozen=True)
class JointFactor(Factor):
    """A `Factor` on a role that several of a layer's dimensions share, for the product of their loops."""

    parts: tuple[str, ...] = field(kw_only=True)

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The dimensions whose loops it multiplies."""
        return self.parts


@dataclass(frozen=True)
class LoopOrder(BaseConstraint):
    """A constraint on the order of a level's temporal loops.

    Args:
        level: The level's name.
        innermost: Its innermost loops, innermost first. The dimensions not listed go outside them.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    innermost: tuple[str, ...]

    def __post_init__(self) -> None:
        check_field_types(self)
        _refuse_repeats(self, self.innermost)

    def __str__(self) -> str:
        return f"{self.level} loop order {' '.join(self.innermost)}"


@dataclass(frozen=True)
class Split(BaseConstraint):
    """A constraint on which dimensions lie along the X and the Y of a mesh: Timeloop's spatial permutation.

    Args:
        level: The level's name.
        order: The dimensions that come first. Those not listed follow in any order.
        split: How many lie along X; the rest lie along Y. With `None` it may fall anywhere.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    order: tuple[str, ...]
    split: int | None = None

    def __post_init__(self) -> None:
        check_field_types(self)
        _refuse_repeats(self, self.order)
        if self.split is not None and self.split < 0:
            raise InputError(f"{self}: a split is 0 or more", self.origin)

    def __str__(self) -> str:
        split = "" if self.split is None else f" split {self.split}"
        return f"{self.level} spatial order {' '.join(self.order)}{split}"


@dataclass(frozen=True)
class Keep(BaseConstraint):
    """A constraint that a level keeps a tensor, or that the tensor bypasses it.

    Args:
        level: The level's name.
        tensor: The tensor's name or role.
        kept: False for a bypass.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    tensor: str
    kept: bool = True

    def __post_init__(self) -> None:
        check_field_types(self)

    def __str__(self) -> str:
        return f"{self.level} {'keeps' if self.kept else 'bypasses'} {self.tensor}"


@dataclass(frozen=True)
class KeepOnly(BaseConstraint):
    """A constraint that a level keeps some tensors, and that every other one bypasses it.

    Args:
        level: The level's name.
        tensors: Their names or roles.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    tensors: tuple[str, ...]

    def __post_init__(self) -> None:
        check_field_types(self)

    def __str__(self) -> str:
        return f"{self.level} keeps only {', '.join(self.tensors) or 'nothing'}"


@dataclass(frozen=True)
class CapacityShare(BaseConstraint):
    """A constraint on how much of a level one tensor's tile takes.

    Args:
        level: The level's name.
        tensor: The tensor's name or role.
        fraction: The most that it takes of the usable capacity.
        origin: The file and line that it was read from, for messages.
    """

    level: str
    tensor: str
    fraction: float

    def __post_init__(self) -> None:
        check_field_types(self)
        if not 0 < self.fraction <= 1:
            raise InputError(f"{self}: a share is above 0 and at most 1", self.origin)

    def __str__(self) -> str:
        return f"{self.level} gives {self.tensor} a share of {self.fraction:g}"


@dataclass(frozen=True)
class MinUtilisation(BaseConstraint):
    """A constraint on how many of the MACs are in use.

    Args:
        fraction: The least, from 0 to 1.
        origin: The file and line that it was read from, for messages.
    """

    fraction: float
    level: None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        check_field_types(self)
        if not 0 <= self.fraction <= 1:
            raise InputError(f"{self}: give a fraction from 0 to 1", self.origin)

    def __str__(self) -> str:
        return f"minimum utilisation {self.fraction:g}"

    def least_of(self, macs: int) -> int:
        """The fewest that are in use, of this many MACs."""
        # Not in floats, which a vast mesh overflows. The slack is for such as 5 / 6, which rounds up.
        return math.ceil(Fraction(str(float(self.fraction))) * macs - Fraction(1, 10**9))


@dataclass(frozen=True)
class UtilisationRange(MinUtilisation):
    """A `MinUtilisation` that also limits the MACs in use, for an accelerator that stands for several."""

    most_macs: int = field(kw_only=True)

    def __str__(self) -> str:
        return f"{super().__str__()} and at most {self.most_macs} MACs"


Constraint = Factor | LoopOrder | Split | Keep | KeepOnly | CapacityShare | MinUtilisation


def dimensions_named(rules: Iterable[Constraint]) -> list[str]:
    """The dimensions that some constraints name, in order and with repeats."""
    names: list[str] = []
    for rule in rules:
        match rule:
            case Factor(dimensions=named) | LoopOrder(innermost=named) | Split(order=named):
                names += named
    return names


def _refuse_repeats(rule: BaseConstraint, dimensions: tuple[str, ...]) -> None:
    if len(set(dimensions)) < len(dimensions):
        raise InputError(f"{rule}: name each dimension once", rule.origin)

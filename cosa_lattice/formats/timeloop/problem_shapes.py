"""Timeloop's problem shapes: the stock ones, and those that a `shape` section declares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, integer, names, text
from cosa_lattice.formats.common.layers import CONV_DIMENSIONS, plain_axes
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.formats.common.tree import LocatedList
from cosa_lattice.formats.timeloop.fields import timeloop_fields
from cosa_lattice.scheduling.data.workload import Axis, Tensor

IndexTerm = tuple[str, str | int]
"""A dimension, and its coefficient or the name of one."""


@dataclass(frozen=True)
class DataSpace:
    """A tensor of a problem shape, whose coefficients may still be names."""

    name: str
    axes: tuple[tuple[IndexTerm, ...], ...]

    def tensor(self, coefficients: Mapping[str, int]) -> Tensor:
        """The tensor under these values of the coefficients."""
        axes: list[Axis] = [
            tuple((name, coefficients[step] if isinstance(step, str) else step) for name, step in axis)
            for axis in self.axes
        ]
        return Tensor(self.name, tuple(axes))


@dataclass(frozen=True)
class ProblemShape:
    """A kind of layer without its sizes: its dimensions, tensors and default coefficients."""

    name: str
    dimensions: tuple[str, ...]
    coefficients: Mapping[str, int]
    inputs: tuple[DataSpace, ...]
    output: DataSpace


def _plain(name: str, dimensions: str) -> DataSpace:
    return DataSpace(name, plain_axes(dimensions))


_WINDOWS = ((("R", "Wdilation"), ("P", "Wstride")), (("S", "Hdilation"), ("Q", "Hstride")))
CNN_LAYER = ProblemShape(
    "cnn-layer",
    CONV_DIMENSIONS,
    dict.fromkeys(("Wstride", "Hstride", "Wdilation", "Hdilation"), 1),
    (_plain("Weights", "CKRS"), DataSpace("Inputs", (*plain_axes("NC"), *_WINDOWS))),
    _plain("Outputs", "NKQP"),
)
STOCK_SHAPES = (
    CNN_LAYER,
    ProblemShape("gemm-ABZ", tuple("MNK"), {}, (_plain("A", "MK"), _plain("B", "NK")), _plain("Z", "MN")),
    ProblemShape(
        "gemm", tuple("MNK"), {}, (_plain("A", "MK"), _plain("B", "NK"), _plain("C", "MN")), _plain("D", "MN")
    ),
)


def shape_of(section: Any, origin: Origin) -> ProblemShape:
    """The problem shape that a `shape` section declares."""
    known = ("name", "dimensions", "coefficients", "data_spaces", "flatten", "version")
    shape = timeloop_fields(section, "the shape", origin, known, {"dataspaces": "data_spaces"})
    if shape.entries.get("flatten"):
        raise InputError("flatten is not modelled; give the dimensions as they are", shape.at("flatten"))
    dimensions = shape.names("dimensions")
    limits.check(len(dimensions), limits.DIMENSIONS, "dimensions", shape.at("dimensions"))
    if len(set(dimensions)) < len(dimensions):
        raise InputError("the shape lists a dimension twice; name each once", shape.at("dimensions"))
    coefficients = {}
    for value, at in shape.sequence("coefficients", LocatedList((), origin)).located():
        coefficient = timeloop_fields(value, "a coefficient", at, ("name", "default"))
        coefficients[coefficient.text("name")] = coefficient.integer("default", 1)
    spaces: dict[bool, list[DataSpace]] = {False: [], True: []}
    for value, at in shape.sequence("data_spaces").located():
        space = timeloop_fields(value, "a data space", at, ("name", "projection", "read_write"))
        spaces[space.flag("read_write", False)].append(_data_space(space, dimensions, coefficients))
    if len(spaces[True]) != 1:
        problem = f"the shape has {len(spaces[True])} data spaces with `read-write: true`; mark exactly one"
        raise InputError(problem, shape.at("data_spaces"))
    # Timeloop's front end writes an empty name for a shape that was given none.
    name = shape.text("name") if str(shape.entries.get("name", "")).strip() else "inline"
    return ProblemShape(name, dimensions, coefficients, tuple(spaces[False]), spaces[True][0])


def _data_space(space: Fields, dimensions: tuple[str, ...], coefficients: Mapping[str, int]) -> DataSpace:
    def term(value: Any) -> IndexTerm:
        parts = names(value)
        if len(parts) not in (1, 2):
            raise InputError("write each axis as [[P]] or as [[R, Wdilation], [P, Wstride]]")
        if parts[0] not in dimensions:
            raise InputError(f"{parts[0]} is not among the shape's dimensions, {', '.join(dimensions)}")
        if len(parts) == 1 or parts[1] in coefficients:
            return parts[0], parts[1] if parts[1:] else 1
        if not parts[1].isdecimal():
            raise InputError(
                f"{parts[1]} is not among the shape's coefficients.{did_you_mean(parts[1], coefficients)}"
            )
        return parts[0], integer(parts[1])

    def axes(value: Any) -> tuple[tuple[IndexTerm, ...], ...]:
        if not isinstance(value, list):
            raise InputError(f"give a list of axes, not {excerpt(value)}")
        return tuple(
            tuple(map(term, axis if isinstance(axis, list) else [text(axis)])) for axis in value if axis != []
        )

    return DataSpace(space.text("name"), space.read("projection", axes))

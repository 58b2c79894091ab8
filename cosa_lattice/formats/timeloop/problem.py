"""A `problem` section as a `Workload`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.timeloop.fields import MOST_KEYS
from cosa_lattice.formats.timeloop.problem_shapes import (
    CNN_LAYER,
    STOCK_SHAPES,
    ProblemShape,
    shape_of,
)
from cosa_lattice.scheduling.data.workload import Workload

# These describe the input picture, which follows from the loop bounds.
_DERIVED = ("H", "W", "Hpad", "Wpad")
_DENSITIES = ("densities", "density", "commondensity", "common_density")


def workload_of(
    section: Any, origin: Origin, name: str, given_shapes: Mapping[str, ProblemShape], remarks: Remarks
) -> Workload:
    """The layer in a `problem` section. `given_shapes` are the call's own, by name in normal form."""
    problem = Fields(section, "the problem", origin)
    shape = _shape(problem, given_shapes, remarks)
    beside = problem.entries.only(
        key for key in problem.entries if key not in ("shape", "version", "instance")
    )
    if "instance" in problem:
        _warn_of_sparsity(beside, remarks)
        if stray := [key for key in beside if normal_key(key) not in _DENSITIES]:
            advice = did_you_mean(stray[0], ("shape", "version")) or " Move it under `instance`."
            raise InputError(
                f"the problem has the unknown key {excerpt(stray[0])}.{advice}", beside.at(stray[0])
            )
    values = _values(Fields(problem.mapping("instance", beside), "the problem", origin), shape, remarks)
    with errors_at(origin):
        inputs = tuple(space.tensor(values) for space in shape.inputs)
        sizes = {dimension: values[dimension] for dimension in shape.dimensions}
        return check_limits(Workload(name, sizes, inputs, shape.output.tensor(values)))


def _shape(problem: Fields, given: Mapping[str, ProblemShape], remarks: Remarks) -> ProblemShape:
    if isinstance(problem.entries.get("shape"), LocatedDict):
        return shape_of(problem.mapping("shape"), problem.at("shape"))
    if "shape" not in problem:
        shape = next(iter(given.values()), CNN_LAYER)
        if other := next((each for each in given.values() if each != shape), None):
            choice = f"the inputs declare {shape.name} and {other.name}; add `shape: NAME`"
            raise InputError(f"the problem names no shape, and {choice}", problem.origin)
        remarks.note(f"a problem with no shape is taken as {shape.name}")
        return shape
    shapes = {normal_key(shape.name): shape for shape in STOCK_SHAPES} | dict(given)
    name = problem.text("shape")
    key = normal_key(name.removesuffix(".yaml").removesuffix(".yml").removesuffix(".cfg"))
    if key not in shapes:
        known = [shape.name for shape in shapes.values()]
        advice = f"{did_you_mean(name, known)} Give its file as another input, or use {', '.join(known)}."
        raise InputError(f"the shape {excerpt(name)} is unknown.{advice}", problem.at("shape"))
    return shapes[key]


def _values(instance: Fields, shape: ProblemShape, remarks: Remarks) -> dict[str, int]:
    """Each dimension's size and each coefficient."""
    limits.check(len(instance.entries) + len(shape.coefficients), MOST_KEYS, "keys", instance.origin)
    defaults = {**dict.fromkeys(shape.dimensions, 1), **shape.coefficients}
    values = {key: _positive(instance, key) for key in defaults if key in instance}
    _warn_of_sparsity(instance.entries, remarks)
    unknown = []
    for key in instance.entries:
        if key in defaults or normal_key(key) in _DENSITIES or key not in instance:
            continue
        if proper := next(
            (name for name in defaults if _without_separators(name) == _without_separators(key)), None
        ):
            _take_other_spelling(instance, key, proper, values, defaults[proper], remarks)
        elif key in _DERIVED:
            remarks.note("H, W, Hpad and Wpad are not used: the input's size follows from P, Q, R and S")
        else:
            unknown.append(key)
    missing = [name for name in shape.dimensions if name not in values]
    for key in unknown:
        _report_unknown(instance, key, missing, shape, remarks)
    if len(missing) == len(shape.dimensions):
        raise InputError(f"the problem gives no sizes; add {', '.join(missing)}", instance.origin)
    if missing:
        remarks.note(f"a problem gives no size for {', '.join(missing)}; 1 is assumed")
    if assumed := [f"{name}={value}" for name, value in shape.coefficients.items() if name not in values]:
        remarks.note(f"a problem leaves coefficients at the shape's defaults: {', '.join(assumed)}")
    return defaults | values


def _without_separators(key: str) -> str:
    return normal_key(key).replace("_", "")


def _positive(instance: Fields, key: str) -> int:
    if (value := instance.integer(key)) < 1:
        raise InputError(f"the problem has {key} = {value}; give 1 or more", instance.at(key))
    return value


def _take_other_spelling(
    instance: Fields, key: str, proper: str, values: dict[str, int], default: int, remarks: Remarks
) -> None:
    """`HStride: 2` wins over the `Hstride: 1` that a base file merged in."""
    value = _positive(instance, key)
    if values.get(proper, default) not in (default, value):
        raise InputError(f"{key} is {value} and {proper} is {values[proper]}; keep one", instance.at(key))
    values[proper] = value
    remarks.warn(f"{key}: {value} is read as {proper}; Timeloop would ignore this spelling", instance.at(key))


def _report_unknown(
    instance: Fields, key: str, missing: list[str], shape: ProblemShape, remarks: Remarks
) -> None:
    problem = f"the problem gives {excerpt(key)}, which its shape does not declare."
    advice = did_you_mean(key, [*shape.coefficients, "instance", "shape"])
    if missing and not advice:
        advice = f" It gives no size for {', '.join(missing)}."
    if advice:
        raise InputError(problem + advice, instance.at(key))
    remarks.warn(f"{problem} It is ignored, as in Timeloop", instance.at(key))


def _warn_of_sparsity(entries: LocatedDict, remarks: Remarks) -> None:
    for key, value in entries.items():
        if normal_key(key) in _DENSITIES and not _is_dense(value):
            remarks.warn(
                f"{key} is ignored: sparsity is not modelled, so tensors count as dense", entries.at(key)
            )


def _is_dense(density: Any) -> bool:
    if isinstance(density, dict):
        return (
            _is_dense(density["density"]) if "density" in density else all(map(_is_dense, density.values()))
        )
    return density is None or exact_number(density) == 1

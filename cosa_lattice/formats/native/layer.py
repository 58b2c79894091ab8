"""A layer that multiplies: a `conv`, a `gemm` or an `einsum`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common import einsum_syntax, layers
from cosa_lattice.formats.common.fields import Fields, described, integer, number, text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.workload import Workload

CONV_KEYS = (*"CKPQRSNGDT", "batch", "groups", "depthwise", "stride", "dilation")
GEMM_KEYS = ("M", "N", "K", "B", "batch")

KINDS = ("conv", "gemm", "einsum")
KEYS = ("name", *KINDS, "sizes", "bits", "home", "count")


def read_one(entry: Any, origin: Origin, default_name: str, remarks: Remarks) -> Workload:
    """A layer with no edges."""
    fields = Fields(entry, described("layer", entry), origin, KEYS)
    return from_fields(fields, fields.text("name", default_name), remarks)


def from_fields(fields: Fields, name: str, remarks: Remarks) -> Workload:
    """The layer that an entry's keys give."""
    origin = fields.origin
    if sum(kind in fields for kind in KINDS) != 1:
        raise InputError(f"layer {name} needs exactly one of conv, gemm and einsum", origin)
    if "sizes" in fields and "einsum" not in fields:
        raise InputError(
            f"layer {name} has sizes, which only an einsum takes; remove them", fields.at("sizes")
        )
    with errors_at(origin):
        if "conv" in fields:
            layer = _conv(name, Fields(fields.mapping("conv"), f"conv {name}", origin, CONV_KEYS), remarks)
        elif "gemm" in fields:
            layer = _gemm(name, Fields(fields.mapping("gemm"), f"gemm {name}", origin, GEMM_KEYS))
        else:
            layer = _einsum(name, fields, remarks)
        return with_options(layer, fields)


def with_options(layer: Workload, fields: Fields) -> Workload:
    """The layer with an entry's `count`, `home` and `bits`."""
    if "count" in fields:
        layer = replace(layer, count=fields.integer("count"))
    if "home" in fields:
        layer = layers.with_each(layer, "home", fields.each("home", text))
    return layers.check_limits(_with_bits(layer, fields) if "bits" in fields else layer)


def _sizes(fields: Fields, dimensions: str, batch: str) -> dict[str, int]:
    sizes = {dimension: fields.integer(dimension) for dimension in dimensions if dimension in fields}
    if "batch" in fields and sizes.setdefault(batch, fields.integer("batch")) != fields.integer("batch"):
        raise InputError(f"{fields.what} gives the batch twice, as {batch} and as batch; keep one")
    return sizes


def _conv(name: str, fields: Fields, remarks: Remarks) -> Workload:
    sizes = _sizes(fields, "CKPQRSNGDT", "N")
    expected = ("C" if "depthwise" in fields else "CK") + ("PQRS" if sizes.keys() & set("PQRS") else "")
    if absent := [key for key in expected if key not in sizes]:
        remarks.note(f"A conv with no {', '.join(absent)} has a size of 1 there.")
    depthwise = fields.flag("depthwise", False)
    if depthwise or "groups" in fields:
        sizes = _grouped(fields, sizes, depthwise)
    return layers.conv(name, sizes, *steps(fields, 3 if "D" in sizes or "T" in sizes else 2))


def steps(fields: Fields, axes: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A window's stride and dilation along each of its axes."""
    stride, dilation = (
        fields.read(key, lambda value: _per_axis(value, axes), (1,) * axes) for key in ("stride", "dilation")
    )
    return stride, dilation


def _grouped(fields: Fields, sizes: dict[str, int], depthwise: bool) -> dict[str, int]:
    """With `groups`, C and K count all channels, as in PyTorch. With G they count one group's."""
    inputs = sizes.get("C", 1)
    outputs = sizes.get("K", inputs if depthwise else 1)
    groups = fields.integer("groups", inputs)
    if "G" in sizes or (depthwise and groups != inputs):
        raise InputError(f"{fields.what} gives its groups twice; keep one of G, groups and depthwise")
    if groups < 1 or inputs % groups or outputs % groups:
        raise InputError(
            f"{fields.what} cannot split C={inputs} and K={outputs} into {groups} groups; "
            "give the channels of all groups, or those of one group beside G"
        )
    return sizes if groups == 1 else sizes | {"G": groups, "C": inputs // groups, "K": outputs // groups}


def _per_axis(value: Any, axes: int) -> tuple[int, ...]:
    if isinstance(value, str) and "," in value:
        raise InputError(f"give one number, or a list in brackets as in [2, 2], not {value[:20]!r}")
    if not isinstance(value, list):
        return (integer(value),) * axes
    if len(value) != axes:
        raise InputError(f"give one number, or one for each of {', '.join('PQD'[:axes])}")
    return tuple(map(integer, value))


def _gemm(name: str, fields: Fields) -> Workload:
    return layers.gemm(name, _sizes(fields, "B", "B") | {key: fields.integer(key) for key in "MNK"})


def _einsum(name: str, fields: Fields, remarks: Remarks) -> Workload:
    layer = einsum_syntax.einsum(name, fields.text("einsum"), fields.each("sizes", integer))
    used = {dimension for tensor in layer.tensors for dimension in tensor.dimensions}
    unused = [dimension for dimension, size in layer.sizes.items() if dimension not in used and size > 1]
    if unused and "elementwise" not in fields:
        problem = f"no tensor of layer {name} uses {', '.join(unused)}, which still multiplies its MACs"
        remarks.warn(problem, fields.at("sizes"))
    return layer


def _with_bits(layer: Workload, fields: Fields) -> Workload:
    if isinstance(fields.entries["bits"], LocatedDict):
        return layers.with_each(layer, "bits", fields.each("bits", number))
    return layers.with_each(layer, "bits", {tensor.name: fields.number("bits") for tensor in layer.tensors})


def to_native(layer: Workload) -> dict[str, Any]:
    """The layer as a `conv` or `gemm` if it reads back the same, and otherwise as an `einsum`."""
    data: dict[str, Any] = {"name": layer.name}
    bare = einsum_syntax.einsum_text(layer), list(layer.sizes)
    for keys, candidate in () if isinstance(layer, Elementwise) else _short_forms(layer):
        if (einsum_syntax.einsum_text(candidate), list(candidate.sizes)) == bare:
            data |= keys
            break
    else:
        data |= {"einsum": bare[0], "sizes": dict(layer.sizes)}
    if isinstance(layer, Elementwise):
        data["elementwise"] = layer.operation
        if layer.across or layers.takes_statistic(layer.operation):
            data["across"] = list(layer.across)
    if bits := {tensor.name: tensor.bits for tensor in layer.tensors if tensor.bits}:
        data["bits"] = bits
    if homes := {tensor.name: tensor.home for tensor in layer.tensors if tensor.home}:
        data["home"] = homes
    return data | ({"count": layer.count} if layer.count > 1 else {})


def _short_forms(layer: Workload) -> Iterator[tuple[dict[str, Any], Workload]]:
    sizes = dict(layer.sizes)
    yield {"gemm": sizes}, layers.gemm(layer.name, sizes)
    by_name = {dimension: step for axis in layer.inputs[-1].axes for dimension, step in axis}
    with suppress(ValueError):  # raised where the windows are not a convolution's
        stride, dilation = ([by_name[key] for key in keys if key in by_name] for keys in ("PQD", "RST"))
        keys: dict[str, Any] = {key: sizes[key] for key in CONV_KEYS if key in sizes}
        for key, values in (("stride", stride), ("dilation", dilation)):
            if max(values) > 1:
                keys[key] = values if len(set(values)) > 1 else values[0]
        if len(stride) > 1:
            yield {"conv": keys}, layers.conv(layer.name, sizes, stride, dilation)

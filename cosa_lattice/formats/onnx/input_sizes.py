"""Gives a size to each symbolic axis of an ONNX model's inputs."""

from __future__ import annotations

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import onnx

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks

# Names that count something other than a batch: by a part, or as one letter, such as T.
_NOT_A_BATCH = re.compile(
    "seq|len|token|time|frame|step|past|context|ctx|position|word|node|edge|point|height|width"
    r"|^(n_?|num_?)?[ac-mo-z]$"
)
# What exporters call an axis that was given no name.
_MADE_UP = re.compile(r"unk__\d+|s\d+|none|.*\.\d+|.*dynamic.*")


@dataclass(frozen=True)
class _Axis:
    """An open axis: the input that has it, its place there, and the field that takes its size."""

    input: str
    index: int
    field: onnx.TensorShapeProto.Dimension


def set_input_sizes(
    model: onnx.ModelProto, dims: Mapping[str, int], origin: Origin, remarks: Remarks
) -> dict[str, int]:
    """Gives every open axis of the inputs its size, and returns those sizes by name."""
    axes = open_axes(model.graph)
    dims = {**_total_length(axes, dims, origin, remarks), **dims}
    # A size such as `past + 1` follows from the others, whether or not an axis has one of them alone.
    derived = [name for name in axes if name not in dims and _follows(name, {*axes, *dims})]
    free = dict.fromkeys(part for name in axes for part in (_symbols(name) if name in derived else [name]))
    batches = _batches(model.graph, axes)
    if unset := [name for name in free if name not in dims and name not in batches]:
        flags = " ".join(f"--dim {shlex.quote(f'{name}=N')}" for name in unset)
        raise InputError(
            f"the model leaves {', '.join(unset)} open; add {flags}, with the size for N", origin
        )
    sizes = {name: dims.get(name, 1) for name in free}
    sizes |= {name: _worked_out(name, sizes) for name in derived}
    for name, size in sizes.items():
        if not 0 <= size <= limits.DIMENSION_SIZE:
            raise InputError(f"--dim {name}={size}: give a size from 0 to {limits.DIMENSION_SIZE:,}")
        for axis in axes.get(name, ()):
            axis.field.dim_value = size
        assumed = "" if name in dims or name in derived else f" is assumed; --dim {name}=N sets it"
        remarks.note(f"{origin}: {name}={size}{assumed}.")
    return sizes


def _total_length(
    axes: Mapping[str, list[_Axis]], dims: Mapping[str, int], origin: Origin, remarks: Remarks
) -> dict[str, int]:
    """A decoder's keys, where it has an axis for them: the tokens in its cache, and the new ones."""
    total, parts = "total_sequence_length", ("past_sequence_length", "sequence_length")
    if total not in axes or not all(part in dims for part in parts):
        return {}
    keys = sum(dims[part] for part in parts)
    if dims.get(total, keys) != keys:
        remarks.warn(f"{total} is {dims[total]}, but {' and '.join(parts)} add up to {keys}", origin)
    return {total: keys}


def with_sizes(kind: onnx.TypeProto, sizes: Mapping[str, int]) -> onnx.TypeProto:
    """The type, in which each symbolic axis that `sizes` names now has its size."""
    for each in kind.tensor_type.shape.dim:
        if each.dim_param in sizes:
            each.dim_value = sizes[each.dim_param]
    return kind


def open_axes(graph: onnx.GraphProto) -> dict[str, list[_Axis]]:
    """The axes of the inputs that have no size, by name."""
    weights = {tensor.name for tensor in graph.initializer}
    axes = defaultdict(list)
    for value in graph.input:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            if value.name not in weights and not (axis.HasField("dim_value") and axis.dim_value >= 0):
                name = str(axis.dim_param) if str(axis.dim_param).strip("?") else f"{value.name}.{index}"
                axes[name].append(_Axis(value.name, index, axis))
    return dict(axes)


def _batches(graph: onnx.GraphProto, axes: Mapping[str, list[_Axis]]) -> set[str]:
    """The names that say that they are a batch, and the first axes of which nothing says otherwise."""
    likely = [name for name in axes if not _NOT_A_BATCH.search(name.lower())]
    named = {name for name in likely if "batch" in name.lower()}
    batch_later = {
        axis.input
        for name in axes
        if name in named or name.lower() == "b"
        for axis in axes[name]
        if axis.index
    }
    time_first = {
        node.input[0]
        for node in graph.node
        if node.op_type in ("RNN", "GRU", "LSTM", "DynamicQuantizeLSTM") and node.input
        if not any(each.name == "layout" and each.i for each in node.attribute)
    }
    return named | {
        name
        for name in likely
        if not named or name.lower() in ("n", "b") or _MADE_UP.fullmatch(name.lower())
        if _is_first(axes[name], batch_later | time_first)
    }


def _is_first(uses: list[_Axis], not_in: set[str]) -> bool:
    """Whether a name is a first axis, outside these inputs. A square matrix's side is no batch."""
    firsts = {axis.input for axis in uses if axis.index == 0}
    return uses[0].index == 0 and not firsts & (not_in | {axis.input for axis in uses if axis.index})


def _terms(name: str) -> list[list[str]]:
    """A name as a sum of products."""
    return [[factor.strip() for factor in term.split("*")] for term in name.split("+")]


def _is_number(factor: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,13}", factor))


def _symbols(name: str) -> list[str]:
    return [factor for term in _terms(name) for factor in term if not _is_number(factor)]


def _follows(name: str, known: set[str]) -> bool:
    return bool(re.search("[+*]", name)) and known.issuperset(_symbols(name))


def _worked_out(name: str, sizes: Mapping[str, int]) -> int:
    return sum(
        math.prod(int(factor) if _is_number(factor) else sizes[factor] for factor in term)
        for term in _terms(name)
    )

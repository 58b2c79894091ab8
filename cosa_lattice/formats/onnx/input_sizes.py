"""Gives a size to each symbolic axis of an ONNX model's inputs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping

import onnx
import onnx.inliner

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks


def set_input_sizes(
    model: onnx.ModelProto, dims: Mapping[str, int], origin: Origin, remarks: Remarks
) -> dict[str, int]:
    """Gives every open axis of the inputs its size, and returns those sizes by name."""
    weights = {tensor.name for tensor in model.graph.initializer}
    axes = defaultdict(list)
    for value in model.graph.input:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            if value.name not in weights and not (axis.HasField("dim_value") and axis.dim_value >= 0):
                axes[axis.dim_param if axis.dim_param.strip("?") else f"{value.name}.{index}"].append(
                    (index, axis)
                )
    if unset := [name for name, uses in axes.items() if name not in dims and not _is_batch(name, uses[0][0])]:
        flags = " ".join(f"--dim {name}=N" for name in unset)
        raise InputError(
            f"the model leaves {', '.join(unset)} open; add {flags}, with the size for N", origin
        )
    for name, uses in axes.items():
        if not 0 <= dims.get(name, 1) <= limits.DIMENSION_SIZE:
            raise InputError(f"--dim {name}={dims[name]}: give a size from 0 to {limits.DIMENSION_SIZE:,}")
        for _, axis in uses:
            axis.dim_value = dims.get(name, 1)
        assumed = "" if name in dims else f" is assumed; --dim {name}=N sets it"
        remarks.note(f"{origin}: {name}={dims.get(name, 1)}{assumed}.")
    return {name: dims.get(name, 1) for name in axes}


def _is_batch(name: str, index: int) -> bool:
    return "batch" in name.lower() or (index == 0 and not re.search("seq|len|token|time", name.lower()))

"""Writes a mapping as Timeloop's directives."""

from __future__ import annotations

from collections.abc import Iterable
from collections.abc import Mapping as Table
from typing import Any

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import LevelMapping, Mapping
from cosa_lattice.scheduling.data.workload import Workload

Entry = dict[str, Any]


def directives(accelerator: Accelerator, workload: Workload, mapping: Mapping) -> list[Entry]:
    """Every bypass, temporal and spatial directive, innermost level first, under the input's own names."""
    return renamed_directives(accelerator, workload, mapping, {name: name for name in workload.sizes})


def renamed_directives(
    accelerator: Accelerator, workload: Workload, mapping: Mapping, names: Table[str, str]
) -> list[Entry]:
    """The directives of a mapping, with each dimension called as `names` says."""
    tensors = [tensor.name for tensor in workload.tensors]
    entries: list[Entry] = []
    for level, loops in reversed(list(zip(accelerator.levels, mapping.levels, strict=True))):
        keep = [name for name in tensors if name in loops.keeps]
        bypass = [name for name in tensors if name not in keep]
        entries.append({"target": level.name, "type": "bypass", "keep": keep, "bypass": bypass})
        if level.fanout != (1, 1):
            # Left to itself Timeloop lets neighbours pass data, which the cost model does not count.
            spatial = {**_spatial(loops, names), "no_link_transfer": list(tensors)}
            entries.append({"target": level.name, "type": "spatial", **spatial})
        entries.append({"target": level.name, "type": "temporal", **_nest(loops.temporal, names)})
    return entries


def _nest(loops: Iterable[tuple[str, int]], names: Table[str, str]) -> Entry:
    sizes = {dimension: size for dimension, size in loops if size > 1}
    order = [names[dimension] for dimension in (*sizes, *(name for name in names if name not in sizes))]
    return {
        "factors": " ".join(f"{name}={sizes.get(dimension, 1)}" for dimension, name in names.items()),
        "permutation": (" " if any(len(name) > 1 for name in order) else "").join(order),
    }


def _spatial(loops: LevelMapping, names: Table[str, str]) -> Entry:
    nest = _nest(loops.spatial.items(), names)
    if not loops.spans_mesh:
        return {**nest, "split": sum(loop.size > 1 for loop in loops.spatial_x)}
    x, y = (_nest(axis, names)["factors"] for axis in (loops.spatial_x, loops.spatial_y))
    return {**nest, "split": len(loops.spatial), "factors_x": x, "factors_y": y}

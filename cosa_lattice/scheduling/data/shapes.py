"""The distinct shapes of a network, so that each is solved once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class Shape:
    """Layers that differ only in name. `workload` has the first of their `names`, and their total count."""

    workload: Workload
    names: tuple[str, ...]


def distinct_shapes(layers: Iterable[Workload]) -> tuple[Shape, ...]:
    """The shapes of some layers, in the order in which they first occur."""
    groups: dict[Hashable, list[Workload]] = {}
    for layer in layers:
        groups.setdefault(layer.shape, []).append(layer)
    return tuple(
        Shape(
            replace(group[0], count=sum(layer.count for layer in group)),
            tuple(dict.fromkeys(layer.name for layer in group)),
        )
        for group in groups.values()
    )

"""Merges dimensions that nothing tells apart, such as P and Q of a 1x1 convolution.

Their loops lose nothing by running side by side, so one loop over their product has the same optimum and
far fewer mappings that tie.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

from cosa_lattice.scheduling.data.constraints import Split
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace

# A larger product can be slow to factorise, or have too many divisors to list.
_LARGEST_MERGED = 2**48


class MergedDimensions:
    """A mapspace, `space`, with one dimension for each group, under the name of the group's first member."""

    def __init__(self, original: Mapspace) -> None:
        self.original = original
        self._groups = {group[0]: group for group in _groups(original) if len(group) > 1}
        workload = original.workload
        absorbed = {name for group in self._groups.values() for name in group[1:]}
        sizes = {
            name: math.prod(workload.sizes[member] for member in self._groups.get(name, [name]))
            for name in workload.sizes
            if name not in absorbed
        }

        def shorten(tensor: Tensor) -> Tensor:
            axes = (tuple(term for term in axis if term[0] not in absorbed) for axis in tensor.axes)
            return replace(tensor, axes=tuple(axis for axis in axes if axis))

        merged = replace(
            workload,
            sizes=sizes,
            inputs=tuple(map(shorten, workload.inputs)),
            output=shorten(workload.output),
        )
        padded = {name: choices for name, choices in original.sizes.items() if len(choices) > 1}
        self.space = original
        if absorbed:
            self.space = Mapspace(
                original.accelerator, merged, padded, original.rules, original.widths, original.member
            )

    def separate(self, partial: PartialMapping) -> PartialMapping:
        """A mapping of the merged dimensions as the same mapping of the original ones."""
        factors = {slot: dict(loops) for slot, loops in partial.factors.items()}
        for name, group in self._groups.items():
            left = {member: self.original.workload.sizes[member] for member in group}
            for loops in reversed(factors.values()):
                size = loops[name]
                for member in group:
                    loops[member] = math.gcd(size, left[member])
                    size, left[member] = size // loops[member], left[member] // loops[member]
        orders = [
            tuple(member for name in order for member in self._groups.get(name, [name]))
            for order in partial.orders
        ]
        return PartialMapping(factors, orders, partial.keeps)


def _groups(space: Mapspace) -> list[list[str]]:
    levels = space.accelerator.levels
    one_axis_each = any(min(level.fanout) > 1 for level in levels) and not space.accelerator.span_mesh
    if one_axis_each or any(isinstance(rule, Split) for rule in space.constraints):
        return []
    apart = space.constrained_dimensions | {name for name, choices in space.sizes.items() if len(choices) > 1}
    for tensor in space.workload.tensors:
        apart |= {name for axis in space.axes(tensor) for name, stride in axis if stride > 1 or len(axis) > 1}
    groups = defaultdict(list)
    for name in space.dimensions:
        if name not in apart:
            groups[tuple(name in tensor.dimensions for tensor in space.workload.tensors)].append(name)
    sizes = space.workload.sizes
    return [group for group in groups.values() if math.prod(sizes[name] for name in group) <= _LARGEST_MERGED]

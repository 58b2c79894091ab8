"""Tells where timeloop-model finds reuse along a window that the cost model does not count.

Timeloop runs only the first two steps of each loop. It keeps what two tiles share whenever the tile moves
as far as it does in the innermost loop. So an outer loop's step counts as a slide if, less one step
of each loop inside it, it equals the innermost loop's. That is sometimes true reuse, and sometimes not.
"""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Tensor, Workload, axis_width


def window_reuse_notes(workload: Workload, mapping: Mapping) -> Iterator[str]:
    """A note for each tensor of which timeloop-model would fetch fewer words."""
    for tensor in workload.tensors:
        keepers = [index for index, level in enumerate(mapping.levels) if tensor.name in level.keeps]
        if levels := [
            mapping.levels[at].level for at in keepers[1:] if _slides(workload, mapping, tensor, at)
        ]:
            yield (
                f"timeloop-model finds more reuse of {tensor.name} along a window, at {', '.join(levels)}; "
                "its energy and cycles may be lower"
            )


def _slides(workload: Workload, mapping: Mapping, tensor: Tensor, index: int) -> bool:
    """Whether Timeloop takes an outer loop's step for a slide of the tile at a level."""
    steps = list(_steps(workload, mapping, tensor, index))
    extents = mapping.extents(index, tuple(workload.sizes))
    widths = [axis_width(axis, extents) for axis in tensor.axes]
    if not steps or any(move >= width for move, width in zip(steps[0], widths, strict=True)):
        return False  # the innermost loop's tiles share nothing
    inside = steps[0]
    for step in steps[1:]:
        if any(step) and step == [first + rest for first, rest in zip(steps[0], inside, strict=True)]:
            return True
        inside = [move + rest for move, rest in zip(step, inside, strict=True)]
    return False


def _steps(workload: Workload, mapping: Mapping, tensor: Tensor, index: int) -> Iterator[list[int]]:
    """How far each temporal loop above a level moves the tile along each axis, innermost loop first."""
    for at in reversed(range(index)):
        level, below = mapping.levels[at], mapping.extents(at + 1, tuple(workload.sizes))
        for name, size in level.temporal:
            if size > 1:
                step = below[name] * level.spatial.get(name, 1)
                yield [dict(axis).get(name, 0) * step for axis in tensor.axes]
